# Where BLS falls behind EdDSA, over committee size, round trip and cores. Run it with `--backend sim`.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: crossover
spec:
  protocol: {batchDelay: 200ms}
  load: {rate: 10000}
  # All round trips of a run are equal, so its rounds are alike and a short window will do.
  warmup: 3s
  duration: 4s
  repeats: 5
  matrix:
    validators: [20, 40, 80, 160, 256]
    network.rtt: [20ms, 100ms, 300ms]
    resources.cpu: [1, 2, 8]
  cases:
    - {signatures: {scheme: ed25519, verify: each}}
    - {signatures: {scheme: bls-multi, verify: optimistic}}
    - {signatures: {scheme: bls-multi, verify: each}}
