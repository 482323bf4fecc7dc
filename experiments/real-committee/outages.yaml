# The same committee when it loses a site, or its largest validators. Run it with `--backend sim`.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: real-committee-outages
spec:
  committee: {file: members.csv}
  network: {roundTrips: round-trips.csv}
  load: {rate: 5000}
  protocol: {timeout: 2s}
  duration: 70s
  matrix:
    protocol.name: [jolteon, moonshot]
    faults:
      - [{kind: crash, site: Virginia, at: 15s, for: 30s}]
      - [{kind: crash, stake: 30%, pick: largest, at: 15s, for: 30s}]
