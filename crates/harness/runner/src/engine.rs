//! What a validator says of its engine: the version, and the settings that it honours.

use quorumbench_contract::Info;
use quorumbench_results::EngineReport;
use quorumbench_spec::{Spec, engines::covers};

const MAX_VERSION_CHARACTERS: usize = 80;
/// The contract has capabilities for this.
const LEADER_ORDER: &str = "protocol.leaderOrder";

pub(crate) fn report(spec: &Spec, info: &Info) -> EngineReport {
    let version = info.version.as_ref().unwrap_or(&info.implementation);
    let printable = version.chars().filter(|c| !c.is_control());
    EngineReport {
        name: spec.engine_name().into(),
        version: printable.take(MAX_VERSION_CHARACTERS).collect(),
    }
}

/// Fails if `spec` sets something that the validator would ignore.
pub(crate) fn check_settings(spec: &Spec, info: &Info) -> anyhow::Result<()> {
    let honours = match &info.honours {
        Some(declared) => declared,
        None if spec.has_foreign_engine() => &vec!["settings".to_owned()],
        // An `image` alone gets the whole spec, and answers for it.
        None => return Ok(()),
    };
    let mut asked = spec.asked_of_engine().into_iter();
    match asked.find(|path| path != LEADER_ORDER && !covers(honours, path)) {
        None => Ok(()),
        Some(path) => anyhow::bail!(
            "{path}: `{}` does not list this in its `honours`; remove the setting, or move it to the cases of other engines",
            spec.engine_name()
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refusal(spec: Value, honours: Value) -> Option<String> {
        let spec = serde_json::from_value::<Spec>(spec).unwrap();
        let info = json!({
            "contract": 1, "implementation": "x", "capabilities": [], "peerPort": 1, "clientPort": 2, "honours": honours,
        });
        let error = check_settings(
            &spec.resolved().unwrap(),
            &serde_json::from_value(info).unwrap(),
        )
        .err()?;
        Some(error.to_string().split(':').next()?.into())
    }

    #[test]
    fn what_an_engine_has_not_declared_is_refused_by_name() {
        let with = |field: &str, value: Value| json!({"engine": {"name": "mine"}, field: value});
        let cases = [
            (
                with("signatures", json!({"scheme": "bls-multi"})),
                "signatures.scheme",
            ),
            (
                with("protocol", json!({"timeout": "1s"})),
                "protocol.timeout",
            ),
            (with("transport", json!({"name": "sctp"})), "transport.name"),
            (with("stake", json!([1, 1, 1, 2])), "stake"),
            (with("settings", json!({"mode": {"a": 1}})), "settings.mode"),
        ];
        for (spec, path) in cases {
            assert_eq!(refusal(spec.clone(), json!([])).unwrap(), path);
            assert_eq!(refusal(spec.clone(), json!([path])), None);
            assert_eq!(
                refusal(spec, Value::Null).is_none(),
                path == "settings.mode"
            );
        }
        let released = json!({"image": "theirs", "protocol": {"timeout": "1s"}});
        assert_eq!(refusal(released, Value::Null), None);
    }
}
