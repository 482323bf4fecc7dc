//! HotStuff over every transport, and real packet loss.

use quorumbench_results::{Run, RunStatus};
use quorumbench_spec::{Emulator, TransportName};

use crate::workspace::{Workspace, machine};

fn run(cases: &str, settings: &str) -> Vec<Run> {
    let _machine = machine();
    let workspace = Workspace::new(cases);
    workspace.run(
        &format!("run m.yaml --out out --set protocol.name=hotstuff {settings}"),
        0,
    );
    workspace.timed_runs("out")
}

#[test]
fn seven_hotstuff_validators_commit_over_every_transport() {
    let plain_and_secure = ["tcp", "udp", "rudp", "sctp"].map(|name| {
        format!("{{transport: {{name: {name}}}}}, {{transport: {{name: {name}, secure: true}}}}")
    });
    let runs = run(
        &format!(
            "{}, {{transport: {{name: quic}}}}",
            plain_and_secure.join(", ")
        ),
        "--set validators=7",
    );
    assert_eq!(runs.len(), 9);
    for Run {
        parameters,
        measurement,
        ..
    } in runs
    {
        let committed = measurement.transactions.unwrap().committed;
        assert_eq!(
            (measurement.status, committed),
            (RunStatus::Ok, 200),
            "{:?} {measurement:?}",
            parameters.transport
        );
        assert_eq!(
            measurement.retransmissions.is_none(),
            parameters.transport.name == TransportName::Udp
        );
    }
}

#[test]
fn packets_are_lost_and_delayed_as_asked_and_a_closed_loop_survives_it_and_a_restart() {
    let runs = run(
        "{network: {loss: 1%, rtt: 40ms}, faults: [{kind: crash, ids: [3], at: 1s, for: 500ms}]}, \
         {network: {loss: 4%}, transport: {name: sctp, timers: s50}}",
        "--set load.rate=closed-loop --set protocol.leader=stable --set duration=4s",
    );
    for Run { measurement, .. } in runs {
        let network = measurement.network.as_ref().unwrap();
        let asked = network.requested_loss_percent.unwrap();
        let found = network.measured_loss_percent.unwrap();
        assert!(
            network.emulator == Emulator::Packets && (found - asked).abs() <= asked / 5.0,
            "{network:?}"
        );
        assert!(
            measurement.status == RunStatus::Ok && measurement.retransmissions > Some(0),
            "{measurement:?}"
        );
        assert!(
            measurement.transactions.unwrap().committed >= 100,
            "{measurement:?}"
        );
    }
}

#[test]
fn packets_are_lost_without_the_privileges_of_root() {
    let _machine = machine();
    let workspace = Workspace::new("{network: {loss: 4%}}, {network: {rtt: 10ms}}");
    let mut command = std::process::Command::new("setpriv");
    command.args(
        nix::unistd::geteuid()
            .is_root()
            .then_some("--bounding-set=-all"),
    );
    command
        .args([crate::workspace::BINARY, "run", "m.yaml", "--out", "out"])
        .current_dir(workspace.path(""));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let runs = workspace.results("out").runs;
    assert!(
        runs[0]
            .measurement
            .network
            .as_ref()
            .unwrap()
            .measured_loss_percent
            > Some(3.2)
    );
    assert_eq!(
        runs[1].emulator(),
        Some(Emulator::Packets),
        "one experiment has one emulator"
    );
}
