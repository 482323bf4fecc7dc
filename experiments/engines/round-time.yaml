# The rounds of our Simplex and Tendermint beside commonware's and CometBFT's, with next to no payload.
# A transaction is always waiting, so no leader idles.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: round-time}
spec:
  network: {rtt: 200ms}
  load: {rate: 200, transactionSize: 32B}
  warmup: 2s
  duration: 10s
  cases:
    - {protocol: {name: simplex, batchDelay: 10ms}}
    - {engine: {name: commonware}, protocol: {batchDelay: 10ms}}
    - {protocol: {name: tendermint, batchDelay: 10ms}}
    - {engine: {name: cometbft}, settings: {preset: tuned}}
