//! What a trial needs from the shaper, and whether it has got that.

use std::time::Duration;

use anyhow::{bail, ensure};
use quorumbench_runner::api::Api;
use quorumbench_shaper::{Egress, Needs, READY};
use quorumbench_spec::Spec;

use crate::client::poll_until;

/// A new node may still be starting its shaper.
const TIMEOUT: Duration = Duration::from_secs(60);
/// An empty UDP packet on Ethernet.
const SMALLEST_PACKET_BITS: f64 = 42.0 * 8.0;
/// More than one pod can send.
const MAX_PACKETS_PER_SECOND: f64 = 10e6;
/// netem's own limit, kept as room for bursts.
const SPARE_PACKETS: f64 = 1_000.0;

/// What the shaper must do for each pod. `None` when the network has no delay or loss, and so no
/// netem queues.
pub(crate) fn needs(spec: &Spec) -> Option<Needs> {
    let network = &spec.network;
    if !spec.topology().is_delayed() && !network.is_lossy() {
        return None;
    }
    let longest_round_trip = spec.topology().longest_round_trip();
    let longest_delay = longest_round_trip / 2 + network.jitter.0;
    // All pods get the queues of the fastest, since room that stays empty costs nothing.
    let uploads = spec.topology().by_upload();
    let fastest = uploads.keys().copied().reduce(|a, b| Some(a?.max(b?)));
    let packets_per_second = fastest.flatten().map_or(MAX_PACKETS_PER_SECOND, |cap| {
        cap.0 as f64 / SMALLEST_PACKET_BITS
    });
    Some(Needs {
        queue_packets: (packets_per_second * longest_delay.as_secs_f64() + SPARE_PACKETS) as u32,
        upload_device: uploads.keys().any(Option::is_some),
        single_packets: network.is_lossy(),
    })
}

/// Waits until the shaper has prepared every pod, which must happen before Chaos Mesh acts.
/// `namespace` is the validators' namespace.
pub(crate) async fn await_prepared(sidecars: &[Api], namespace: &str) -> anyhow::Result<()> {
    for (validator, sidecar) in sidecars.iter().enumerate() {
        let is_ready = async || match sidecar
            .get::<Option<String>>("/v1/shaper")
            .await?
            .as_deref()
        {
            None => Ok(false),
            Some(READY) => Ok(true),
            Some(trouble) => {
                bail!("the shaper failed on the node of validator {validator}: {trouble}")
            }
        };
        ensure!(
            poll_until(TIMEOUT, is_ready).await?,
            "no shaper came to validator {validator}; see `kubectl -n {namespace}-chaos logs daemonset/quorumbench-shaper`"
        );
    }
    Ok(())
}

/// Waits until the shaper has raised the limits of the queues that Chaos Mesh has built. A pod
/// without queues passes here, and the network probe reports it.
pub(crate) async fn await_raised(sidecars: &[Api], needs: Needs) -> anyhow::Result<()> {
    for (validator, sidecar) in sidecars.iter().enumerate() {
        let is_raised = async || {
            let limit = sidecar
                .get::<Option<Egress>>("/v1/egress")
                .await?
                .and_then(|egress| egress.queue_packets);
            Ok(limit.is_none_or(|limit| limit >= needs.queue_packets))
        };
        ensure!(
            poll_until(TIMEOUT, is_raised).await?,
            "the shaper did not raise the queue limit of validator {validator}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn needs(network: Value) -> Option<super::Needs> {
        super::needs(
            &serde_json::from_value::<super::Spec>(json!({"network": network}))
                .unwrap()
                .resolved()
                .unwrap(),
        )
    }

    #[test]
    fn a_queue_holds_all_that_the_upload_sends_during_the_delay() {
        let capped = needs(json!({"rtt": "200ms", "bandwidth": "336Mbit"})).unwrap();
        assert_eq!(
            (
                capped.queue_packets,
                capped.upload_device,
                capped.single_packets
            ),
            (101_000, true, false)
        );
        let lossy = needs(json!({"rtt": "200ms", "loss": "1%"})).unwrap();
        assert_eq!(
            (
                lossy.queue_packets,
                lossy.upload_device,
                lossy.single_packets
            ),
            (1_001_000, false, true)
        );
        assert_eq!(needs(json!({"bandwidth": "1Gbit"})), None);
    }

    #[test]
    fn the_queues_of_unlike_validators_suit_the_fastest() {
        let beside_slow = |others: Value| {
            let members = json!([{"bandwidth": "1Mbit"}, {"count": 3, "bandwidth": others}]);
            let spec = json!({"committee": {"members": members}, "network": {"rtt": "200ms"}});
            let spec: super::Spec = serde_json::from_value(spec).unwrap();
            let needs = super::needs(&spec.resolved().unwrap()).unwrap();
            (needs.queue_packets, needs.upload_device)
        };
        assert_eq!(beside_slow(json!("336Mbit")), (101_000, true));
        assert_eq!(beside_slow(Value::Null), (1_001_000, true));
    }
}
