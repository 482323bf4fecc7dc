//! The labels that say which run, and which validator, a series is about.

use std::collections::BTreeMap;

use quorumbench_spec::{
    Signatures, Spec,
    settings::{flatten, lookup, short_name},
    spelling,
};
use serde::{Deserialize, Serialize};

const MAX_CONDITIONS_CHARACTERS: usize = 160;
const PRESET: &str = "settings.preset";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels(BTreeMap<String, String>);

impl Labels {
    /// A run's id names its setting and repeat, so `results`, the folder's name, tells two
    /// executions apart.
    pub fn of_run(results: &str, experiment: &str, run: &str, spec: &Spec) -> Self {
        let protocol = match spec.shipped_engine() {
            Some(engine) => engine.protocol.into(),
            None if spec.has_foreign_engine() => "unknown".into(),
            None => spelling(&spec.protocol.name),
        };
        Self::default()
            .with("results", results)
            .with("experiment", experiment)
            .with("run", run)
            .with("engine", spec.engine_name())
            .with("protocol", protocol)
            .with("scheme", spelling(&spec.signatures.scheme))
            .with("variant", contender(spec))
            .with("validators", spec.validators)
    }

    pub fn of_validator(&self, spec: &Spec, index: usize) -> Self {
        self.with("validator", index)
            .with("region", spec.topology().site(index).unwrap_or("none"))
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut labels = self.clone();
        labels.0.insert(name.into(), value.to_string());
        labels
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// The settings of `spec` that differ from those of `defaults`.
fn differences(spec: &Spec, defaults: Spec) -> Vec<(String, String)> {
    let defaults = defaults
        .resolved()
        .map(|defaults| flatten(&defaults))
        .unwrap_or_default();
    flatten(spec)
        .into_iter()
        .filter(|setting| !defaults.contains(setting))
        .collect()
}

/// The [`variant`], after any engine but ours and its preset: `cometbft tuned ed25519`.
fn contender(spec: &Spec) -> String {
    let engine = spec.has_foreign_engine().then(|| spec.engine.name.clone());
    let preset = spec.shipped_engine().and(lookup(spec, PRESET));
    let words = engine.into_iter().chain(preset);
    Vec::from_iter(words.chain([variant(&spec.signatures)])).join(" ")
}

/// The scheme, and then its settings that are not the defaults: `bls-multi each g2`.
fn variant(signatures: &Signatures) -> String {
    let with = |signatures| Spec {
        signatures,
        ..Spec::default()
    };
    let defaults = with(Signatures {
        scheme: signatures.scheme,
        ..Signatures::default()
    });
    let words = differences(&with(*signatures), defaults)
        .into_iter()
        .map(|(_, value)| value);
    std::iter::once(spelling(&signatures.scheme))
        .chain(words)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Every setting that is not the default and has no label of its own: `rtt=20ms duration=4s`.
pub fn conditions(spec: &Spec) -> String {
    let labelled = [
        "engine.",
        "signatures.",
        "validators",
        "load.rate",
        "load.maxP99",
        "repeats",
        "name",
        "rankBy",
        "require.",
    ];
    let rest = differences(spec, Spec::default())
        .into_iter()
        .filter(|(path, _)| path != PRESET || spec.shipped_engine().is_none())
        .filter(|(path, _)| !labelled.iter().any(|start| path.starts_with(start)))
        .map(|(path, value)| format!("{}={value}", short_name(&path)));
    let text = rest.collect::<Vec<_>>().join(" ");
    if text.is_empty() {
        return "default".into();
    }
    if text.chars().count() <= MAX_CONDITIONS_CHARACTERS {
        return text;
    }
    // The hash keeps apart conditions that differ only after the cut.
    let hash = blake3::hash(text.as_bytes()).to_hex();
    format!("{text:.MAX_CONDITIONS_CHARACTERS$}… {:.8}", hash.as_str())
}

#[cfg(test)]
mod tests {
    use quorumbench_spec::plan::Plan;

    fn described(spec: &str) -> [String; 2] {
        let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: a}";
        let spec = Plan::from_yaml(&format!("{header}\nspec: {spec}"), &[])
            .unwrap()
            .cells
            .remove(0);
        [super::contender(&spec), super::conditions(&spec)]
    }

    #[test]
    fn labels_name_what_differs_from_the_defaults() {
        assert_eq!(
            described("{validators: 7, load: {rate: 5}, repeats: 9}"),
            ["ed25519", "default"]
        );
        assert_eq!(
            described("{signatures: {scheme: bls-multi}}"),
            ["bls-multi", "default"]
        );
        assert_eq!(
            described("{engine: {name: cometbft}, settings: {preset: tuned}}"),
            ["cometbft tuned ed25519", "default"]
        );
        let tuned = "{signatures: {scheme: bls-multi, verify: each, group: g2}, network: {rtt: 20ms}, seed: 2}";
        assert_eq!(described(tuned), ["bls-multi each g2", "rtt=20ms seed=2"]);
    }

    #[test]
    fn committees_that_differ_in_one_member_have_short_and_distinct_conditions() {
        let [[_, a], [_, b]] = [1, 2].map(|cpu| {
            described(&format!(
                "{{committee: {{members: [{{count: 99}}, {{cpu: {cpu}}}]}}}}"
            ))
        });
        assert!(
            a != b && a.starts_with("members=100-members-") && a.len() < 40,
            "{a}"
        );
    }

    #[test]
    fn long_conditions_are_cut_and_stay_distinct() {
        let [a, b] =
            [1, 2].map(|last| format!("{{validators: 200, stake: [{}{last}]}}", "3, ".repeat(199)));
        let [[_, a], [_, b]] = [described(&a), described(&b)];
        assert!(a != b && a.len() < 200, "{a}");
    }
}
