# The settings under which docs/performance.md compares us with the reference Jolteon, which syncs nothing.
# Add `--scratch /dev/shm` to take the disk out of it; the stores then take up to 10 GiB of memory.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: reference
spec:
  protocol: {batchDelay: 100ms}
  storage: {sync: none}
  duration: 15s
  cases:
    - {validators: 4, load: {rate: 600k}}
    - {validators: 10, load: {rate: 150k}}
    - {validators: 4, load: {rate: 50k}}
    - {validators: 40, load: {rate: 1600}, signatures: {scheme: bls-multi}}
