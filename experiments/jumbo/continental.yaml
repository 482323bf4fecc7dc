# Latency against throughput on the `continental` network (the JUMBO paper, figure 19).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: continental
spec:
  protocol: {batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  load: {transactionSize: 250B}
  network: {profile: continental}
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
  matrix:
    validators: [64, 128, 196, 256]
    load.rate: [25k, 100k, 200k]
  cases:
    - {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    - {protocol: {name: fin-ng}}
    - {protocol: {name: dumbo-ng}, signatures: {scheme: ecdsa}}
    - {protocol: {name: fin}}
