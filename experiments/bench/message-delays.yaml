# Latency against the count of message delays in docs/method.md.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: message-delays
spec:
  network: {rtt: 200ms}
  duration: 15s
  matrix:
    validators: [4, 10]
    protocol:
      - {name: jolteon}
      - {name: moonshot}
      - {name: moonshot, commitVotes: true}
