//! Networks that Chaos Mesh would accept and then get wrong.

use quorumbench_experiment::{
    quantity::Rate,
    spec::{FaultKind, Spec},
};

/// Each region takes a band of a `prio` queue, and Chaos Mesh misnumbers the seventh.
const MAX_REGIONS: usize = 6;
/// netem holds 1,000 packets, which Chaos Mesh cannot raise. The rest is room for bursts.
const QUEUE_PACKETS: f64 = 700.0;
const PACKET_BYTES: f64 = 1_448.0;
/// One acknowledgement goes back for every two packets that come in.
const WITH_ACKNOWLEDGEMENTS: f64 = 1.5;

/// Why Chaos Mesh cannot give this network, if it cannot. A search is judged whole, so that all
/// its trials get the same emulator.
pub(crate) fn obstacle(spec: &Spec) -> Option<String> {
    let (network, size) = (&spec.network, spec.validators);
    let regions = network.groups(size);
    if regions.len() > MAX_REGIONS {
        return Some(format!("Chaos Mesh shapes at most {MAX_REGIONS} regions, not {}", regions.len()));
    }
    if spec.has_fault(FaultKind::Network) {
        return Some(
            "a `network` fault changes the links during the run, which only the built-in emulator does".into(),
        );
    }
    if !network.is_delayed() {
        return None;
    }
    let offered = match spec.load.rate {
        Rate::Fixed(rate) => rate as f64 / size as f64,
        Rate::Search | Rate::ClosedLoop => f64::INFINITY,
    };
    let carried = network.bandwidth.map_or(f64::INFINITY, |limit| limit.0 as f64 / 8.0 / (size - 1) as f64);
    let bytes = carried.min(offered * spec.load.transaction_size.0 as f64);
    let batches = offered.min(1.0 / spec.protocol.batch_delay.0.as_secs_f64());
    let packets_to_a_peer = WITH_ACKNOWLEDGEMENTS * (bytes / PACKET_BYTES + batches);
    let queued = |from: usize, peers: &Vec<usize>| {
        let delays = peers.iter().filter(|to| **to != from).map(|to| network.round_trip(from, *to).as_secs_f64() / 2.0);
        delays.map(|delay| delay * packets_to_a_peer).sum::<f64>()
    };
    let fullest = regions.values().flat_map(|from| regions.values().map(|to| queued(from[0], to))).fold(0.0, f64::max);
    (fullest > QUEUE_PACKETS).then(|| match fullest.is_finite() {
        true => format!("about {fullest:.0} packets would wait out their delay at once, and netem's queue holds 1,000"),
        false => {
            "a search or a closed loop without a bandwidth limit would overflow netem's queue of 1,000 packets".into()
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn obstacle(spec: Value) -> Option<String> {
        super::obstacle(&serde_json::from_value::<super::Spec>(spec).unwrap().resolved().unwrap())
    }

    #[test]
    fn the_queue_limit_counts_packets_in_flight_to_one_region() {
        let at = |rate: Value, network: Value| obstacle(json!({"load": {"rate": rate}, "network": network}));
        assert_eq!(at(json!(10_000), json!({"rtt": "200ms"})), None);
        assert!(at(json!(50_000), json!({"rtt": "200ms"})).unwrap().contains("about 1998 packets"));
        assert_eq!(at(json!(30_000), json!({"profile": "aws-4-regions"})), None);
        assert!(at(json!("search"), json!({"rtt": "10ms"})).unwrap().contains("search"));
        assert_eq!(at(json!("search"), json!({"rtt": "10ms", "bandwidth": "100Mbit"})), None);
        assert_eq!(at(json!("search"), json!({"bandwidth": "10Gbit", "loss": "1%"})), None);
    }

    #[test]
    fn a_seventh_region_is_too_many() {
        let regions = ["us-east-1", "us-east-2", "us-west-1", "us-west-2", "eu-west-1", "eu-west-2", "eu-west-3"];
        let with = |count: usize| obstacle(json!({"validators": 7, "network": {"regions": regions[..count]}}));
        assert_eq!(with(6), None);
        assert!(with(7).unwrap().contains("at most 6 regions"));
    }
}
