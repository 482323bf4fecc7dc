//! Every figure of a run. An entry here is all that the CSV, the report, `compare` and Prometheus need.

use super::{Compared, Figure, PLAIN, Series, Table, stages};
use crate::PhaseName::{After, Before, During};

/// In the order of the CSV's columns, which is also their order in a table. A new figure goes last.
/// Those that other code refers to are constants below.
pub const ALL: &[Figure] = &[
    Figure {
        column: "repeat",
        name: "the repeat's number",
        read: |run| Some(run.repeat.into()),
        ..PLAIN
    },
    Figure {
        column: "offeredTps",
        name: "the rate that was asked for",
        unit: "tx/s",
        read: |run| Some(run.measurement.offered_tps as f64),
        ..PLAIN
    },
    THROUGHPUT,
    MEAN,
    MEDIAN,
    P90,
    P99,
    Figure {
        column: "latencyMs.max",
        name: "longest latency",
        unit: "ms",
        read: |run| Some(run.measurement.latency_ms?.max),
        is_latency: true,
        ..PLAIN
    },
    Figure {
        column: "transactions.offered",
        name: "transactions due in the window",
        read: |run| Some(run.measurement.transactions?.offered as f64),
        ..PLAIN
    },
    Figure {
        column: "transactions.committed",
        name: "transactions that committed",
        read: |run| Some(run.measurement.transactions?.committed as f64),
        ..PLAIN
    },
    Figure {
        column: "transactions.pending",
        name: "transactions still waiting at the end",
        read: |run| Some(run.measurement.transactions?.pending as f64),
        ..PLAIN
    },
    Figure {
        column: "transactions.rejected",
        name: "transactions given up under backpressure",
        read: |run| Some(run.measurement.transactions?.rejected as f64),
        ..PLAIN
    },
    Figure {
        column: "transactions.unreachable",
        name: "transactions due at a validator that was down",
        read: |run| Some(run.measurement.transactions?.unreachable as f64),
        ..PLAIN
    },
    Figure {
        column: "transactions.lost",
        name: "transactions lost with a faulty validator",
        read: |run| Some(run.measurement.transactions?.lost as f64),
        ..PLAIN
    },
    CERTIFICATE,
    Figure {
        column: "roundMs",
        name: "round time",
        short: "round",
        unit: "ms",
        read: |run| run.measurement.round_ms,
        has_interval: true,
        tables: &[Table::Terminal, Table::Certificates],
        series: Some(Series::in_seconds(
            "run_round_seconds",
            "The mean time of a round.",
        )),
        ..PLAIN
    },
    Figure {
        column: "certifyMs",
        name: "leader's CPU per certificate",
        short: "certify",
        unit: "ms",
        read: |run| run.measurement.certify_ms,
        has_interval: true,
        tables: &[Table::Terminal, Table::Certificates],
        series: Some(Series::in_seconds(
            "run_certify_seconds",
            "A leader's CPU time for a certificate.",
        )),
        ..PLAIN
    },
    Figure {
        column: "timeouts",
        name: "rounds that timed out",
        short: "timeouts",
        unit: "rounds",
        read: |run| Some(run.measurement.timeouts? as f64),
        tables: &[Table::Faults],
        series: Some(Series::new(
            "run_timed_out_rounds",
            "Rounds of the window that timed out.",
        )),
        ..PLAIN
    },
    GAP,
    RECOVERY,
    Figure {
        column: "retransmissions",
        name: "packets sent again in the window",
        read: |run| Some(run.measurement.retransmissions? as f64),
        ..PLAIN
    },
    Figure {
        column: "cpuSeconds",
        name: "CPU time of all validators in the window",
        unit: "s",
        read: |run| run.measurement.cpu_seconds,
        ..PLAIN
    },
    Figure {
        column: "peakRssBytes",
        name: "peak memory",
        short: "memory",
        unit: "MiB",
        read: |run| Some(run.measurement.peak_rss_bytes? as f64),
        shown_divisor: (1 << 20) as f64,
        tables: &[Table::Summary],
        series: Some(Series::new(
            "run_peak_memory_bytes",
            "The largest validator.",
        )),
        ..PLAIN
    },
    Figure {
        column: "hostSaturated",
        name: "1 when validators competed for cores",
        read: |run| Some(u8::from(run.measurement.host_saturated?).into()),
        series: Some(Series::new(
            "run_host_saturated",
            "1 when validators competed for cores.",
        )),
        ..PLAIN
    },
    Figure {
        column: "network.measuredRttMs",
        name: "probed round trip",
        unit: "ms",
        read: |run| run.measurement.network.as_ref()?.measured_rtt_ms,
        ..PLAIN
    },
    Figure {
        column: "network.estimated",
        name: "1 when round trips are estimated from coordinates",
        read: |run| Some(u8::from(run.measurement.network.as_ref()?.estimates.is_some()).into()),
        series: Some(Series::new(
            "run_round_trips_estimated",
            "1 when round trips are estimated from coordinates.",
        )),
        ..PLAIN
    },
    Figure {
        column: "network.measuredBandwidthMbit",
        name: "slowest probed upload",
        unit: "Mbit/s",
        read: |run| run.measurement.network.as_ref()?.measured_bandwidth_mbit,
        ..PLAIN
    },
    Figure {
        column: "network.measuredLossPercent",
        name: "probed loss",
        unit: "%",
        read: |run| run.measurement.network.as_ref()?.measured_loss_percent,
        ..PLAIN
    },
    Figure {
        column: "dueTps",
        name: "load that was due in the window",
        unit: "tx/s",
        read: |run| Some(run.measurement.transactions?.offered as f64 / run.window_seconds()),
        series: Some(Series::new(
            "run_offered_transactions_per_second",
            "Due in the window.",
        )),
        ..PLAIN
    },
    UNREACHABLE,
    CPU,
    Figure {
        column: "certificateBytesPerYear",
        name: "certificates stored per year",
        short: "per year",
        unit: "GB",
        read: |run| run.measurement.certificate_bytes_per_year(),
        shown_divisor: 1e9,
        tables: &[Table::Certificates],
        ..PLAIN
    },
    RETRANSMISSIONS,
    Figure {
        column: "blocklisted",
        name: "blocklisted validators",
        short: "blocklisted",
        unit: "validators",
        read: |run| Some(run.measurement.blocklisted.as_ref()?.len() as f64),
        tables: &[Table::Faults],
        ..PLAIN
    },
    Figure {
        column: "leastCorrectPercent",
        name: "correct validators' least share of a decision",
        short: "correct slots",
        unit: "%",
        read: |run| Some(100.0 * run.measurement.least_correct_share?),
        tables: &[Table::Faults],
        ..PLAIN
    },
    stages::ADMISSION,
    stages::BATCHING,
    stages::INCLUSION,
    stages::AGREEMENT,
    stages::EXECUTION,
    stages::SIGNING,
    stages::VERIFYING,
    Figure {
        column: "busiestPercent.cpu",
        name: "use of the busiest validator's cores",
        short: "busiest CPU",
        unit: "%",
        read: |run| run.measurement.busiest_percent?.cpu,
        series: Some(Series::busiest("run_busiest_cpu_ratio")),
        ..PLAIN
    },
    Figure {
        column: "busiestPercent.upload",
        name: "use of the busiest upload",
        short: "busiest upload",
        unit: "%",
        read: |run| run.measurement.busiest_percent?.upload,
        series: Some(Series::busiest("run_busiest_upload_ratio")),
        ..PLAIN
    },
    Figure {
        column: "busiestPercent.download",
        name: "use of the busiest download",
        short: "busiest download",
        unit: "%",
        read: |run| run.measurement.busiest_percent?.download,
        series: Some(Series::busiest("run_busiest_download_ratio")),
        ..PLAIN
    },
    Figure {
        column: "busiestPercent.link",
        name: "use of the busiest link",
        short: "busiest link",
        unit: "%",
        read: |run| run.measurement.busiest_percent?.link,
        series: Some(Series::busiest("run_busiest_link_ratio")),
        ..PLAIN
    },
    Figure {
        column: "busiestPercent.disk",
        name: "use of the busiest disk",
        short: "busiest disk",
        unit: "%",
        read: |run| run.measurement.busiest_percent?.disk,
        series: Some(Series::busiest("run_busiest_disk_ratio")),
        ..PLAIN
    },
    Figure {
        column: "busiestPercent.execution",
        name: "use of the busiest executor",
        short: "busiest executor",
        unit: "%",
        read: |run| run.measurement.busiest_percent?.execution,
        series: Some(Series::busiest("run_busiest_execution_ratio")),
        ..PLAIN
    },
    Figure {
        column: "before.committedTps",
        name: "rate of commits before the fault",
        short: "commits before",
        unit: "tx/s",
        read: |run| Some(run.measurement.phase(Before)?.committed_tps),
        more_is_better: true,
        has_interval: true,
        series: Some(Series::new(
            "run_before_committed_transactions_per_second",
            "Commits before faults and bursts.",
        )),
        ..PLAIN
    },
    Figure {
        column: "before.latencyMs.p50",
        name: "median latency before the fault",
        short: "p50 before",
        unit: "ms",
        read: |run| run.measurement.phase(Before)?.latency_of_all().p50,
        has_interval: true,
        series: Some(Series::in_phase("run_before_latency_seconds", "50")),
        ..PLAIN
    },
    Figure {
        column: "before.latencyMs.p99",
        name: "p99 latency before the fault",
        short: "p99 before",
        unit: "ms",
        read: |run| run.measurement.phase(Before)?.latency_of_all().p99,
        has_interval: true,
        series: Some(Series::in_phase("run_before_latency_seconds", "99")),
        ..PLAIN
    },
    COMMITS_DURING,
    MEAN_DURING,
    MEDIAN_DURING,
    P90_DURING,
    P99_DURING,
    Figure {
        column: "after.committedTps",
        name: "rate of commits after the fault",
        short: "commits after",
        unit: "tx/s",
        read: |run| Some(run.measurement.phase(After)?.committed_tps),
        more_is_better: true,
        has_interval: true,
        series: Some(Series::new(
            "run_after_committed_transactions_per_second",
            "Commits after faults and bursts.",
        )),
        ..PLAIN
    },
    Figure {
        column: "after.latencyMs.p50",
        name: "median latency after the fault",
        short: "p50 after",
        unit: "ms",
        read: |run| run.measurement.phase(After)?.latency_of_all().p50,
        has_interval: true,
        series: Some(Series::in_phase("run_after_latency_seconds", "50")),
        ..PLAIN
    },
    Figure {
        column: "after.latencyMs.p99",
        name: "p99 latency after the fault",
        short: "p99 after",
        unit: "ms",
        read: |run| run.measurement.phase(After)?.latency_of_all().p99,
        has_interval: true,
        series: Some(Series::in_phase("run_after_latency_seconds", "99")),
        ..PLAIN
    },
    Figure {
        column: "during.missingPercent",
        name: "load that was due during the fault and never committed",
        short: "missing during",
        unit: "%",
        read: |run| Some(run.measurement.phase(During)?.missing_percent()),
        series: Some(Series {
            divisor: 100.0,
            ..Series::new(
                "run_during_missing_ratio",
                "Load of the faults and bursts that was rejected or is pending.",
            )
        }),
        ..PLAIN
    },
    Figure {
        column: "backToNormalMs",
        name: "time until latency was normal again",
        short: "back to normal",
        unit: "ms",
        read: |run| run.measurement.back_to_normal_ms,
        has_interval: true,
        series: Some(Series::in_seconds(
            "run_back_to_normal_seconds",
            "From the end of a fault or burst until latency was normal.",
        )),
        ..PLAIN
    },
    Figure {
        column: "burstDrainMs",
        name: "time for the bursts to drain",
        short: "burst drain",
        unit: "ms",
        read: |run| run.measurement.burst_drain_ms,
        has_interval: true,
        series: Some(Series::in_seconds(
            "run_burst_drain_seconds",
            "From the end of the last burst until its backlog was gone.",
        )),
        ..PLAIN
    },
    Figure {
        column: "failovers.resent",
        name: "transactions that failed over",
        short: "resent",
        unit: "tx",
        read: |run| Some(run.measurement.failovers?.resent as f64),
        series: Some(Series::new(
            "run_resent_transactions",
            "Transactions that went to another validator than their own.",
        )),
        ..PLAIN
    },
    Figure {
        column: "failovers.duplicates",
        name: "copies that committed after their transaction",
        short: "duplicates",
        unit: "tx",
        read: |run| Some(run.measurement.failovers?.duplicates as f64),
        series: Some(Series::new(
            "run_duplicate_transactions",
            "Copies that committed after their transaction had.",
        )),
        ..PLAIN
    },
    Figure {
        column: "orderAudit.heights",
        name: "heights at which commit orders were compared",
        read: |run| Some(run.measurement.order_audit?.heights as f64),
        ..PLAIN
    },
    ADAPTER_CPU,
    ADAPTER_BUSIEST,
    ADAPTER_MEMORY,
    Figure {
        column: "firstCommitLatencyMs",
        name: "mean latency to the earliest commit at any validator",
        unit: "ms",
        read: |run| run.measurement.first_commit_latency_ms,
        is_latency: true,
        ..PLAIN
    },
];

