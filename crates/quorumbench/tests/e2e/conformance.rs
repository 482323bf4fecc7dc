//! `quorumbench conform`, with our validator and with wrappers that spoil it.

use crate::workspace::{BINARY, Workspace, machine};

/// Gives the lines about broken parts.
fn conform(script: &str, status: i32) -> (usize, String) {
    let _machine = machine();
    let workspace = Workspace::new("{}");
    let mut command = workspace.command("conform -- sh -c");
    let output = command
        .args([script, BINARY])
        .env("TMPDIR", workspace.path(""))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let (passed, broken): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with("ok"));
    (passed.len(), broken.join("\n"))
}

#[test]
fn our_validator_keeps_every_part() {
    assert_eq!(conform(r#"exec "$0" validator"#, 0), (14, String::new()));
}

#[test]
fn one_that_forgets_its_assignment_is_told_so() {
    let (passed, broken) = conform(
        r#"rm -f "$QUORUMBENCH_DATA/assignment.json"; exec "$0" validator"#,
        1,
    );
    assert!(
        passed == 12 && broken.contains("resumes unaided") && broken.contains("came back idle"),
        "{broken}"
    );
}

#[test]
fn one_that_does_not_start_is_quoted() {
    let (passed, broken) = conform("echo no licence; exit 3", 1);
    assert!(passed == 0 && broken.contains("no licence"), "{broken}");
}
