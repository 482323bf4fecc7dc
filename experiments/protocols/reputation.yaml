# Jolteon with 33 of 100 validators down, with and without reputation. Run it with `--backend sim`.
# The warm-up holds the crash, so the window shows the state that the committee settles in.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: protocols-reputation
spec:
  validators: 100
  network: {rtt: 200ms}
  load: {rate: 2000}
  protocol: {timeout: 1s, batchDelay: 200ms}
  warmup: 45s
  duration: 90s
  matrix:
    faults:
      - []
      - [{kind: crash, validators: 33, at: 5s}]
    protocol.leaderOrder: [shuffled, reputation]
