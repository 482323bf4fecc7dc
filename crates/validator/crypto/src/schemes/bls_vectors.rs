//! Published vectors, run through the calls that validators make.

use super::{G1, G2, SignatureGroup};
use crate::schemes::test_data::{read, read_json, unhex};

type Inputs = Vec<(String, Vec<u8>)>;

/// The proof-of-possession suite of the Ethereum consensus tests: lines of `field value`, and `out`
/// ends a case.
fn cases(name: &str) -> Vec<(Inputs, String)> {
    let mut cases = Vec::new();
    let mut fields = Vec::new();
    for line in read(&format!("bls12-381-sig-pop/{name}.txt")) {
        match line.split_once(' ').unwrap() {
            ("out", expected) => cases.push((std::mem::take(&mut fields), expected.to_owned())),
            (field, value) => fields.push((field.to_owned(), unhex(value))),
        }
    }
    cases
}

fn all<'a>(fields: &'a [(String, Vec<u8>)], name: &str) -> Vec<&'a [u8]> {
    fields
        .iter()
        .filter(|(field, _)| field == name)
        .map(|(_, value)| &value[..])
        .collect()
}

#[test]
#[cfg_attr(not(has_test_data), ignore = "needs QUORUMBENCH_TEST_DATA")]
fn signing_and_aggregation() {
    for (fields, expected) in cases("sign") {
        let secret = G2::parse_secret(all(&fields, "sec")[0]).unwrap();
        assert_eq!(
            G2::sign(&secret, all(&fields, "msg")[0], G2::SIGNATURE_TAG),
            unhex(&expected)
        );
    }
    for (fields, expected) in cases("aggregate") {
        assert_eq!(
            G2::add_signatures(all(&fields, "sig").into_iter()),
            Some(unhex(&expected))
        );
    }
}

#[test]
#[cfg_attr(not(has_test_data), ignore = "needs QUORUMBENCH_TEST_DATA")]
fn verification() {
    for name in ["verify", "aggregate_verify", "fast_aggregate_verify"] {
        for (fields, expected) in cases(name) {
            let verify = || {
                let messages = all(&fields, "msg");
                let mut keys: Vec<_> = all(&fields, "pub")
                    .into_iter()
                    .map(G2::parse_key)
                    .collect::<Option<_>>()?;
                if messages.len() == 1 {
                    keys = vec![G2::to_key(&G2::add_keys(&keys.iter().collect::<Vec<_>>())?)];
                }
                let keys: Vec<_> = keys.iter().collect();
                Some(G2::verify(
                    all(&fields, "sig")[0],
                    &messages,
                    &keys,
                    G2::SIGNATURE_TAG,
                ))
            };
            assert_eq!(verify().unwrap_or(false).to_string(), expected, "{name}");
        }
    }
}

fn basic_suite<G: SignatureGroup>(group: &str) {
    let tag = format!(
        "BLS_SIG_BLS12381{}_XMD:SHA-256_SSWU_RO_NUL_",
        group.to_uppercase()
    );
    let lines = read(&format!(
        "bls12-381-sig-nul/bls12-381-{group}-test-vectors.txt"
    ));
    let mut checked = 0;
    for line in &lines {
        let parts: Vec<_> = line.split(':').map(unhex).collect();
        // Some secrets of this suite exceed the group's order, and blst rightly refuses them.
        if let Some(secret) = G::parse_secret(&parts[0]) {
            assert_eq!(G::sign(&secret, &parts[1], tag.as_bytes()), parts[2]);
            assert!(G::verify(
                &parts[2],
                &[&parts[1]],
                &[&G::public(&secret)],
                tag.as_bytes()
            ));
            checked += 1;
        }
    }
    assert!(
        3 * checked >= lines.len(),
        "only {checked} of {} vectors ran",
        lines.len()
    );
}

#[test]
#[cfg_attr(not(has_test_data), ignore = "needs QUORUMBENCH_TEST_DATA")]
fn signatures_in_both_groups() {
    basic_suite::<G1>("g1");
    basic_suite::<G2>("g2");
}

/// A signature under the secret 1 is the message's point.
fn hashes_to_curve<G: SignatureGroup>(group: &str) {
    let suite = read_json(&format!(
        "hash-to-curve/BLS12381{group}_XMD_SHA-256_SSWU_RO.json"
    ));
    let one = G::parse_secret(&blstrs::Scalar::from(1).to_bytes_be()).unwrap();
    for case in suite["vectors"].as_array().unwrap() {
        let [message, tag, x] =
            [&case["msg"], &suite["dst"], &case["P"]["x"]].map(|text| text.as_str().unwrap());
        let mut point = G::sign(&one, message.as_bytes(), tag.as_bytes());
        // The top three bits are flags.
        point[0] &= 0x1f;
        assert_eq!(
            point,
            x.rsplit(',')
                .flat_map(|part| unhex(&part[2..]))
                .collect::<Vec<_>>()
        );
    }
}

#[test]
#[cfg_attr(not(has_test_data), ignore = "needs QUORUMBENCH_TEST_DATA")]
fn hashing_to_both_groups() {
    hashes_to_curve::<G1>("G1");
    hashes_to_curve::<G2>("G2");
}
