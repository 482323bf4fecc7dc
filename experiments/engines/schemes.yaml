# What BLS costs over Ed25519, in commonware's code and in ours, at the same settings.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: engine-schemes}
spec:
  network: {rtt: 100ms}
  load: {rate: 500}
  warmup: 2s
  duration: 10s
  matrix:
    engine.name: [quorumbench, commonware]
    signatures.scheme: [ed25519, bls-multi, bls-threshold]
