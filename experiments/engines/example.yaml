# The engine in examples/engine.py, beside ours. Run it with
#   --engine 'example=quorumbench adapt -- python3 examples/engine.py'
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: example-engine}
spec:
  network: {rtt: 100ms}
  load: {rate: 500}
  warmup: 2s
  duration: 5s
  matrix:
    engine.name: [quorumbench, example]
