# Settings in which TCP matters. `make validate-tcp` runs them on the kernel's TCP and simulated.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: tcp
spec:
  network: {emulator: packets}
  # The simulator's, and Linux's default. A host may have another.
  transport: {congestionControl: cubic}
  load: {rate: 200}
  warmup: 5s
  duration: 30s
  repeats: 1
  matrix:
    transport.noDelay: [true, false]
  cases:
    # Small batches and votes.
    - {network: {rtt: 20ms}}
    - {network: {rtt: 20ms, loss: 2%}}
    - {network: {rtt: 100ms}}
    - {network: {rtt: 100ms, loss: 1%}}
    - {network: {rtt: 300ms}}
    - {network: {rtt: 300ms, loss: 0.5%}}
    - {network: {rtt: 300ms, loss: 2%}}
    # Large batches after an idle time, which start slowly.
    - {network: {rtt: 100ms}, load: {rate: 1000}, protocol: {batchDelay: 1s}}
    # More load than loss lets through, or than the upload does.
    - {network: {rtt: 50ms, loss: 2%}, load: {rate: 3000}, protocol: {batchSize: 20KB}}
    - {network: {rtt: 200ms, loss: 0.5%}, load: {rate: 3000}, protocol: {batchSize: 20KB}}
    - {network: {rtt: 50ms}, faults: [{kind: network, bandwidth: 5Mbit}], load: {rate: 3000}, protocol: {batchSize: 20KB}}
