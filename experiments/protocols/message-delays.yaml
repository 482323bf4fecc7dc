# Latency against the count of message delays in docs/protocols.md. Run it locally, and with `--backend sim`.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: protocols-message-delays
spec:
  network: {rtt: 200ms}
  load: {rate: 2000}
  duration: 15s
  matrix:
    validators: [4, 10]
    protocol.name: [simplex, tendermint, bullshark, mysticeti]
