//! Finds Apache ECharts, which every report embeds.
//!
//! The crate `charming` ships the library's released file, but does not export it. So `charming` is
//! an optional dependency that nothing turns on, and Cargo is asked where its source is. Cargo.lock
//! pins that source by its checksum, and a build needs no Node.

use std::{env, error::Error, fs, path::Path, process::Command};

use serde_json::Value;

const LIBRARY: &str = "src/asset/echarts-5.5.1.min.js";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let output = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version=1", "--locked"])
        .args(["--features=charming", "--filter-platform"])
        .arg(env::var("TARGET")?)
        .output()?;
    if !output.status.success() {
        eprintln!("{}", String::from_utf8_lossy(&output.stderr));
        return Err(
            "cannot find Apache ECharts; before an offline build, run `cargo fetch`".into(),
        );
    }
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let manifest = metadata["packages"]
        .as_array()
        .and_then(|packages| packages.iter().find(|it| it["name"] == "charming"))
        .and_then(|package| package["manifest_path"].as_str())
        .ok_or("Cargo does not list the crate `charming`")?;
    let library = fs::read(Path::new(manifest).with_file_name(LIBRARY))?;
    fs::write(Path::new(&env::var("OUT_DIR")?).join("echarts.js"), library)?;
    Ok(())
}
