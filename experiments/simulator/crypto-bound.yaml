# Settings that cryptography bounds on a few shared cores. `make validate-sim` runs them locally and simulated.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: crypto-bound
spec:
  network: {rtt: 4ms}
  load: {rate: 1000}
  signatures: {scheme: bls-multi}
  # At 50 ms, the 7,600 batches a second between 20 validators take as much of the cores as the signatures do.
  protocol: {batchDelay: 200ms}
  warmup: 3s
  duration: 10s
  repeats: 2
  cases:
    - {validators: 12, signatures: {verify: each, group: g2}}
    - {validators: 20, signatures: {verify: each}}
    - {validators: 20, signatures: {verify: optimistic}}
