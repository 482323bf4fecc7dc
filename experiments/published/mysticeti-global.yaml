# Mysticeti in thirteen regions, as Sonnino measured it in 2026. Paths are those of asonnino/mysticeti at 96dee8d.
# Its latency is a mean over all validators' commits, so compare `latencyMs.mean`.
# `--set` of `validators`, `load.rate` and `faults` gives any row: see docs/published.md.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: mysticeti-global
spec:
  validators: 50
  load:
    rate: 50000
    transactionSize: 512B     # the result files: transaction_size
  protocol:
    name: mysticeti
    timeout: 1s               # the result files: round_timeout
    leadersPerRound: 2        # the result files: leader_count
    batchSize: 4MiB           # the result files: max_block_size
    inlineBatches: true       # crates/dag/src/core.rs: a block takes the transactions that are waiting
    batchDelay: 0ms           # crates/replica/src/generator.rs hands them over as it stamps them
    headerDelay: 0ms          # crates/dag/src/core/syncer.rs: a block is made as soon as it may be
    leaderOrder: listed       # crates/consensus/src/leader.rs
  signatures:
    scheme: ed25519           # crates/dag/src/crypto/sign.rs
  transport:
    noDelay: true             # crates/dag/src/sync/network.rs
  network:
    # The result files; select_instances in crates/orchestrator/src/orchestrator.rs takes the regions in turn
    regions: [us-west-1, us-west-2, ca-central-1, eu-central-1, eu-west-1, eu-west-2, eu-west-3, eu-north-1,
              ap-south-1, ap-southeast-1, ap-southeast-2, ap-northeast-1, ap-northeast-2]
  storage:
    sync: none                # the result files: fsync
    retention: 128GiB         # nothing is pruned, and this is more than a run writes
  simulation:
    machine: m5d.8xlarge      # the result files: specs
  # Theirs ran for 2 to 5 minutes. These three are ours. After a cold start, TCP's windows take 10 s or more to settle.
  warmup: 15s
  duration: 10s
  repeats: 3
