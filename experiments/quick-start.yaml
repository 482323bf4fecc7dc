# What `make run` runs: Ed25519 against BLS in short runs that suit a laptop.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: quick-start
spec:
  network:
    rtt: 20ms
  load:
    rate: 5000
  warmup: 1s
  duration: 4s
  repeats: 3
  matrix:
    validators: [4, 16]
    signatures:
      - {scheme: ed25519, verify: optimistic}
      - {scheme: bls-multi, verify: each}
      - {scheme: bls-multi, verify: optimistic}
