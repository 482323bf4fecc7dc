//! The conditions that faults make, and the notices that clients get.
#![allow(clippy::unwrap_used)]

use quorumbench_contract::{ActiveFaults, BatchTimes, Notice, SignatureWaits};
use quorumbench_netmodel::Shaping;
use quorumbench_spec::Spec;

#[test]
fn faults_in_force_add_up_to_each_validator_s_conditions() {
    let spec: Spec =
        serde_json::from_value(serde_json::json!({"network": {"rtt": "20ms"}, "faults": [
            {"kind": "slow", "ids": [1], "delay": "5ms", "bandwidth": "1Mbit"},
            {"kind": "network", "rtt": "100ms", "bandwidth": "9Mbit"},
            {"kind": "partition", "ids": [0, 3]},
            {"kind": "silent", "validators": "f"},
        ]}))
        .unwrap();
    let of = |me, in_force: &[usize]| {
        let active_faults = ActiveFaults::new(&spec, &in_force.iter().copied().collect());
        let conditions = active_faults.conditions(me, Some(Shaping::of(&spec, me, 1)));
        let links = conditions.emulation.unwrap();
        (
            links.delay_micros,
            links.bits_per_second,
            links.cut,
            conditions.behaviours.len(),
        )
    };
    assert_eq!(
        of(0, &[0]),
        (vec![10_000, 15_000, 10_000, 10_000], None, vec![], 0)
    );
    assert_eq!(
        of(1, &[0, 1, 2, 3]),
        (vec![55_000; 4], Some(1_000_000), vec![0, 3], 0)
    );
    assert_eq!(
        of(3, &[1, 2, 3]),
        (vec![50_000; 4], Some(9_000_000), vec![1, 2], 1)
    );
}

#[test]
fn a_network_fault_lowers_a_members_own_upload_and_never_raises_it() {
    let spec = serde_json::json!({
        "committee": {"members": [{"bandwidth": "5Mbit"}, {"bandwidth": "1Gbit"}, {"count": 2}]},
        "network": {"bandwidth": "10Mbit", "linkBandwidth": "8Mbit"},
        "faults": [{"kind": "network", "bandwidth": "50Mbit"}],
    });
    let spec = serde_json::from_value::<Spec>(spec)
        .unwrap()
        .resolved()
        .unwrap();
    let active_faults = ActiveFaults::new(&spec, &[0].into());
    for (me, upload) in [(0, 5_000_000), (1, 50_000_000), (2, 50_000_000)] {
        let conditions = active_faults.conditions(me, Some(Shaping::of(&spec, me, 1)));
        let links = conditions.emulation.unwrap();
        assert_eq!(links.bits_per_second, Some(upload));
        assert_eq!(links.link_bits_per_second, Some(8_000_000));
    }
}

#[test]
fn a_notice_decodes_only_when_whole() {
    let notice = Notice {
        number: 7,
        ids: vec![1..5, 9..10],
    };
    let mut bytes = Vec::new();
    notice.encode(&mut bytes);
    assert!((0..bytes.len()).all(|length| Notice::decode(&bytes[..length]).is_none()));
    assert_eq!(Notice::decode(&bytes), Some((notice, 44)));
}

#[test]
fn a_batchs_times_are_laid_out_as_the_contract_says() {
    let nanos = std::time::Duration::from_nanos;
    let times = BatchTimes {
        opened: nanos(1),
        reading: nanos(2),
        batching: nanos(3),
        admission: nanos(4),
        inclusion: nanos(5),
        agreement: nanos(6),
        execution: nanos(7),
        announced: nanos(8),
        signatures: Some(SignatureWaits {
            signing: nanos(9),
            verifying: nanos(10),
        }),
    };
    let mut bytes = Vec::new();
    BatchTimes::encode(Some(&times), &mut bytes);
    assert_eq!(
        bytes[1..],
        Vec::from_iter((1..=10).flat_map(u64::to_be_bytes))
    );
    let without_signatures = BatchTimes {
        signatures: None,
        ..times
    };
    assert_eq!(bytes[0], 3);
    for (flags, expected) in [(3, Some(times)), (1, Some(without_signatures)), (0, None)] {
        bytes[0] = flags;
        assert_eq!(BatchTimes::decode(bytes.first_chunk().unwrap()), expected);
    }
}
