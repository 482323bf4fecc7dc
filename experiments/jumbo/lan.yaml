# Where bytes and CPU time go as a committee grows on a LAN (the JUMBO paper, figures 1 to 3).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: lan
spec:
  protocol: {batchSize: 1MB, batchDelay: 200ms, timeout: 60s}
  load: {rate: 20k, transactionSize: 250B}
  network: {rtt: 1ms, bandwidth: 12500Mbit}
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 20s
  matrix:
    validators: [16, 32, 64, 128]
  cases:
    - {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    - {protocol: {name: fin-ng}}
    - {protocol: {name: dumbo-ng}, signatures: {scheme: ecdsa}}
    - {protocol: {name: fin}}
    - {protocol: {name: tusk}}
