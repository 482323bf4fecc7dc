//! Sets `cfg(built_as_root)`, so that the test that needs root is reported as ignored for others.

use std::os::unix::fs::MetadataExt;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(built_as_root)");
    println!("cargo::rerun-if-env-changed=USER");
    if std::fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0) {
        println!("cargo::rustc-cfg=built_as_root");
    }
}
