# Every transport as loss doubles from 0.25% to 16% (von Seck et al., figure 8).
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: loss
spec:
  protocol: {name: hotstuff, leader: stable, batchTransactions: 50, batchDelay: 1ms}
  load: {rate: closed-loop, outstanding: 1400, transactionSize: 8B}
  storage: {sync: none}
  warmup: 3s
  duration: 60s
  validators: 7
  matrix:
    network.loss: [0.25%, 0.5%, 1%, 2%, 4%, 8%, 16%]
    transport.name: [tcp, udp, rudp, sctp, quic]
