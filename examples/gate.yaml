# What examples/github-actions.yaml runs on both sides of a pull request.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: gate
spec:
  validators: 10
  network:
    profile: aws-4-regions
  load:
    rate: 10000
  duration: 10s
  repeats: 5
  require: {p99: 2s, throughput: 9500, longestGap: 1s}
  matrix:
    signatures.scheme: [ed25519, bls-multi]
