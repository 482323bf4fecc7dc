# Our side of `make bench-reference`: the reference Jolteon's batches, and far more load than the committee can take.
# With `--scratch /dev/shm`, each validator's store takes 1 GiB of memory.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: reference
spec:
  protocol: {batchDelay: 100ms}
  load: {rate: 5000000}
  duration: 15s
