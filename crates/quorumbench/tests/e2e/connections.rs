//! Strangers who connect and say nothing.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use quorumbench_contract::ValidatorStatus;
use quorumbench_listener::{AUTHENTICATED_SLOTS, IDLE_TIMEOUT};
use quorumbench_spec::Spec;

use crate::{
    committee::{Committee, OPEN_FILES},
    workspace::machine,
};

fn crowd(address: SocketAddr) -> Vec<TcpStream> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most.min(10_240), most).unwrap();
    (0..OPEN_FILES + 50)
        .map(|_| TcpStream::connect(address).unwrap())
        .collect()
}

fn is_closed(mut stream: &TcpStream, patience: Duration) -> bool {
    stream.set_read_timeout(Some(patience)).unwrap();
    stream.read_to_end(&mut Vec::new()).is_ok()
}

#[test]
fn more_idle_connections_than_open_files_neither_stop_a_validator_nor_keep_its_callers_out() {
    let _machine = machine();
    let committee = Committee::running(Spec::default());
    let mut early_client = committee.client(0, 0);
    let last_notice = early_client.commit(0..10, 100);

    let crowds = committee.addresses[0].map(crowd);
    // Enough for the store to open further files.
    let mut late_client = committee.client(0, last_notice);
    late_client.commit(10..110, 1_000_000);
    early_client.expect(10..110);
    assert_eq!(
        committee
            .get::<ValidatorStatus>(0, "/v1/status")
            .committed_transactions,
        110
    );
    assert!(
        crowds
            .iter()
            .all(|crowd| is_closed(&crowd[0], Duration::from_secs(5))),
        "the oldest made way"
    );
}

#[test]
fn clients_with_the_token_are_bounded_too() {
    let _machine = machine();
    let committee = Committee::running(Spec::default());
    let mut seated: Vec<_> = (0..AUTHENTICATED_SLOTS)
        .map(|_| committee.client(0, 0))
        .collect();
    seated[0].commit(0..1, 100);
    for client in &mut seated[1..] {
        client.expect(0..1);
    }
    assert!(is_closed(
        &committee.client(0, 0).stream,
        Duration::from_secs(60)
    ));
}

#[test]
fn a_silent_connection_is_closed_before_and_after_a_request() {
    let committee = Committee::idle(Spec::default());
    let [control, _, client] = committee.addresses[0];
    committee.assign(0, &committee.assignment(0)).unwrap();
    let mut served = TcpStream::connect(control).unwrap();
    served
        .write_all(b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n")
        .unwrap();
    for silent in [
        TcpStream::connect(control).unwrap(),
        TcpStream::connect(client).unwrap(),
        served,
    ] {
        assert!(is_closed(&silent, 4 * IDLE_TIMEOUT));
    }
}
