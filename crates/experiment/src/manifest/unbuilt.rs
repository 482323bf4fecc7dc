//! Names that the manifest format reserves for features that this version does not have.

use serde_json::Value;

const FIELDS: [&str; 1] = ["transport.minRto"];

const VALUES: [(&str, &[&str]); 2] = [
    ("protocol.name", &["hotstuff", "tusk", "dumbo-ng", "jumbo", "fin", "fin-ng"]),
    ("transport.name", &["udp", "rudp", "sctp", "quic"]),
];

pub(super) fn is_field(path: &str) -> bool {
    FIELDS.contains(&path)
}

pub(super) fn is_value(path: &str, value: &Value) -> bool {
    match (path, value) {
        ("transport.secure", Value::Bool(secure)) => *secure,
        (_, Value::String(name)) => {
            VALUES.iter().any(|(field, names)| *field == path && names.contains(&name.as_str()))
        }
        _ => false,
    }
}
