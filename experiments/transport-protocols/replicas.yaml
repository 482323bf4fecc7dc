# Larger committees under 0.5% loss (von Seck et al., figure 9).
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: replicas
spec:
  protocol: {name: hotstuff, leader: stable, batchTransactions: 50, batchDelay: 1ms}
  load: {rate: closed-loop, outstanding: 1400, transactionSize: 8B}
  storage: {sync: none}
  warmup: 3s
  duration: 60s
  network: {loss: 0.5%}
  matrix:
    validators: [4, 7, 10, 13, 16]
    transport.name: [tcp, udp, rudp, sctp, quic]
