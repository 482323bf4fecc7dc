use std::io::Write;

/// The lines of a file of vectors; none, with a notice, where there is no test data.
pub fn read(name: &str) -> Vec<String> {
    let Ok(folder) = std::env::var("QUORUMBENCH_TEST_DATA") else {
        // Written past the test harness, which would hide it.
        let _ = writeln!(
            std::io::stderr(),
            "skipped {name}: QUORUMBENCH_TEST_DATA is not set"
        );
        return Vec::new();
    };
    let text = std::fs::read_to_string(format!("{folder}/test-vectors/{name}")).unwrap();
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.is_empty())
        .map(String::from)
        .collect();
    assert!(!lines.is_empty(), "{name} is empty");
    lines
}

pub fn unhex(text: &str) -> Vec<u8> {
    hex::decode(text).unwrap()
}

/// Null where there is no test data.
pub fn read_json(name: &str) -> serde_json::Value {
    let lines = read(name);
    if lines.is_empty() {
        serde_json::Value::Null
    } else {
        serde_json::from_str(&lines.concat()).unwrap()
    }
}
