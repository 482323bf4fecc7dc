# Jolteon with BLS, as Li, Sonnino and Jovanovic measured it (ApPLIED 2023). Paths are those of
# radiken/hotstuff-digital-signature-benchmarking, branch bls-multisig-cached, at 501cbb4. The result
# files are in asonnino/hotstuff, branch bls-graphs.
# `--set` of `validators`, `load.rate` and `faults` gives any row: see docs/published.md.
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata:
  name: bls
spec:
  validators: 20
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
    scheme: bls-multi         # the paper, section 3
    verify: each              # consensus/src/core.rs verifies each vote as it comes
    group: g2                 # crypto/src/lib.rs: signatures have 96 bytes
    keyAggregation: cached    # consensus/src/messages.rs subtracts the absent keys
  transport:
    noDelay: false            # network/ never sets TCP_NODELAY
  network:
    # The paper, section 4; _select_hosts in benchmark/remote.py takes the regions in turn
    regions: [us-east-1, us-west-1, ap-southeast-2, eu-central-1]
    bandwidth: 5Gbit          # the paper, section 4: what the machine gives in a burst
  storage:
    sync: none                # store/src/lib.rs never syncs
    retention: 128GiB         # nothing is pruned, and this is more than a run writes
  simulation:
    machine: t3.medium        # the paper, section 4
    download: 5Gbit           # as the upload
    costs: slow-bls           # their own code, timed on an AMD EPYC
  # Theirs ran for about 3 minutes. These three are ours.
  warmup: 5s
  duration: 20s
  repeats: 3
