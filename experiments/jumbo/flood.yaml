# f validators open slots as fast as they can, with and without JUMBO's fairness limit.
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: flood
spec:
  validators: 16
  protocol: {name: jumbo, batchDelay: 1s, timeout: 10s}
  signatures: {scheme: bls-multi}
  network: {profile: regional}
  load: {rate: 2k, transactionSize: 250B}
  faults: [{kind: flood, validators: f}]
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
  matrix:
    protocol.fairness: [0, 0.5, 0.9]
