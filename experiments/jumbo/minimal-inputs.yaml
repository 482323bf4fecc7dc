# f validators propose as little as they may (the JUMBO paper, figure 23, at the quality of FIN-MVBA-Q).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: minimal-inputs
spec:
  protocol: {name: fin-ng, batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  load: {rate: 50k, transactionSize: 250B}
  validators: 256
  network: {profile: regional}
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
  matrix:
    faults: [[], [{kind: minimal-inputs, validators: f}]]
