# How the authenticator bytes of one decision grow with the committee (the JUMBO paper, table I).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: authenticators
spec:
  protocol: {batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  load: {rate: 10k, transactionSize: 250B}
  network: {profile: continental}
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 30s
  matrix:
    validators: [16, 32, 64, 128]
  cases:
    - {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    - {protocol: {name: dumbo-ng}, signatures: {scheme: ecdsa}}
    - {protocol: {name: tusk}}
