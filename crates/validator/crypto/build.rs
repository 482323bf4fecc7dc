//! Sets `cfg(has_test_data)`, so that the tests of published vectors are reported as ignored when
//! there are none.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_test_data)");
    println!("cargo::rerun-if-env-changed=QUORUMBENCH_TEST_DATA");
    if std::env::var_os("QUORUMBENCH_TEST_DATA").is_some() {
        println!("cargo::rustc-cfg=has_test_data");
    }
}
