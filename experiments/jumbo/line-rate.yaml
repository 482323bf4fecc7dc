# How near JUMBO comes to the 250,000 tx/s that 500 Mbit carry, healthy and with f down.
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
# Testbed: jumbo
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: line-rate
spec:
  validators: 64
  protocol: {name: jumbo, batchSize: 2MB, timeout: 30s}
  signatures: {scheme: bls-multi}
  network: {profile: continental}
  load: {transactionSize: 250B}
  resources: {cpu: 8}
  storage: {retention: 16GiB}
  warmup: 15s
  duration: 60s
  cases:
    - {load: {rate: 220k}}
    # A third of this is due at validators that are down.
    - {load: {rate: 320k}, faults: [{kind: crash, validators: f}]}
