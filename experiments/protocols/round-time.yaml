# The round time of Simplex and Tendermint with next to no payload, to set beside other implementations.
# A batch is always waiting, so no leader idles.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: protocols-round-time
spec:
  network: {rtt: 200ms}
  load: {rate: 200, transactionSize: 32B}
  protocol: {batchDelay: 10ms}
  duration: 20s
  matrix:
    protocol.name: [simplex, tendermint]
