# Every transport with and without (D)TLS, on links that lose nothing (von Seck et al., figures 6 and 7).
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: secure-channels
spec:
  protocol: {name: hotstuff, leader: stable, batchTransactions: 50, batchDelay: 1ms}
  load: {rate: closed-loop, outstanding: 1400, transactionSize: 8B}
  storage: {sync: none}
  warmup: 3s
  duration: 60s
  matrix:
    validators: [4, 7, 16]
    transport:
      - {name: tcp, secure: false}
      - {name: tcp, secure: true}
      - {name: udp, secure: false}
      - {name: udp, secure: true}
      - {name: rudp, secure: false}
      - {name: rudp, secure: true}
      - {name: sctp, secure: false}
      - {name: sctp, secure: true}
      - {name: quic}
