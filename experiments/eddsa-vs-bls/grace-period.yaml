# A leader that waits for more votes has fewer keys to subtract, and a longer round.
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: grace-period
spec:
  validators: 100
  signatures: {scheme: bls-multi, keyAggregation: cached}
  protocol: {batchDelay: 200ms}
  network: {profile: aws-4-regions}
  load: {rate: 10000}
  warmup: 3s
  duration: 15s
  matrix:
    protocol.voteGrace: [0ms, 10ms, 50ms, 200ms]
    signatures.verify: [each, optimistic]
