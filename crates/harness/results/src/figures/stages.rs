//! The figures that say where the mean latency went.

use super::{Figure, PLAIN, Series};

/// Like the latency, they say nothing of the committee behind a growing backlog.
const PART_OF_LATENCY: Figure = Figure {
    unit: "ms",
    is_latency: true,
    ..PLAIN
};

const fn stage(name: &'static str) -> Option<Series> {
    Some(Series {
        label: Some(("stage", name)),
        ..Series::in_seconds("run_stage_seconds", "A part of an ok run's mean latency.")
    })
}

const fn signatures(work: &'static str) -> Option<Series> {
    Some(Series {
        label: Some(("work", work)),
        ..Series::in_seconds(
            "run_signature_wait_seconds",
            "The part of agreement in which commits waited for signatures.",
        )
    })
}

pub const ADMISSION: Figure = Figure {
    column: "stagesMs.admission",
    name: "time in admission",
    short: "admission",
    read: |run| Some(run.measurement.stages_ms?.admission),
    series: stage("admission"),
    ..PART_OF_LATENCY
};

pub const BATCHING: Figure = Figure {
    column: "stagesMs.batching",
    name: "time in batching",
    short: "batching",
    read: |run| Some(run.measurement.stages_ms?.batching),
    series: stage("batching"),
    ..PART_OF_LATENCY
};

pub const INCLUSION: Figure = Figure {
    column: "stagesMs.inclusion",
    name: "time in inclusion",
    short: "inclusion",
    read: |run| Some(run.measurement.stages_ms?.inclusion),
    series: stage("inclusion"),
    ..PART_OF_LATENCY
};

pub const AGREEMENT: Figure = Figure {
    column: "stagesMs.agreement",
    name: "time in agreement",
    short: "agreement",
    read: |run| Some(run.measurement.stages_ms?.agreement),
    series: stage("agreement"),
    ..PART_OF_LATENCY
};

pub const EXECUTION: Figure = Figure {
    column: "stagesMs.execution",
    name: "time in execution",
    short: "execution",
    read: |run| Some(run.measurement.stages_ms?.execution),
    series: stage("execution"),
    ..PART_OF_LATENCY
};

pub const SIGNING: Figure = Figure {
    column: "signaturesMs.signing",
    name: "agreement's wait for signing",
    short: "signing",
    read: |run| Some(run.measurement.signatures_ms?.signing),
    series: signatures("signing"),
    ..PART_OF_LATENCY
};

pub const VERIFYING: Figure = Figure {
    column: "signaturesMs.verifying",
    name: "agreement's wait for verifying",
    short: "verifying",
    read: |run| Some(run.measurement.signatures_ms?.verifying),
    series: signatures("verifying"),
    ..PART_OF_LATENCY
};
