//! The validator as its contract describes it.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use quorumbench_contract::{Assignment, client_hello};
use quorumbench_runner::api::Api;
use quorumbench_spec::{
    Spec,
    quantity::{Size, Span},
};
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};
use reqwest::Method;

use crate::{committee::Committee, workspace::machine};

fn impatient() -> Spec {
    let mut spec = Spec::default();
    spec.protocol.timeout = Span::millis(300);
    spec
}

#[test]
fn the_control_api_needs_the_token_and_metrics_do_not() {
    let _machine = machine();
    let committee = Committee::running(Spec::default());
    committee.client(0, 0).commit(0..10, 100);
    let stranger = Api::new(
        String::new(),
        committee.addresses[0][0],
        "not the token".into(),
    )
    .unwrap();
    let ask = |method, path| {
        committee
            .runtime
            .block_on(async { stranger.request(method, path).send().await })
            .unwrap()
    };
    for (method, path) in [
        (Method::GET, "/v1/info"),
        (Method::GET, "/v1/status"),
        (Method::GET, "/v1/commits"),
        (Method::PUT, "/v1/assignment"),
        (Method::POST, "/v1/probe"),
    ] {
        assert_eq!(ask(method, path).status(), 401, "{path}");
    }
    let metrics = committee
        .runtime
        .block_on(ask(Method::GET, "/metrics").text())
        .unwrap();
    assert!(
        metrics.contains("\nquorumbench_validator_committed_transactions_total 10\n"),
        "{metrics}"
    );
    assert!(
        metrics.contains("quorumbench_validator_sent_bytes_total{kind=\"batch\"}"),
        "{metrics}"
    );
}

#[test]
fn a_bad_assignment_is_refused_by_name_and_a_good_one_can_be_repeated() {
    let _machine = machine();
    let committee = Committee::idle(Spec::default());
    let spoiled = |spoil: fn(&mut Assignment)| {
        let mut assignment = committee.assignment(0);
        spoil(&mut assignment);
        committee.assign(0, &assignment).unwrap_err()
    };
    assert!(spoiled(|it| it.index = 4).contains("index"));
    assert!(spoiled(|it| it.index = 1).contains("secret key"));
    assert!(spoiled(|it| it.members.truncate(3)).contains("members"));
    assert!(spoiled(|it| it.link_keys[1].0.clear()).contains("linkKeys"));
    assert!(
        spoiled(|it| it.parameters.protocol.batch_size = Size(1 << 40))
            .contains("protocol.batchSize")
    );
    for _ in 0..2 {
        committee.assign(0, &committee.assignment(0)).unwrap();
    }
    assert!(spoiled(|it| it.run = "another".into()).contains("409"));
}

#[test]
fn notices_are_replayed_after_a_reconnection() {
    let _machine = machine();
    let committee = Committee::running(Spec::default());
    let first = committee.client(1, 0).commit(0..50, 8);
    committee.client(1, first).send(50..80, 600);
    committee.client(1, first).expect(50..80);
    committee.client(1, 0).expect(0..80);
}

#[test]
fn no_bytes_on_any_port_stop_a_validator() {
    let _machine = machine();
    let committee = Committee::running(Spec::default());
    let mut rng = StdRng::seed_from_u64(1);
    let hello = client_hello(&committee.record.token(), 0);
    let [control, peer, client] = committee.addresses[0];
    for (address, opening) in [
        (control, &[][..]),
        (peer, &[]),
        (client, &[]),
        (client, &hello),
    ]
    .repeat(25)
    {
        let mut garbage = vec![0; rng.random_range(0..3_000)];
        rng.fill_bytes(&mut garbage);
        // The write may fail, since the validator may close the connection at the first bad byte.
        _ = TcpStream::connect(address)
            .unwrap()
            .write_all(&[opening, &garbage].concat());
    }
    let with_wrong_token = [client_hello("wrong", 0), vec![0, 0, 0, 8], vec![1; 8]].concat();
    for refused in [
        with_wrong_token,
        [&hello[..], &[0, 0, 0, 7]].concat(),
        [&hello[..], &[0, 16, 0, 1]].concat(),
    ] {
        let mut stream = TcpStream::connect(client).unwrap();
        stream.write_all(&refused).unwrap();
        assert!(
            !matches!(stream.read(&mut [0]), Ok(1)),
            "the connection is closed"
        );
    }
    committee.client(0, 0).commit(0..10, 100);
    assert_eq!(committee.status(0).committed_transactions, 10);
}

#[test]
fn a_validator_behind_the_retention_rejoins_from_a_checkpoint() {
    let _machine = machine();
    let mut spec = impatient();
    spec.storage.retention = Size(16 << 20);
    let mut committee = Committee::running(spec);
    committee.kill(3);
    committee.client(0, 0).commit(0..300, 100_000);
    committee.start(3);
    committee.assert_catches_up(3);
    assert!(committee.status(3).rejoins > 0);
    committee.client(3, 0).commit(1_000..1_010, 512);
}

#[test]
fn an_idle_committee_does_not_spin_through_rounds() {
    let _machine = machine();
    let committee = Committee::running(Spec::default());
    let start = Instant::now();
    let before = committee.status(0);
    std::thread::sleep(Duration::from_secs(2));
    let after = committee.status(0);
    let seconds = start.elapsed().as_secs_f64();
    assert!(
        (after.round - before.round) as f64 <= 2.0 + seconds,
        "{before:?} {after:?}"
    );
    assert!(after.cpu_seconds - before.cpu_seconds < 0.05 * seconds);
}
