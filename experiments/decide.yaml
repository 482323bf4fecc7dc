# A template for a team's own decision: which scheme, for this committee, healthy and with f down?
# Copy it, put in your own numbers, and follow docs/tutorial.md from a laptop to a cloud.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: decide
spec:
  validators: 100
  network:
    profile: aws-4-regions       # or your own `regions`, or an `rtt` and a `bandwidth`
  load:
    rate: 10000
    transactionSize: 512B
  protocol:
    timeout: 1s                  # each crashed leader costs one of these
    batchDelay: 200ms
  warmup: 10s
  duration: 120s                 # over two turns through the leaders, also with f down
  repeats: 3
  matrix:
    signatures:
      - {scheme: ed25519}
      - {scheme: ecdsa}
      - {scheme: schnorr-half}
      - {scheme: bls-multi, verify: each}
      - {scheme: bls-multi, verify: optimistic}
      - {scheme: bls-threshold}
      - {scheme: ml-dsa}
    faults:
      - []
      - [{kind: crash, validators: f, pick: scattered}]
