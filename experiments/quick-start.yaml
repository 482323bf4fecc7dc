# Ed25519 against BLS across four AWS regions, with a committee that fits a laptop.
# `make run` runs it, simulates it with larger committees, and puts both in one report.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: quick-start
spec:
  validators: 4
  network:
    profile: aws-4-regions
  load:
    rate: 5000
  protocol:
    batchDelay: 200ms
  warmup: 2s
  duration: 4s
  repeats: 3
  matrix:
    signatures:
      - {scheme: ed25519, verify: optimistic}
      - {scheme: bls-multi, verify: each}
      - {scheme: bls-multi, verify: optimistic}
