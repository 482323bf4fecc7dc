//! `quorumbench conform`. `tests/engines` runs it on sound validators, and on one that is broken in
//! each rule.

use crate::workspace::Workspace;

#[test]
fn a_validator_that_does_not_start_is_quoted() {
    let workspace = Workspace::new("{}");
    let mut command = workspace.command("conform -- sh -c");
    command.arg("echo no licence; exit 3");
    let output = command.env("TMPDIR", workspace.path("")).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(
        text.starts_with("BROKEN") && text.contains("no licence"),
        "{text}"
    );
}
