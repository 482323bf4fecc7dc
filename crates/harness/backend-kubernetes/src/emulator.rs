//! Chooses between Chaos Mesh and the built-in emulator, once for a whole experiment.

use quorumbench_cloud::Cloud;
use quorumbench_runner::Emulation;
use quorumbench_spec::{Emulator, FaultKind, Spec, support::Refusal};

use crate::chaos;

/// Each site takes a band of a `prio` queue, and Chaos Mesh misnumbers the seventh.
const MAX_SITES: usize = 6;
const NO_SHAPER: &str = "this installation has no shaper (the chart's shaper.enabled)";

/// What an installation has to shape networks with.
pub struct Emulators<'a> {
    pub has_chaos_mesh: bool,
    pub has_shaper: bool,
    pub cloud: Option<&'a Cloud>,
}

impl<'a> Emulators<'a> {
    /// An installation that has everything, for use where the real one is not known.
    pub fn whole(cloud: Option<&'a Cloud>) -> Self {
        Self {
            has_chaos_mesh: true,
            has_shaper: true,
            cloud,
        }
    }

    /// A sentence for the user, if these settings keep `auto` from meaning Chaos Mesh.
    pub fn fallback(&self, settings: &[Spec]) -> Option<String> {
        let auto = self.choose(settings, None).ok()?;
        (auto.emulator == Emulator::Builtin)
            .then(|| format!("on Kubernetes the network emulator is {auto}"))
    }

    /// What `auto` means for these settings. `stored` is what it meant for the runs that are being
    /// resumed.
    pub fn choose(
        &self,
        settings: &[Spec],
        stored: Option<Emulator>,
    ) -> Result<Emulation, Refusal> {
        for spec in settings {
            self.check_named(spec)?;
        }
        let automatic: Vec<_> = settings
            .iter()
            .filter(|spec| spec.network.emulator == Emulator::Auto && !self.has_real_network(spec))
            .collect();
        let mut reason_for_builtin = self
            .missing_component()
            .or_else(|| automatic.iter().copied().find_map(obstacle));
        if reason_for_builtin.is_none() && stored == Some(Emulator::Builtin) {
            reason_for_builtin = Some("the runs that were resumed used it".into());
        }
        let Some(reason) = reason_for_builtin else {
            return Ok(Emulator::ChaosMesh.into());
        };
        if let Some(field) = automatic.iter().find_map(|spec| spec.needs_packets()) {
            let cause = format!(
                "only Chaos Mesh drops packets and shows TCP the network, and `auto` means the built-in emulator, since {reason}"
            );
            return Err(Refusal::new(
                field,
                format!("{cause}; mend that, or give this setting an experiment of its own"),
            ));
        }
        Ok(Emulation {
            emulator: Emulator::Builtin,
            reason: Some(reason),
        })
    }

    /// The emulation of one setting, given what `choose` made of `auto`.
    pub fn emulation_of(&self, spec: &Spec, auto: &Emulation) -> Emulation {
        if self.has_real_network(spec) {
            Emulator::None.into()
        } else {
            auto.of(spec)
        }
    }

    fn has_real_network(&self, spec: &Spec) -> bool {
        self.cloud
            .is_some_and(|cloud| cloud.uses_real_regions(spec))
    }

    fn missing_component(&self) -> Option<String> {
        match (self.has_chaos_mesh, self.has_shaper) {
            (false, _) => Some(chaos::MISSING.into()),
            (true, false) => Some(NO_SHAPER.into()),
            (true, true) => None,
        }
    }

    /// Refuses a setting that asks for Chaos Mesh by name and cannot have it.
    fn check_named(&self, spec: &Spec) -> Result<(), Refusal> {
        if spec.network.emulator != Emulator::ChaosMesh || !spec.topology().is_shaped() {
            return Ok(());
        }
        // A cap alone needs no shaper.
        let needs_only_chaos_mesh = chaos::shaper_needs(spec).is_none();
        let missing = if self.has_chaos_mesh && needs_only_chaos_mesh {
            None
        } else {
            self.missing_component()
        };
        match obstacle(spec).or(missing) {
            Some(reason) => Err(Refusal::new(
                "network.emulator",
                format!("{reason}; use `auto` or `builtin`"),
            )),
            None => Ok(()),
        }
    }
}

