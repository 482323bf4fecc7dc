# Jolteon, as Sonnino measured it in 2021. Paths are those of asonnino/hotstuff at dc01ac8.
# `--set` of `validators`, `load.rate` and `faults` gives any row: see docs/published.md.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: hs2
spec:
  validators: 10
  load:
    rate: 10000
    transactionSize: 512B     # the result files
  protocol:
    name: jolteon
    timeout: 5s               # the result files: "Consensus timeout delay"
    batchSize: 500KB          # the result files: "Mempool batch size"
    batchDelay: 100ms         # the result files: "Mempool max batch delay"
    batchAcks: true           # mempool/src/quorum_waiter.rs: an author waits for 2f + 1
    optimisticBatches: true   # mempool/src/mempool.rs: a peer's batch goes straight to the proposer
    leaderOrder: shuffled     # consensus/src/leader.rs: in the order of keys, which are drawn anew
  signatures:
    scheme: ed25519           # crypto/src/lib.rs
    verify: each              # consensus/src/core.rs verifies each vote as it comes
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
  warmup: 5s
  duration: 60s
  repeats: 3
