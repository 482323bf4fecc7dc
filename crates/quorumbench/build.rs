//! Records the commit that the binary is built from, for results to name.

use std::process::Command;

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    println!("cargo::rerun-if-changed=..");
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"])
        .filter(|log| std::path::Path::new(log).exists())
    {
        println!("cargo::rerun-if-changed={log}");
    }
    // An image is built without the repository's history, and is told the commit.
    println!("cargo::rerun-if-env-changed=SOURCE_COMMIT");
    let told = std::env::var("SOURCE_COMMIT")
        .ok()
        .filter(|commit| !commit.is_empty());
    let describe = || {
        git(&[
            "describe",
            "--always",
            "--dirty",
            "--abbrev=12",
            "--exclude=*",
        ])
    };
    if let Some(commit) = told.or_else(describe) {
        println!("cargo::rustc-env=QUORUMBENCH_COMMIT={commit}");
    }
}
