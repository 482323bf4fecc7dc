//! Names that the manifest format reserves for features that this version does not have.

use serde_json::Value;

const PROTOCOLS: [&str; 5] = ["tusk", "dumbo-ng", "jumbo", "fin", "fin-ng"];

pub(super) fn is_value(path: &str, value: &Value) -> bool {
    path == "protocol.name" && value.as_str().is_some_and(|name| PROTOCOLS.contains(&name))
}
