# Settings that delay, bandwidth or a fault bound. `make validate-sim` runs them locally and simulated.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: network-bound
spec:
  # The simulator then moves whole messages too, as the local backend does. tcp.yaml checks TCP.
  network: {emulator: builtin}
  load: {rate: 4000}
  warmup: 3s
  duration: 10s
  repeats: 2
  cases:
    - {validators: 4, network: {rtt: 50ms}}
    - {validators: 4, network: {rtt: 400ms}}
    - {validators: 4, network: {rtt: 100ms}, signatures: {scheme: bls-multi}, load: {rate: 40000}}
    - {validators: 7, network: {rtt: 50ms}, signatures: {scheme: bls-multi, verify: each}}
    - {validators: 7, network: {rtt: 200ms, jitter: 30ms}}
    - {validators: 8, network: {profile: aws-4-regions}, signatures: {scheme: bls-multi}}
    - {validators: 10, network: {rtt: 50ms}}
    - {validators: 10, network: {rtt: 100ms}, signatures: {scheme: bls-multi, verify: each}}
    - {validators: 10, network: {rtt: 400ms}, signatures: {scheme: bls-multi}}
    - {validators: 7, network: {rtt: 100ms}, protocol: {name: bullshark}}
    - {validators: 8, network: {profile: aws-4-regions}, protocol: {name: mysticeti}}
    - {validators: 4, network: {rtt: 100ms}, protocol: {name: tusk}}
    - {validators: 4, network: {rtt: 100ms}, protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    - {validators: 7, network: {rtt: 50ms}, protocol: {name: fin}}
    # The first two use 85% of the upload, and the third asks for more than it has.
    - {validators: 4, network: {rtt: 50ms, bandwidth: 20Mbit}, load: {rate: 5500}}
    - validators: 7
      network: {rtt: 100ms, bandwidth: 10Mbit}
      load: {rate: 2400}
      signatures: {scheme: bls-multi}
    - validators: 4
      network: {rtt: 100ms}
      load: {rate: 10000}
      protocol: {batchSize: 100KB, timeout: 2s}
      faults: [{kind: network, bandwidth: 20Mbit}]
      duration: 30s
    - validators: 7
      network: {rtt: 100ms}
      protocol: {timeout: 1s}
      faults: [{kind: crash, validators: 1, at: 2s}]
      duration: 30s