pub const ADAPTER_CPU: Figure = Figure {
    column: "adapter.cpuCores",
    name: "CPU of all adapters",
    short: "adapters",
    unit: "cores",
    read: |run| Some(run.measurement.adapter?.cpu_seconds / run.window_seconds()),
    ..PLAIN
};

pub const ADAPTER_BUSIEST: Figure = Figure {
    column: "adapter.busiestPercent",
    name: "use of its thread by the busiest adapter",
    short: "busiest adapter",
    unit: "%",
    read: |run| Some(run.measurement.adapter?.busiest_percent),
    ..PLAIN
};

pub const ADAPTER_MEMORY: Figure = Figure {
    column: "adapter.peakRssBytes",
    name: "peak memory of an adapter",
    short: "adapter's memory",
    unit: "MiB",
    read: |run| Some(run.measurement.adapter?.peak_rss_bytes? as f64),
    shown_divisor: (1 << 20) as f64,
    ..PLAIN
};

pub const THROUGHPUT: Figure = Figure {
    column: "throughputTps",
    name: "throughput",
    short: "throughput",
    unit: "tx/s",
    read: |run| run.measurement.throughput_tps,
    more_is_better: true,
    has_interval: true,
    tables: &[Table::Terminal, Table::Summary],
    compared: Compared::Always,
    series: Some(Series::new(
        "run_throughput_transactions_per_second",
        "Committed in the window.",
    )),
    ..PLAIN
};

