# The most that CometBFT carries, with nothing in the network's way.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: cometbft-peak}
spec:
  engine: {name: cometbft}
  load: {rate: search}
  duration: 10s
  repeats: 1
  matrix:
    settings.preset: [default, tuned]
