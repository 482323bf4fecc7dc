# Four validators under a high rate, and under one far beyond their capacity.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: throughput
spec:
  matrix:
    load.rate: [120000, 5000000]
