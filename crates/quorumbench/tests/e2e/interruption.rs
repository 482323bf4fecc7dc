//! Ctrl-C, kills and crashes in the middle of an experiment.

use std::{
    fs,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use quorumbench_results::RunStatus;

use crate::workspace::{Workspace, machine, until};

/// The id, the parent and the command line of every process that has not ended.
fn processes() -> Vec<(i32, u32, String)> {
    let listing = Command::new("ps")
        .args(["-A", "-o", "pid=,ppid=,stat=,args="])
        .output()
        .unwrap()
        .stdout;
    let process = |line: &str| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
        [id, parent, state, words @ ..] if !state.starts_with('Z') => Some((
            id.parse().unwrap(),
            parent.parse().unwrap(),
            words.join(" "),
        )),
        _ => None,
    };
    String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(process)
        .collect()
}

fn stores(workspace: &Workspace) -> usize {
    let entries = fs::read_dir(workspace.path("out"))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter(|entry| {
            entry.path().join("assignment.json").exists() || entry.path().join("log").exists()
        })
        .count()
}

/// Starts two runs, and returns during the second with the runner and its children.
fn second_run(workspace: &Workspace) -> (Child, Vec<(i32, u32, String)>) {
    let runner = workspace
        .command("run m.yaml --out out")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    until("the first run is saved", || {
        workspace.path("out/runs.csv").exists()
    });
    until("the second committee is assigned", || {
        stores(workspace) == 4
    });
    let children: Vec<_> = processes()
        .into_iter()
        .filter(|(_, parent, _)| *parent == runner.id())
        .collect();
    assert_eq!(children.len(), 5);
    (runner, children)
}

#[test]
fn a_signal_leaves_nothing_behind_and_resume_carries_on() {
    let _machine = machine();
    for (signal, code) in [(Signal::SIGINT, Some(130)), (Signal::SIGKILL, None)] {
        let workspace = Workspace::new("{}, {duration: 4s}");
        let (mut runner, children) = second_run(&workspace);
        assert!(
            workspace
                .run("run m.yaml --out out --resume", 2)
                .1
                .contains("another quorumbench is writing")
        );
        kill(Pid::from_raw(runner.id() as i32), signal).unwrap();
        assert_eq!(runner.wait().unwrap().code(), code);
        until("the children are gone", || {
            !processes()
                .iter()
                .any(|(id, ..)| children.iter().any(|child| child.0 == *id))
        });
        assert_eq!(stores(&workspace), 0);

        let before = workspace.results("out").runs;
        assert!(
            workspace
                .run("run m.yaml --out out --resume", 0)
                .1
                .contains("1 of 2 runs to do")
        );
        let after = workspace.results("out").runs;
        assert_eq!((after.len(), &after[..1]), (2, &before[..]));
    }
}

#[test]
fn a_killed_runner_leaves_no_validator_paused_by_its_cpu_limit() {
    let _machine = machine();
    let workspace =
        Workspace::new("{}, {duration: 60s, resources: {cpu: 10m}, load: {rate: 5000}}");
    let (mut runner, children) = second_run(&workspace);
    let is_paused = |(id, ..): &(i32, u32, String)| {
        let status = fs::read_to_string(format!("/proc/{id}/status"));
        status.is_ok_and(|status| status.contains("State:\tT"))
    };
    until("three are paused", || {
        children.iter().filter(|it| is_paused(it)).count() >= 3
    });
    runner.kill().unwrap();
    runner.wait().unwrap();
    until("the children are gone", || {
        !processes()
            .iter()
            .any(|(id, ..)| children.iter().any(|child| child.0 == *id))
    });
}

#[test]
fn a_hang_up_leaves_no_store_of_a_validator_that_is_down() {
    let _machine = machine();
    let workspace = Workspace::new(
        "{}, {duration: 60s, faults: [{kind: crash, validators: 1, at: 2s, for: 50s}]}",
    );
    let (mut runner, _) = second_run(&workspace);
    until("one is down", || {
        processes()
            .iter()
            .filter(|(_, parent, _)| *parent == runner.id())
            .count()
            == 4
    });
    kill(Pid::from_raw(runner.id() as i32), Signal::SIGHUP).unwrap();
    runner.wait().unwrap();
    until("no store is left", || stores(&workspace) == 0);
}

#[test]
fn a_validator_that_dies_fails_its_run_and_resume_tries_it_again() {
    let _machine = machine();
    let workspace = Workspace::new("{}, {duration: 4s}");
    let (mut runner, children) = second_run(&workspace);
    let (victim, ..) = children
        .iter()
        .find(|(.., line)| line.contains(" validator "))
        .unwrap();
    kill(Pid::from_raw(*victim), Signal::SIGKILL).unwrap();
    assert_eq!(runner.wait().unwrap().code(), Some(1));
    let failed = workspace.results("out").runs.remove(1).measurement;
    assert_eq!(
        (failed.status, failed.throughput_tps),
        (RunStatus::Failed, None)
    );
    assert!(
        failed
            .reason
            .as_ref()
            .unwrap()
            .contains(" ended (signal: 9"),
        "{failed:?}"
    );
    workspace.run("run m.yaml --out out --resume", 0);
    assert_eq!(workspace.results("out").runs.len(), 2);
}

#[test]
fn a_killed_run_with_loss_leaves_no_namespace_or_device() {
    let namespace_of = |id: i32| fs::read_link(format!("/proc/{id}/ns/net")).ok();
    let devices = || {
        fs::read_to_string("/proc/net/dev")
            .unwrap()
            .contains("peers:")
    };
    let _machine = machine();
    let workspace = Workspace::new("{}, {duration: 30s, network: {loss: 1%}}");
    let (mut runner, children) = second_run(&workspace);
    let mut made: Vec<_> = children
        .iter()
        .filter_map(|(id, ..)| namespace_of(*id))
        .collect();
    made.retain(|namespace| Some(namespace) != namespace_of(runner.id() as i32).as_ref());
    assert!(
        std::collections::BTreeSet::from_iter(&made).len() == 4 && !devices(),
        "{made:?}"
    );
    runner.kill().and_then(|()| runner.wait()).unwrap();
    until("no process is in one of them", || {
        !processes()
            .iter()
            .any(|(id, ..)| namespace_of(*id).is_some_and(|namespace| made.contains(&namespace)))
    });
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap();
    assert!(
        made.iter()
            .all(|namespace| !mounts.contains(namespace.to_str().unwrap()))
            && !devices()
    );
}
