# Narwhal and Tusk, as Danezis, Kokoris-Kogias, Sonnino and Spiegelman measured them (EuroSys 2022), with one
# worker beside each primary. Paths are those of facebookresearch/narwhal at 727530c.
# `--set` of `validators`, `load.rate` and `faults` gives any row: see docs/published.md.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: tusk
spec:
  validators: 10
  load:
    rate: 10000
    transactionSize: 512B     # the result files
  protocol:
    name: tusk
    timeout: 10s              # the result files: "Sync retry delay"
    batchSize: 500KB          # the result files: "batch size"
    batchDelay: 200ms         # the result files: "Max batch delay"
    headerDelay: 200ms        # the result files: "Max header delay"
    headerBatches: 32         # the result files: "Header size" of 1,000 B, in digests of 32 B
    batchAcks: true           # worker/src/quorum_waiter.rs: a worker waits for 2f + 1
    coin: round-robin         # consensus/src/lib.rs: the coin is the number of the round
    leaderOrder: shuffled     # consensus/src/lib.rs: in the order of keys, which are drawn anew
  signatures:
    scheme: ed25519           # crypto/src/lib.rs
    verify: each              # primary/src/core.rs verifies each vote as it comes
  transport:
    noDelay: false            # network/ never sets TCP_NODELAY
  network:
    # benchmark/settings.json; _select_hosts in benchmark/remote.py takes the regions in turn
    regions: [us-east-1, eu-north-1, ap-southeast-2, us-west-1, ap-northeast-1]
  storage:
    sync: none                # store/src/lib.rs never syncs
    retention: 128GiB         # nothing is pruned, and this is more than a run writes
  simulation:
    machine: m5d.8xlarge      # benchmark/settings.json
  # Theirs ran for 5 minutes. These three are ours.
  warmup: 10s
  duration: 40s
  repeats: 3
