//! Rebuilds the crate when the committee chart changes, since the binary embeds it.

fn main() {
    println!("cargo::rerun-if-changed=../../../charts/committee");
}
