# Our Jolteon, CometBFT and commonware's simplex, on one network and under one load.
# It needs `make cometbft commonware`.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: engines}
spec:
  network: {rtt: 100ms}
  load: {rate: 500}
  duration: 10s
  cases:
    - {protocol: {name: jolteon}}
    - {engine: {name: cometbft}}
    - {engine: {name: cometbft}, settings: {preset: tuned}}
    - {engine: {name: commonware}}
