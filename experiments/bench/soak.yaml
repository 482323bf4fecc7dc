# Ten minutes of load, for the report's plot of memory over time.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: soak
spec:
  load: {rate: 50k}
  duration: 10m
  repeats: 1
