# The testbed of Li, Sonnino and Jovanovic, "Performance of EdDSA and BLS Signatures in Committee-Based
# Consensus" (ApPLIED 2023), with optimistic BLS added. The large committees need a machine for each
# validator (docs/aws.md); on a laptop add --set 'matrix.validators=[4,10]' --set duration=20s.
# Testbed: eddsa-vs-bls
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: eddsa-vs-bls
spec:
  protocol: {name: jolteon, timeout: 5s, batchSize: 500KB}
  network: {profile: aws-4-regions}
  load: {rate: search, transactionSize: 512B}
  warmup: 10s
  duration: 60s
  repeats: 5
  matrix:
    validators: [4, 20, 40, 60, 80]
    signatures:
      - {scheme: ed25519, verify: each}
      - {scheme: bls-multi, verify: each, group: g2}
      - {scheme: bls-multi, verify: optimistic}
