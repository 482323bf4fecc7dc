# What f bad signers cost optimistic BLS: while each leader finds them, and once all have. Run it with `--backend sim`.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: bad-signatures
spec:
  validators: 100
  signatures: {scheme: bls-multi, verify: optimistic}
  protocol: {batchDelay: 200ms}
  network: {rtt: 100ms, jitter: 10ms}
  duration: 10s
  matrix:
    # A turn through all the leaders takes about 20 s.
    warmup: [2s, 60s]
    faults:
      - []
      - [{kind: bad-signatures, validators: f, pick: scattered}]
