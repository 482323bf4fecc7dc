# At which committee size does BLS fall behind EdDSA? The last case charges the BLS costs of Li, Sonnino and
# Jovanovic's own validator, so run it with `--backend sim`.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: latency
spec:
  protocol: {batchDelay: 200ms}
  network: {profile: aws-4-regions}
  load: {rate: 10000}
  warmup: 5s
  duration: 20s
  repeats: 2
  matrix:
    validators: [4, 20, 40, 60, 80, 160, 256]
  cases:
    - {signatures: {scheme: ed25519, verify: each}}
    - {signatures: {scheme: bls-multi, verify: optimistic}}
    - {signatures: {scheme: bls-multi, verify: each}}
    - {signatures: {scheme: bls-multi, verify: each, group: g2}, simulation: {costs: slow-bls}}
