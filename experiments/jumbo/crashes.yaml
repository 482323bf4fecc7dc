# With f validators down (the JUMBO paper, figure 21).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: crashes
spec:
  protocol: {batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  load: {transactionSize: 250B}
  validators: 256
  network: {profile: regional}
  faults: [{kind: crash, validators: f}]
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
  matrix:
    load.rate: [50k, 200k, 400k]
  cases:
    - {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    - {protocol: {name: fin-ng}}
