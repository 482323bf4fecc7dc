# Latency against throughput on the `regional` network (the JUMBO paper, figure 18).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: regional
spec:
  protocol: {batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  load: {transactionSize: 250B}
  network: {profile: regional}
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
  matrix:
    validators: [64, 128, 196, 256]
    load.rate: [50k, 200k, 400k]
  cases:
    - {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    - {protocol: {name: fin-ng}}
    - {protocol: {name: dumbo-ng}, signatures: {scheme: ecdsa}}
    - {protocol: {name: fin}}
