//! The Chaos Mesh objects of one trial.

use std::net::IpAddr;

use quorumbench_shaper::UPLOAD_DEVICE;
use quorumbench_spec::{FaultKind, Spec, quantity::Bandwidth};
use serde_json::{Value, json};

use super::shaper;
use crate::{
    committee::Identity,
    kinds::{REGION_LABEL, TRIAL_LABEL, VALIDATOR_LABEL, region_label},
};

/// Large enough that TCP's own limit on queued bytes acts first, so the cap drops nothing.
const BUCKET_QUEUE_BYTES: u64 = 256 << 20;
const MIN_BURST_BYTES: u64 = 16 << 10;
/// No host has this address, which is reserved for documentation.
const UNUSED_ADDRESS: &str = "192.0.2.1";

/// Builds the objects for one committee.
pub(crate) struct Objects<'a> {
    pub identity: &'a Identity,
    pub spec: &'a Spec,
}

impl Objects<'_> {
    fn object(&self, kind: &str, suffix: &str, spec: Value) -> Value {
        let metadata = self
            .identity
            .metadata(&format!("{}-{suffix}", self.identity.name));
        json!({"apiVersion": "chaos-mesh.org/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
    }

    /// A selector for this committee's pods, or for those at the site of validator `beside`.
    fn select(&self, beside: Option<usize>) -> Value {
        let mut labels = json!({TRIAL_LABEL: self.identity.name});
        if let Some(validator) = beside {
            labels[REGION_LABEL] = region_label(self.spec.topology(), validator).into();
        }
        json!({"namespaces": [self.identity.namespace], "labelSelectors": labels})
    }

    fn select_ids(&self, ids: &[usize]) -> Value {
        let mut selector = self.select(None);
        let values: Vec<_> = ids.iter().map(usize::to_string).collect();
        selector["expressionSelectors"] =
            json!([{"key": VALIDATOR_LABEL, "operator": "In", "values": values}]);
        selector
    }

    /// A partition that touches every pod and none of their traffic.
    pub fn rehearsal(&self) -> Value {
        let spec = json!({"action": "partition", "mode": "all", "selector": self.select(None), "direction": "to", "externalTargets": [UNUSED_ADDRESS]});
        self.object("NetworkChaos", "rehearsal", spec)
    }

    /// One object for each ordered pair of sites. Each acts on what its sources send, so it takes
    /// half the round trip; its target keeps it off the control traffic.
    pub fn links(&self) -> Vec<Value> {
        let network = &self.spec.network;
        let sites = self.spec.topology().by_delay();
        let mut objects = Vec::new();
        if !self.spec.topology().is_delayed() && !network.is_lossy() {
            return objects;
        }
        for (from, sources) in sites.iter() {
            for (to, targets) in sites.iter() {
                // A site with one validator has no link within itself.
                if to == from && targets.len() <= 1 {
                    continue;
                }
                let target =
                    json!({"mode": "all", "selector": self.select(to.and(Some(targets[0])))});
                let mut spec = json!({"action": "netem", "mode": "all", "selector": self.select(from.and(Some(sources[0]))), "direction": "to", "target": target});
                // Whole microseconds, since Chaos Mesh ignores a time that starts with `0.`.
                let round_trip = self.spec.topology().round_trip(sources[0], targets[0]);
                let delay = round_trip.as_micros() / 2;
                if delay > 0 {
                    spec["delay"] = json!({"latency": format!("{delay}us"), "jitter": format!("{}us", network.jitter.0.as_micros())});
                }
                if let Some(loss) = network.loss.filter(|_| network.is_lossy()) {
                    spec["loss"] = json!({"loss": loss.value().to_string()});
                }
                objects.push(self.object(
                    "NetworkChaos",
                    &format!("link-{}-{}", sources[0], targets[0]),
                    spec,
                ));
            }
        }
        objects
    }

    /// One cap for each kind of upload.
    pub fn uploads(&self) -> Vec<Value> {
        let kinds = self.spec.topology().by_upload().into_iter();
        kinds
            .filter_map(|(limit, senders)| Some(self.upload(limit?, &senders)))
            .collect()
    }

    /// It has no target, so that all of a validator's links share it.
    fn upload(&self, Bandwidth(bits): Bandwidth, senders: &[usize]) -> Value {
        let selector = if senders.len() == self.spec.validators {
            self.select(None)
        } else {
            self.select_ids(senders)
        };
        // `bit`, since Chaos Mesh's `bps` is bytes. The burst is five milliseconds' worth.
        let burst = (bits / 8 / 200).max(MIN_BURST_BYTES);
        let bandwidth =
            json!({"rate": format!("{bits}bit"), "limit": BUCKET_QUEUE_BYTES, "buffer": burst});
        let mut spec = json!({"action": "bandwidth", "mode": "all", "selector": selector, "bandwidth": bandwidth});
        if shaper::needs(self.spec).is_some_and(|needs| needs.upload_device) {
            spec["device"] = UPLOAD_DEVICE.into();
        }
        self.object("NetworkChaos", &format!("upload-{}", senders[0]), spec)
    }

    /// The objects of the fault at `index`, for the cluster that has the validators `here`.
    /// `addresses` has the addresses of all validators.
    pub fn fault(&self, index: usize, here: &[usize], addresses: &[IpAddr]) -> Vec<Value> {
        let fault = &self.spec.faults[index];
        let victims = fault.victims(self.spec.topology());
        // Chaos Mesh never finishes with an object that selects no pod.
        if !here.iter().any(|validator| victims.contains(validator)) {
            return Vec::new();
        }
        let selector = self.select_ids(&victims);
        if fault.kind == FaultKind::Crash {
            // Unlike killing the pod, this keeps its address, its store and its network chaos.
            let spec = json!({"action": "pod-failure", "mode": "all", "selector": selector});
            return vec![self.object("PodChaos", &format!("f{index}"), spec)];
        }
        let others = (0..self.spec.validators).filter(|validator| !victims.contains(validator));
        let (near, far): (Vec<_>, Vec<_>) = others.partition(|validator| here.contains(validator));
        let cut = |suffix: &str, field: &str, targets: Value| {
            let spec = json!({"action": "partition", "mode": "all", "selector": selector, "direction": "both", field: targets});
            self.object("NetworkChaos", &format!("f{index}{suffix}"), spec)
        };
        let mut objects = Vec::new();
        if !near.is_empty() {
            let targets = json!({"mode": "all", "selector": self.select_ids(&near)});
            objects.push(cut("", "target", targets));
        }
        // Validators in other clusters need a second object. In the same one, the near targets
        // would be cut off from the far ones too.
        if !far.is_empty() {
            let targets: Value = far
                .iter()
                .map(|validator| addresses[*validator].to_string())
                .collect();
            objects.push(cut("-far", "externalTargets", targets));
        }
        objects
    }

    /// The names of the objects that will crash validators.
    pub fn crashes(&self) -> Vec<String> {
        let crashes = self
            .spec
            .faults
            .iter()
            .enumerate()
            .filter(|(_, fault)| fault.kind == FaultKind::Crash);
        crashes
            .map(|(index, _)| format!("{}-f{index}", self.identity.name))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn objects(spec: Value) -> (Vec<Value>, Vec<Value>) {
        let spec = serde_json::from_value::<Spec>(spec)
            .unwrap()
            .resolved()
            .unwrap();
        let identity = Identity {
            name: "t".into(),
            namespace: "bench".into(),
            ..Identity::default()
        };
        let objects = Objects {
            identity: &identity,
            spec: &spec,
        };
        (objects.links(), objects.uploads())
    }

    #[test]
    fn each_direction_between_regions_gets_half_the_round_trip_in_microseconds() {
        let (links, upload) = objects(
            json!({"validators": 5, "network": {"profile": "aws-4-regions", "loss": "0.25%"}}),
        );
        assert_eq!(
            (links.len(), upload),
            (4 * 3 + 1, Vec::new()),
            "only us-east-1 has a link within itself"
        );
        let region = |selector: &Value| {
            selector["labelSelectors"][REGION_LABEL]
                .as_str()
                .unwrap()
                .to_owned()
        };
        for pair in [
            ["eu-central-1", "ap-southeast-2"],
            ["ap-southeast-2", "eu-central-1"],
        ] {
            let mut specs = links.iter().map(|link| &link["spec"]);
            let spec = specs
                .find(|it| [region(&it["selector"]), region(&it["target"]["selector"])] == pair)
                .unwrap();
            let micros: f64 = spec["delay"]["latency"]
                .as_str()
                .unwrap()
                .strip_suffix("us")
                .unwrap()
                .parse()
                .unwrap();
            assert!((micros - 251_450.0 / 2.0).abs() < 100.0, "{micros}");
            assert_eq!([&spec["direction"], &spec["loss"]["loss"]], ["to", "0.25"]);
            assert_eq!(spec["target"]["selector"]["namespaces"], json!(["bench"]));
        }
    }

    #[test]
    fn a_uniform_network_is_one_object_and_the_upload_is_in_bits() {
        let (links, upload) =
            objects(json!({"network": {"rtt": "1ms", "jitter": "200us", "bandwidth": "1.5Gbit"}}));
        assert_eq!(
            links
                .iter()
                .map(|it| &it["spec"]["delay"])
                .collect::<Vec<_>>(),
            [&json!({"latency": "500us", "jitter": "200us"})]
        );
        let upload = &upload[0]["spec"];
        assert!(upload["bandwidth"]["rate"] == "1500000000bit" && upload["target"].is_null());
        assert_eq!(upload["device"], UPLOAD_DEVICE);
        let (links, upload) = objects(json!({"network": {"bandwidth": "1Mbit"}}));
        assert!(links.is_empty() && upload[0]["spec"]["device"].is_null());
    }

    fn unlike(network: Value) -> (Vec<Value>, Vec<Value>) {
        let members = json!([
            {"site": "New York", "bandwidth": "5Mbit"},
            {"site": "New York"},
            {"site": "Den’enchōfu", "count": 2, "bandwidth": "1Gbit"},
        ]);
        objects(json!({"committee": {"members": members}, "network": network}))
    }

    #[test]
    fn any_site_has_a_plain_label_and_each_direction_its_own_delay() {
        let table = ",New York,Den’enchōfu\nNew York,2,150\nDen’enchōfu,190,4\n";
        let (links, _) = unlike(json!({"roundTrips": table}));
        let describe = |link: &Value| {
            let spec = &link["spec"];
            let site = |side: &Value| side["selector"]["labelSelectors"][REGION_LABEL].clone();
            json!([site(spec), site(&spec["target"]), spec["delay"]["latency"]])
        };
        let expected = json!([
            ["Site.2", "Site.2", "2000us"],
            ["Site.2", "Site.0", "95000us"],
            ["Site.0", "Site.2", "75000us"],
            ["Site.0", "Site.0", "1000us"],
        ]);
        assert_eq!(links.iter().map(describe).collect::<Value>(), expected);
        assert!(json!(links).to_string().is_ascii());
    }

    #[test]
    fn each_kind_of_upload_caps_only_its_own_validators() {
        let (links, uploads) = unlike(json!({"rtt": "10ms"}));
        assert_eq!(links.len(), 1, "one round trip for all needs no sites");
        let describe = |cap: &Value| {
            let ids = &cap["spec"]["selector"]["expressionSelectors"][0]["values"];
            json!([
                cap["metadata"]["name"],
                ids,
                cap["spec"]["bandwidth"]["rate"]
            ])
        };
        let expected = json!([
            ["t-upload-0", ["0"], "5000000bit"],
            ["t-upload-2", ["2", "3"], "1000000000bit"],
        ]);
        assert_eq!(uploads.iter().map(describe).collect::<Value>(), expected);
    }
}
