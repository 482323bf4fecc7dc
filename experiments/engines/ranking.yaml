# Our Jolteon, CometBFT and commonware's simplex, on one network.
# It needs `make cometbft commonware`.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: engines}
spec:
  network: {rtt: 100ms}
  warmup: 2s
  duration: 10s
  matrix:
    # On two cores, four CometBFT validators crowd each other at a few dozen tx/s, and then get no rank.
    load.rate: [10, 500]
  cases:
    - {protocol: {name: jolteon}}
    - {engine: {name: cometbft}}
    - {engine: {name: cometbft}, settings: {preset: tuned}}
    - {engine: {name: commonware}}
