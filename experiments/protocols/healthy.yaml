# All twelve protocols in four regions, with EdDSA and with BLS.
# Run it with `--backend sim`, or on a cluster with a machine for each validator.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: protocols-healthy
spec:
  validators: 20
  resources: {cpu: 4}
  network: {profile: aws-4-regions}
  load: {rate: 10000}
  # FIN takes one batch from each validator for each decision, so small batches would cap it.
  protocol: {timeout: 2s, batchSize: 4MB}
  duration: 20s
  cases:
    - {protocol: {name: jolteon}, signatures: {scheme: ed25519}}
    - {protocol: {name: jolteon}, signatures: {scheme: bls-multi}}
    - {protocol: {name: moonshot}, signatures: {scheme: ed25519}}
    - {protocol: {name: moonshot}, signatures: {scheme: bls-multi}}
    - {protocol: {name: hotstuff}, signatures: {scheme: ed25519}}
    - {protocol: {name: hotstuff}, signatures: {scheme: bls-multi}}
    - {protocol: {name: simplex}, signatures: {scheme: ed25519}}
    - {protocol: {name: simplex}, signatures: {scheme: bls-multi}}
    - {protocol: {name: tendermint}, signatures: {scheme: ed25519}}
    - {protocol: {name: tendermint}, signatures: {scheme: bls-multi}}
    - {protocol: {name: bullshark}, signatures: {scheme: ed25519}}
    - {protocol: {name: bullshark}, signatures: {scheme: bls-multi}}
    - {protocol: {name: mysticeti}, signatures: {scheme: ed25519}}
    - {protocol: {name: mysticeti}, signatures: {scheme: bls-multi}}
    - {protocol: {name: tusk}, signatures: {scheme: ed25519}}
    - {protocol: {name: tusk}, signatures: {scheme: bls-multi}}
    - {protocol: {name: dumbo-ng}, signatures: {scheme: ed25519}}
    - {protocol: {name: dumbo-ng}, signatures: {scheme: bls-multi}}
    - {protocol: {name: jumbo}, signatures: {scheme: ed25519}}
    - {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}
    # These two sign nothing but their coin.
    - {protocol: {name: fin}}
    - {protocol: {name: fin-ng}}
