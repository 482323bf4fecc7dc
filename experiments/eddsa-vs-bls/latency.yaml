# At which committee size does BLS fall behind EdDSA? This is our own validator on four AWS regions;
# experiments/published has that of Li, Sonnino and Jovanovic. Run it with `--backend sim`.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: latency
spec:
  protocol: {batchDelay: 200ms}
  network: {profile: aws-4-regions}
  load: {rate: 10000}
  warmup: 3s
  duration: 10s
  repeats: 5
  matrix:
    validators: [4, 20, 40, 60, 80, 160, 256]
  cases:
    - {signatures: {scheme: ed25519, verify: each}}
    - {signatures: {scheme: bls-multi, verify: optimistic}}
    - {signatures: {scheme: bls-multi, verify: each}}
