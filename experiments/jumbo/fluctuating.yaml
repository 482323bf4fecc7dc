# The network changes every 15 s (the JUMBO paper, figure 24).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: fluctuating
spec:
  protocol: {batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  load: {rate: 400k, transactionSize: 250B}
  validators: 256
  network: {profile: regional}
  faults: [{kind: network, rtt: 200ms, bandwidth: 500Mbit, at: 30s, for: 15s, every: 30s}]
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
  cases:
    - {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    - {protocol: {name: fin-ng}}
