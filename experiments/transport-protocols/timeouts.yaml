# SCTP's retransmission timers under loss (von Seck et al., table 2 and figure 10).
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: timeouts
spec:
  protocol: {name: hotstuff, leader: stable, batchTransactions: 50, batchDelay: 1ms}
  load: {rate: closed-loop, outstanding: 1400, transactionSize: 8B}
  storage: {sync: none}
  warmup: 3s
  duration: 60s
  validators: 7
  transport: {name: sctp}
  matrix:
    network.loss: [0.25%, 1%, 4%]
    transport.timers: [default, tcp-mock, s100, s50]
