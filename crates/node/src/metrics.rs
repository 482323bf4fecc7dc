//! A validator's status in Prometheus's text format.

use std::{collections::BTreeMap, fmt};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, text},
    metrics::MetricType::{self, Counter, Gauge},
    registry::Registry,
};
use quorumbench_experiment::contract::Status;

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// An idle validator has no series.
pub(crate) fn render(status: Option<Status>) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("quorumbench_validator");
    if let Some(status) = status {
        registry.register_collector(Box::new(Snapshot(status)));
    }
    let mut output = String::new();
    text::encode(&mut output, &registry)?;
    Ok(output)
}

#[derive(Debug)]
struct Snapshot(Status);

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let status = &self.0;
        let plain = [
            (Gauge, "connected_peers", "Peers whose links are up.", Some(status.connected_peers as u64)),
            (Gauge, "height", "The height of the last commit.", Some(status.height)),
            (Gauge, "round", "The current round.", Some(status.round)),
            (Gauge, "resident_memory_bytes", "Resident memory.", status.rss_bytes),
            (
                Counter,
                "committed_transactions",
                "Transactions in the commit order.",
                Some(status.committed_transactions),
            ),
            (Counter, "timeouts", "Rounds that ended by timeout.", Some(status.timeouts)),
            (Counter, "certificates", "Certificates formed for blocks.", Some(status.certificates)),
            (Counter, "certificate_bytes", "The size of those certificates.", Some(status.certificate_bytes)),
            (Counter, "blocklistings", "Peers blocklisted for a bad signature.", Some(status.blocklisted)),
            (Counter, "rejoins", "Jumps to a certified checkpoint.", Some(status.rejoins)),
        ];
        for (kind, name, help, value) in plain {
            if let Some(value) = value {
                write(&mut encoder.encode_descriptor(name, help, None, kind)?, kind, value as f64)?;
            }
        }
        let floats =
            |map: &BTreeMap<String, u64>| map.iter().map(|(key, value)| (key.clone(), *value as f64)).collect();
        let labelled = [
            (Counter, "cpu_seconds", "CPU time.", "activity", status.cpu_seconds_by_activity.clone()),
            (Counter, "crypto_operations", "Cryptographic operations.", "activity", floats(&status.operations)),
            (Counter, "sent_bytes", "Bytes sent to peers.", "kind", floats(&status.sent_bytes_by_kind)),
            (Gauge, "queued_bytes", "Bytes that wait in a queue.", "queue", floats(&status.queued_bytes)),
        ];
        for (kind, name, help, label, values) in labelled {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (key, value) in values {
                write(&mut family.encode_family(&[(label, key)])?, kind, value)?;
            }
        }
        Ok(())
    }
}

fn write(encoder: &mut prometheus_client::encoding::MetricEncoder, kind: MetricType, value: f64) -> fmt::Result {
    match kind {
        Counter => encoder.encode_counter::<prometheus_client::encoding::NoLabelSet, _, u64>(&value, None),
        _ => encoder.encode_gauge(&value),
    }
}
