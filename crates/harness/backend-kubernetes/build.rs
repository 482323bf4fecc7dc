fn main() {
    println!("cargo::rerun-if-changed=../../../charts/committee");
}
