# Bullshark, as Giridharan, Suri-Payer, Abraham, Alvisi and Crooks measured it for their paper on Autobahn
# (SOSP 2024). Paths are those of neilgiri/autobahn-artifact, branch bullshark, at 90044c3.
# `--set` of `validators`, `load.rate` and `faults` gives any row: see docs/published.md.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: ab-bullshark
spec:
  validators: 4
  load:
    rate: 100000
    transactionSize: 512B     # the result files
  protocol:
    name: bullshark
    timeout: 5s               # primary/src/proposer.rs: the header delay also ends the wait for a leader
    batchSize: 500KB          # the result files: "batch size"
    batchDelay: 20ms          # the result files: "Max batch delay"
    headerDelay: 5s           # the result files: "Max header delay"
    headerBatches: 1          # the result files: "Header size" of 32 B, in digests of 32 B
    batchAcks: false          # worker/src/batch_maker.rs: they took the acknowledgements out
    leaderOrder: shuffled     # config/src/lib.rs: in the order of keys, which are drawn anew
  signatures:
    scheme: ed25519           # crypto/src/lib.rs
    verify: each              # primary/src/core.rs verifies each vote as it comes
  transport:
    noDelay: false            # network/ never sets TCP_NODELAY
  network:
    regions: [us-east1, us-east5, us-west1, us-west4]    # the paper: evenly over these regions of GCP
    # The paper, table 1
    roundTrips: |
      ,us-east1,us-east5,us-west1,us-west4
      us-east1,0.5,19,64,55
      us-east5,19,0.5,50,57
      us-west1,64,50,0.5,28
      us-west4,55,57,28,0.5
  storage:
    sync: none                # store/src/lib.rs never syncs
    retention: 128GiB         # nothing is pruned, and this is more than a run writes
  simulation:
    machine: t2d-standard-16  # the paper
  # Theirs ran for 60 s. These three are ours.
  warmup: 4s
  duration: 10s
  repeats: 3
