# Latency against throughput on the `global` network (the JUMBO paper, figure 20).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: global
spec:
  protocol: {batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  load: {transactionSize: 250B}
  network: {profile: global}
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
  matrix:
    validators: [64, 128, 196, 256]
    load.rate: [5k, 20k, 40k]
  cases:
    - {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    - {protocol: {name: fin-ng}}
    # With 256 validators, a decision of these two can take over a minute, and the timeout must outlast it.
    - {protocol: {name: dumbo-ng, timeout: 240s}, signatures: {scheme: ecdsa}}
    - {protocol: {name: fin, timeout: 90s}}
    - {protocol: {name: tusk}}
