# How fast the simulator is: a minute of load on a large committee. Run it with `--backend sim`.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: large-committees
spec:
  network: {profile: aws-4-regions}
  load: {rate: 50000}
  duration: 60s
  repeats: 1
  cases:
    - {validators: 80}
    - {validators: 256, protocol: {batchDelay: 200ms}}
