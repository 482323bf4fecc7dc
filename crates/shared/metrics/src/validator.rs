//! What a validator exports. Whoever scrapes it adds the run's labels, so that any image gets them.

use quorumbench_contract::ValidatorStatus;

use crate::{Labels, Page};

pub fn page(status: &ValidatorStatus) -> Page {
    let mut page = Page::default();
    let no_labels = Labels::default();
    let count = |count: u64| Some(count as f64);
    let unlabelled = [
        (
            "validator_connected_peers",
            "Peers whose links are up.",
            Some(status.connected_peers as f64),
        ),
        (
            "validator_height",
            "The height of the last commit.",
            count(status.height),
        ),
        (
            "validator_rounds_total",
            "Rounds that have begun.",
            count(status.round),
        ),
        (
            "validator_timeouts_total",
            "Rounds that ended by timeout.",
            count(status.timeouts),
        ),
        (
            "validator_committed_transactions_total",
            "Transactions ordered.",
            count(status.committed_transactions),
        ),
        (
            "validator_certificates_total",
            "Certificates formed for blocks.",
            count(status.certificates),
        ),
        (
            "validator_certificate_bytes_total",
            "The size of those certificates.",
            count(status.certificate_bytes),
        ),
        (
            "validator_blocklistings_total",
            "Peers blocklisted for a bad signature.",
            count(status.blocklisted),
        ),
        (
            "validator_rejoins_total",
            "Jumps to a certified checkpoint.",
            count(status.rejoins),
        ),
        (
            "validator_retransmissions_total",
            "Packets sent again.",
            status.retransmissions.and_then(count),
        ),
        (
            "validator_resident_memory_bytes",
            "Resident memory.",
            status.rss_bytes.and_then(count),
        ),
        (
            "validator_core_wait_seconds_total",
            "Time that threads waited for a core.",
            status.core_wait_seconds,
        ),
        (
            "validator_throttled_seconds_total",
            "Time that the CPU limit held it back.",
            status.throttled_seconds,
        ),
        (
            "validator_adapter_cpu_seconds_total",
            "CPU time of the adapter round the engine.",
            status.adapter_cpu_seconds,
        ),
    ];
    for (name, help, value) in unlabelled {
        if let Some(value) = value {
            page.add(name, help, &no_labels, value);
        }
    }
    let mut activities = status.cpu_seconds_by_activity.clone();
    if activities.is_empty() && status.cpu_seconds > 0.0 {
        activities.insert("engine".into(), status.cpu_seconds);
    }
    for (activity, seconds) in &activities {
        page.add(
            "validator_cpu_seconds_total",
            "CPU time.",
            &no_labels.with("activity", activity),
            *seconds,
        );
    }
    let labelled = [
        (
            "validator_crypto_operations_total",
            "Cryptographic operations.",
            "activity",
            &status.operations,
        ),
        (
            "validator_sent_bytes_total",
            "Bytes sent to peers.",
            "kind",
            &status.sent_bytes_by_kind,
        ),
        (
            "validator_queued_bytes",
            "Bytes that wait in a queue.",
            "queue",
            &status.queued_bytes,
        ),
    ];
    for (name, help, label, values) in labelled {
        for (key, value) in values {
            page.add(name, help, &no_labels.with(label, key), *value as f64);
        }
    }
    page
}
