# How many outstanding requests saturate HotStuff, by batch and payload (von Seck et al., figures 4 and 5).
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: saturation
spec:
  protocol: {name: hotstuff, leader: stable, batchTransactions: 50, batchDelay: 1ms}
  load: {rate: closed-loop, outstanding: 1400, transactionSize: 8B}
  storage: {sync: none}
  warmup: 3s
  duration: 60s
  matrix:
    load.outstanding: [175, 700, 2800, 11200, 44800]
    load.transactionSize: [8B, 128B, 1024B]
    protocol.batchTransactions: [25, 100, 400]
