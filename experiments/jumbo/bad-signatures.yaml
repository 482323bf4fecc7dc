# f validators begin to send bad signatures as the window opens, beside a healthy run (the JUMBO paper, figure 22).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: bad-signatures
spec:
  protocol: {name: jumbo, batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  signatures: {scheme: bls-multi}
  load: {rate: 350k, transactionSize: 250B}
  validators: 256
  network: {profile: regional}
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 8s
  duration: 15s
  cases:
    - {name: healthy}
    - {name: attacked, faults: [{kind: bad-signatures, validators: f, at: 8s}]}