pub const MEAN: Figure = Figure {
    column: "latencyMs.mean",
    name: "mean latency",
    short: "mean",
    unit: "ms",
    read: |run| Some(run.measurement.latency_ms?.mean),
    is_latency: true,
    ..PLAIN
};

pub const MEDIAN: Figure = Figure {
    column: "latencyMs.p50",
    name: "median latency",
    short: "p50",
    unit: "ms",
    read: |run| Some(run.measurement.latency_ms?.p50),
    has_interval: true,
    tables: &[Table::Terminal, Table::Summary],
    compared: Compared::UnlessSearching,
    is_latency: true,
    series: Some(Series::latency("50")),
    ..PLAIN
};

pub const P90: Figure = Figure {
    column: "latencyMs.p90",
    name: "p90 latency",
    short: "p90",
    unit: "ms",
    read: |run| Some(run.measurement.latency_ms?.p90),
    is_latency: true,
    series: Some(Series::latency("90")),
    ..PLAIN
};

pub const P99: Figure = Figure {
    column: "latencyMs.p99",
    name: "p99 latency",
    short: "p99",
    unit: "ms",
    read: |run| Some(run.measurement.latency_ms?.p99),
    has_interval: true,
    tables: &[Table::Terminal, Table::Summary],
    compared: Compared::UnlessSearching,
    is_latency: true,
    series: Some(Series::latency("99")),
    ..PLAIN
};

