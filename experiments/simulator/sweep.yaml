# A sweep that needs no validator pods. `kubectl apply` simulates its runs on the cluster, side by side.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: sweep
spec:
  simulate: true
  network: {profile: aws-4-regions}
  protocol: {batchDelay: 200ms}
  duration: 20s
  matrix:
    validators: [16, 64]
    signatures.scheme: [ed25519, bls-multi]
