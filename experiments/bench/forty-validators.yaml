# A large committee on one machine.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: forty-validators
spec:
  validators: 40
  load: {rate: 2000}
  duration: 15s
  matrix:
    signatures:
      - {scheme: ed25519, verify: optimistic}
      - {scheme: bls-multi, verify: each}
      - {scheme: bls-multi, verify: optimistic}
