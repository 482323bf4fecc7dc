//! Reads published test vectors from the folder that `QUORUMBENCH_TEST_DATA` names.

/// The lines of a file of vectors, without the empty ones.
pub fn read(name: &str) -> Vec<String> {
    let Ok(folder) = std::env::var("QUORUMBENCH_TEST_DATA") else {
        panic!("set QUORUMBENCH_TEST_DATA to the folder that holds test-vectors/");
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

pub fn read_json(name: &str) -> serde_json::Value {
    serde_json::from_str(&read(name).concat()).unwrap()
}
