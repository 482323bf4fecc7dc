# Subtracting the absent validators' keys from a cached sum, against adding the signers' keys for every certificate.
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: key-aggregation
spec:
  signatures: {scheme: bls-multi}
  protocol: {batchDelay: 200ms}
  network: {profile: aws-4-regions}
  load: {rate: 10000}
  warmup: 3s
  duration: 15s
  matrix:
    validators: [40, 100, 300]
    signatures.keyAggregation: [cached, recompute]
