# Ed25519 against BLS for a made-up committee with unequal stake, machines and links.
# Run it with `--backend sim`. docs/committees.md explains how to bring your own.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: real-committee
spec:
  committee: {file: members.csv}
  network: {roundTrips: round-trips.csv}
  load: {rate: 5000}
  matrix:
    signatures.scheme: [ed25519, bls-multi]
