# How near JUMBO comes to the 250,000 tx/s that 500 Mbit carry (the JUMBO paper, figure 19).
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: line-rate
spec:
  validators: 256
  protocol: {name: jumbo, batchSize: 1MB, batchDelay: 200ms, timeout: 30s}
  signatures: {scheme: bls-multi}
  network: {profile: continental}
  load: {rate: search, transactionSize: 250B}
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
