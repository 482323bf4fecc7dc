//! Sets `cfg(has_test_data)`, so that the tests of real committees are reported as ignored when their
//! files are absent.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_test_data)");
    println!("cargo::rerun-if-env-changed=QUORUMBENCH_TEST_DATA");
    if std::env::var_os("QUORUMBENCH_TEST_DATA").is_some() {
        println!("cargo::rustc-cfg=has_test_data");
    }
}
