# f validators begin to send bad signatures in the middle of a run (the JUMBO paper, figure 22).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: bad-signatures
spec:
  protocol: {name: jumbo, batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  signatures: {scheme: bls-multi}
  load: {rate: 200k, transactionSize: 250B}
  validators: 256
  network: {profile: regional}
  faults: [{kind: bad-signatures, validators: f, at: 35s}]
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
