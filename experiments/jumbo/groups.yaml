# BLS signatures in G1 against G2, which section V of the JUMBO paper (Cheng et al.) compares.
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: groups
spec:
  signatures: {scheme: bls-multi}
  protocol: {batchDelay: 200ms}
  network: {profile: aws-4-regions}
  load: {rate: 10000}
  warmup: 3s
  duration: 15s
  matrix:
    validators: [16, 64, 256]
    signatures.group: [g1, g2]
