# Moonshot with EdDSA against BLS, as in figure 1 of Kate, Mukherjee, Saleem and Shrestha. The paper gives
# neither its regions, nor its links, nor its load, so those are ours.
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: moonshot
spec:
  protocol: {name: moonshot, batchDelay: 200ms}
  network: {profile: aws-4-regions}
  load: {rate: 10000}
  warmup: 3s
  duration: 10s
  matrix:
    validators: [50, 100, 200, 300]
    network.bandwidth: [1Gbit, 16Gbit]
    signatures.scheme: [ed25519, bls-multi]
