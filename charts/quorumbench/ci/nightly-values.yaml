nightly:
  suspend: false
  schedule: "30 2 * * 1-5"
  timezone: Europe/Berlin
  image: registry.example/bench/quorumbench-validator:main
  validators: [4, 20]
  sets: [repeats=3]
monitoring: {scrapeSeconds: 4}
