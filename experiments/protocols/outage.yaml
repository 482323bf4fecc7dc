# The committee of healthy.yaml, while f validators are down for 40 s. Dead leaders lose their turns.
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: protocols-outage
spec:
  validators: 20
  resources: {cpu: 4}
  network: {profile: aws-4-regions}
  load: {rate: 10000}
  # FIN takes one batch from each validator for each decision, so small batches would cap it.
  protocol: {timeout: 2s, batchSize: 4MB}
  faults: [{kind: crash, validators: f, at: 15s, for: 40s}]
  duration: 70s
  cases:
    - {protocol: {name: jolteon, leaderOrder: reputation}, signatures: {scheme: ed25519}}
    - {protocol: {name: jolteon, leaderOrder: reputation}, signatures: {scheme: bls-multi}}
    - {protocol: {name: moonshot, leaderOrder: reputation}, signatures: {scheme: ed25519}}
    - {protocol: {name: moonshot, leaderOrder: reputation}, signatures: {scheme: bls-multi}}
    - {protocol: {name: hotstuff, leaderOrder: reputation}, signatures: {scheme: ed25519}}
    - {protocol: {name: hotstuff, leaderOrder: reputation}, signatures: {scheme: bls-multi}}
    - {protocol: {name: simplex, leaderOrder: reputation}, signatures: {scheme: ed25519}}
    - {protocol: {name: simplex, leaderOrder: reputation}, signatures: {scheme: bls-multi}}
    - {protocol: {name: tendermint, leaderOrder: reputation}, signatures: {scheme: ed25519}}
    - {protocol: {name: tendermint, leaderOrder: reputation}, signatures: {scheme: bls-multi}}
    - {protocol: {name: bullshark, leaderOrder: reputation}, signatures: {scheme: ed25519}}
    - {protocol: {name: bullshark, leaderOrder: reputation}, signatures: {scheme: bls-multi}}
    - {protocol: {name: mysticeti, leaderOrder: reputation}, signatures: {scheme: ed25519}}
    - {protocol: {name: mysticeti, leaderOrder: reputation}, signatures: {scheme: bls-multi}}
    - {protocol: {name: tusk}, signatures: {scheme: ed25519}}
    - {protocol: {name: tusk}, signatures: {scheme: bls-multi}}
    - {protocol: {name: dumbo-ng}, signatures: {scheme: ed25519}}
    - {protocol: {name: dumbo-ng}, signatures: {scheme: bls-multi}}
    - {protocol: {name: jumbo}, signatures: {scheme: ed25519}}
    - {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    # These two sign nothing but their coin.
    - {protocol: {name: fin}}
    - {protocol: {name: fin-ng}}