pub const CERTIFICATE: Figure = Figure {
    column: "certificateBytes",
    name: "certificate size",
    short: "certificate",
    unit: "B",
    read: |run| run.measurement.certificate_bytes,
    tables: &[Table::Terminal, Table::Certificates],
    compared: Compared::Always,
    series: Some(Series::new(
        "run_certificate_bytes",
        "The mean size of a certificate.",
    )),
    ..PLAIN
};

pub const GAP: Figure = Figure {
    column: "longestGapMs",
    name: "longest gap between commits",
    short: "longest gap",
    unit: "ms",
    read: |run| run.measurement.longest_gap_ms,
    has_interval: true,
    tables: &[Table::Terminal, Table::Faults],
    series: Some(Series::in_seconds(
        "run_longest_gap_seconds",
        "The longest time without a commit.",
    )),
    ..PLAIN
};

pub const RECOVERY: Figure = Figure {
    column: "recoveryMs",
    name: "longest time to recover",
    short: "recovery",
    unit: "ms",
    read: |run| run.measurement.recovery_ms(),
    has_interval: true,
    tables: &[Table::Terminal, Table::Faults],
    series: Some(Series::in_seconds(
        "run_recovery_seconds",
        "The longest recovery from a fault.",
    )),
    ..PLAIN
};

