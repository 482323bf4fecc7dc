# What the adapter itself adds and carries, round an engine that does nothing. Run it with
#   --engine 'idle=quorumbench adapt -- python3 tools/idle_engine.py'
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: adapter}
spec:
  engine: {name: idle}
  warmup: 1s
  duration: 5s
  matrix:
    load.rate: [1000, 20000, 100000]