/// Why Chaos Mesh would accept this network and then get it wrong, if it would.
pub(crate) fn obstacle(spec: &Spec) -> Option<String> {
    let sites = spec.topology().by_delay().len();
    if sites > MAX_SITES {
        return Some(format!(
            "Chaos Mesh shapes at most {MAX_SITES} sites, not {sites}"
        ));
    }
    if spec.topology().link_bandwidth().is_some() {
        return Some("Chaos Mesh cannot give each pair its own `linkBandwidth`".into());
    }
    if spec.has_fault(FaultKind::Network) {
        let reason = "a `network` fault changes the links during the run, which only the built-in emulator does";
        return Some(reason.into());
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const WHOLE: Emulators = Emulators {
        has_chaos_mesh: true,
        has_shaper: true,
        cloud: None,
    };

    fn specs(settings: &[Value]) -> Vec<Spec> {
        settings
            .iter()
            .map(|it| {
                serde_json::from_value::<Spec>(it.clone())
                    .unwrap()
                    .resolved()
                    .unwrap()
            })
            .collect()
    }

    fn in_regions(count: usize) -> Value {
        let regions = [
            "us-east-1",
            "us-east-2",
            "us-west-1",
            "us-west-2",
            "eu-west-1",
            "eu-west-2",
            "eu-west-3",
        ];
        json!({"validators": 7, "network": {"regions": regions[..count]}})
    }

    #[test]
    fn no_rate_rules_chaos_mesh_out() {
        let at = |rate: Value| json!({"load": {"rate": rate}, "network": {"rtt": "200ms"}});
        let settings = specs(&[
            at(json!(100)),
            at(json!(500_000)),
            at(json!("search")),
            in_regions(6),
        ]);
        assert_eq!(
            WHOLE.choose(&settings, None),
            Ok(Emulator::ChaosMesh.into())
        );
    }

    #[test]
    fn one_setting_that_chaos_mesh_cannot_give_moves_all_to_the_built_in_emulator() {
        let settings = specs(&[in_regions(2), in_regions(7), json!({})]);
        let auto = WHOLE.choose(&settings, None).unwrap();
        let used: Vec<_> = settings
            .iter()
            .map(|spec| WHOLE.emulation_of(spec, &auto).emulator)
            .collect();
        assert_eq!(used, [Emulator::Builtin, Emulator::Builtin, Emulator::None]);
        assert!(auto.reason.unwrap().contains("at most 6 sites"));
    }

    #[test]
    fn what_chaos_mesh_cannot_shape_is_announced_or_refused_by_name() {
        let at_sites = |network: Value| {
            let member = |site| json!({"coordinates": format!("{site},0")});
            let members: Vec<_> = (0..9).map(member).collect();
            json!({"committee": {"members": members}, "network": network})
        };
        let bounded =
            |emulator| json!({"network": {"linkBandwidth": "1Mbit", "emulator": emulator}});
        let fallback = |spec| WHOLE.fallback(&specs(&[spec]));
        assert!(
            fallback(at_sites(json!({})))
                .unwrap()
                .ends_with("at most 6 sites, not 9")
        );
        assert!(fallback(bounded("auto")).unwrap().contains("linkBandwidth"));
        assert_eq!(fallback(at_sites(json!({"rtt": "50ms"}))), None);
        for named in specs(&[
            at_sites(json!({"emulator": "chaos-mesh"})),
            bounded("chaos-mesh"),
        ]) {
            let refusal = crate::limits::SUPPORT.check(&named, &[]).unwrap_err();
            assert_eq!(refusal.field, "network.emulator");
        }
    }

    #[test]
    fn resumed_results_keep_their_emulator() {
        let auto = WHOLE
            .choose(&specs(&[in_regions(2)]), Some(Emulator::Builtin))
            .unwrap();
        assert_eq!(auto.emulator, Emulator::Builtin);
    }

    #[test]
    fn what_only_chaos_mesh_gives_is_refused_without_it() {
        let lossy = json!({"network": {"loss": "1%"}});
        assert_eq!(
            WHOLE
                .choose(&specs(&[lossy.clone(), in_regions(7)]), None)
                .unwrap_err()
                .field,
            "network.loss"
        );

        let without_shaper = Emulators {
            has_shaper: false,
            ..WHOLE
        };
        assert!(
            without_shaper
                .choose(&specs(&[lossy]), None)
                .unwrap_err()
                .reason
                .contains("shaper.enabled")
        );
        let named = |field: &str, value: &str| {
            specs(&[json!({"network": {"emulator": "chaos-mesh", field: value}})])
        };
        assert_eq!(
            without_shaper
                .choose(&named("rtt", "10ms"), None)
                .unwrap_err()
                .field,
            "network.emulator"
        );
        assert!(
            without_shaper
                .choose(&named("bandwidth", "1Gbit"), None)
                .is_ok()
        );
    }
}