pub const UNREACHABLE: Figure = Figure {
    column: "unreachablePercent",
    name: "load at validators that were down",
    short: "unreachable",
    unit: "%",
    read: |run| run.measurement.unreachable_percent(),
    series: Some(Series {
        divisor: 100.0,
        ..Series::new(
            "run_unreachable_ratio",
            "Load at validators that were down.",
        )
    }),
    ..PLAIN
};

pub const CPU: Figure = Figure {
    column: "cpuCores",
    name: "CPU of all validators",
    short: "CPU",
    unit: "cores",
    read: |run| Some(run.measurement.cpu_seconds? / run.window_seconds()),
    tables: &[Table::Summary],
    compared: Compared::AtFixedRate,
    series: Some(Series::new(
        "run_cpu_cores",
        "The cores that all validators kept busy.",
    )),
    ..PLAIN
};

pub const RETRANSMISSIONS: Figure = Figure {
    column: "retransmissionsPerSecond",
    name: "retransmissions",
    short: "retransmitted",
    unit: "packets/s",
    read: |run| Some(run.measurement.retransmissions? as f64 / run.window_seconds()),
    ..PLAIN
};

pub const COMMITS_DURING: Figure = Figure {
    column: "during.committedTps",
    name: "rate of commits during the fault",
    short: "commits during",
    unit: "tx/s",
    read: |run| Some(run.measurement.phase(During)?.committed_tps),
    more_is_better: true,
    has_interval: true,
    series: Some(Series::new(
        "run_during_committed_transactions_per_second",
        "Commits during faults and bursts.",
    )),
    ..PLAIN
};

pub const MEAN_DURING: Figure = Figure {
    column: "during.latencyMs.mean",
    name: "mean latency during the fault",
    short: "mean during",
    unit: "ms",
    read: |run| run.measurement.phase(During)?.latency_of_all().mean,
    has_interval: true,
    ..PLAIN
};

pub const MEDIAN_DURING: Figure = Figure {
    column: "during.latencyMs.p50",
    name: "median latency during the fault",
    short: "p50 during",
    unit: "ms",
    read: |run| run.measurement.phase(During)?.latency_of_all().p50,
    has_interval: true,
    series: Some(Series::in_phase("run_during_latency_seconds", "50")),
    ..PLAIN
};

pub const P90_DURING: Figure = Figure {
    column: "during.latencyMs.p90",
    name: "p90 latency during the fault",
    short: "p90 during",
    unit: "ms",
    read: |run| run.measurement.phase(During)?.latency_of_all().p90,
    has_interval: true,
    ..PLAIN
};

pub const P99_DURING: Figure = Figure {
    column: "during.latencyMs.p99",
    name: "p99 latency during the fault",
    short: "p99 during",
    unit: "ms",
    read: |run| run.measurement.phase(During)?.latency_of_all().p99,
    has_interval: true,
    series: Some(Series::in_phase("run_during_latency_seconds", "99")),
    ..PLAIN
};
