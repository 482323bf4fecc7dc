# Threshold against multi-signatures, in the two patterns with one proposer (Kate, Mukherjee, Saleem and Shrestha).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: threshold
spec:
  protocol: {batchDelay: 200ms}
  network: {profile: aws-4-regions}
  load: {rate: 10000}
  warmup: 3s
  duration: 15s
  matrix:
    validators: [40, 100]
    protocol.name: [jolteon, moonshot]
    signatures.scheme: [bls-multi, bls-threshold]
