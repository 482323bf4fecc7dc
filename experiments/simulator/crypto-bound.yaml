# Settings that cryptography bounds on a few shared cores. `make validate-sim` runs them locally and simulated.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: crypto-bound
spec:
  network: {rtt: 4ms, emulator: builtin}
  load: {rate: 1000}
  signatures: {scheme: bls-multi}
  warmup: 3s
  duration: 10s
  repeats: 2
  cases:
    - {validators: 12, signatures: {verify: each, group: g2}}
    - {validators: 20, signatures: {verify: each}}
    - {validators: 20, signatures: {verify: optimistic}}
