# Each engine through a crash with a restart, and then a partition.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: engine-faults}
spec:
  network: {rtt: 100ms}
  load: {rate: 200}
  duration: 50s
  repeats: 1
  faults:
    - {kind: crash, ids: [3], at: 10s, for: 5s}
    - {kind: partition, ids: [0], at: 30s, for: 5s}
  cases:
    # CometBFT waits 3 s for a proposal.
    - {protocol: {timeout: 3s}}
    - {engine: {name: cometbft}}
    - {engine: {name: commonware}, protocol: {timeout: 3s}}
