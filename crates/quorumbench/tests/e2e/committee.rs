//! Four validator processes, driven through the contract alone.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    ops::Range,
    process::{Child, Command, Stdio},
    time::Duration,
};

use quorumbench_contract::{
    Assignment, Info, Notice, OrderCheckpoint, TOKEN_VARIABLE, ValidatorStatus, client_hello,
};
use quorumbench_runner::{RunRecord, api::Api, dealer::Dealer};
use quorumbench_spec::{Emulator, Spec, plan::PlannedRun, trial::Trial};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::workspace::{BINARY, until};

/// What a process usually gets.
pub const OPEN_FILES: usize = 1_024;

pub struct Committee {
    pub runtime: Runtime,
    pub record: RunRecord,
    /// The control, peer and client address of each validator.
    pub addresses: Vec<[SocketAddr; 3]>,
    processes: Vec<Option<Child>>,
    pub data: TempDir,
}

impl Committee {
    pub fn idle(spec: Spec) -> Self {
        let trial = Trial {
            rate: 1,
            window: spec.duration,
        };
        let mut committee = Self {
            runtime: Runtime::new().unwrap(),
            record: RunRecord::new(&PlannedRun::new(spec.resolved().unwrap(), 0), trial).unwrap(),
            addresses: vec![["127.0.0.1:0".parse().unwrap(); 3]; 4],
            processes: (0..4).map(|_| None).collect(),
            data: tempfile::tempdir().unwrap(),
        };
        (0..4).for_each(|index| committee.start(index));
        committee
    }

    pub fn running(spec: Spec) -> Self {
        let committee = Self::idle(spec);
        (0..4).for_each(|index| {
            committee
                .assign(index, &committee.assignment(index))
                .unwrap()
        });
        until("the links are up", || {
            (0..4).all(|index| committee.status(index).connected_peers == 3)
        });
        committee
    }

    pub fn start(&mut self, index: usize) {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            &format!("ulimit -n {OPEN_FILES} && exec \"$@\""),
            "sh",
            BINARY,
        ]);
        command
            .args(["validator", "--supervised", "--data"])
            .arg(self.data.path().join(index.to_string()));
        for (flag, address) in ["--control", "--peer", "--client"]
            .iter()
            .zip(self.addresses[index])
        {
            command.arg(flag).arg(address.to_string());
        }
        command
            .env(TOKEN_VARIABLE, self.record.token())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let process = self.processes[index].insert(command.stderr(Stdio::null()).spawn().unwrap());
        let line = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        self.addresses[index][0] = line.parse().unwrap();
        let info: Info = self.get(index, "/v1/info");
        self.addresses[index][1].set_port(info.peer_port);
        self.addresses[index][2].set_port(info.client_port);
    }

    pub fn kill(&mut self, index: usize) {
        if let Some(mut process) = self.processes[index].take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn api(&self, index: usize) -> Api {
        Api::new(
            format!("validator {index}"),
            self.addresses[index][0],
            self.record.token(),
        )
        .unwrap()
    }

    pub fn assignment(&self, index: usize) -> Assignment {
        let peers: Vec<_> = self
            .addresses
            .iter()
            .map(|addresses| addresses[1])
            .collect();
        Dealer::new(&self.record, &peers)
            .unwrap()
            .assignment(index, Emulator::None)
    }

    pub fn assign(&self, index: usize, assignment: &Assignment) -> Result<(), String> {
        self.runtime
            .block_on(self.api(index).put("/v1/assignment", assignment))
            .map_err(|error| format!("{error:#}"))
    }

    pub fn get<T: serde::de::DeserializeOwned>(&self, index: usize, path: &str) -> T {
        self.runtime.block_on(self.api(index).get(path)).unwrap()
    }

    pub fn status(&self, index: usize) -> ValidatorStatus {
        self.get(index, "/v1/status")
    }

    /// Waits until `index` has caught up with validator 0, and checks that they agree.
    pub fn assert_catches_up(&self, index: usize) {
        let height = self.status(0).height;
        until("it has caught up", || self.status(index).height > height);
        let theirs = self
            .get::<Vec<OrderCheckpoint>>(index, "/v1/commits")
            .pop()
            .unwrap();
        until("validator 0 is as far", || {
            self.status(0).height >= theirs.height
        });
        let ours = self.get::<Vec<OrderCheckpoint>>(0, "/v1/commits");
        let same_height = ours.iter().find(|it| it.height == theirs.height);
        assert_eq!(same_height.map(|it| &it.hash), Some(&theirs.hash));
    }

    pub fn client(&self, index: usize, after: u64) -> Client {
        let mut stream = TcpStream::connect(self.addresses[index][2]).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(120)))
            .unwrap();
        stream
            .write_all(&client_hello(&self.record.token(), after))
            .unwrap();
        Client {
            stream,
            input: Vec::new(),
        }
    }
}

impl Drop for Committee {
    fn drop(&mut self) {
        (0..4).for_each(|index| self.kill(index));
    }
}

pub struct Client {
    pub stream: TcpStream,
    input: Vec<u8>,
}

impl Client {
    pub fn send(&mut self, ids: Range<u64>, size: usize) {
        let transaction = |id: u64| {
            [
                &(size as u32).to_be_bytes()[..],
                &id.to_be_bytes(),
                &vec![0; size - 8],
            ]
            .concat()
        };
        self.stream
            .write_all(&ids.flat_map(transaction).collect::<Vec<_>>())
            .unwrap();
    }

    /// Reads notices until they have named as many ids as `ids`, which they must be. Gives the last one's number.
    pub fn expect(&mut self, ids: Range<u64>) -> u64 {
        let mut seen = Vec::new();
        let mut last = 0;
        while seen.len() < ids.clone().count() {
            match Notice::decode(&self.input) {
                Some((notice, length)) => {
                    assert!(notice.number > last);
                    last = notice.number;
                    seen.extend(notice.ids.into_iter().flatten());
                    self.input.drain(..length);
                }
                None => {
                    let mut byte = [0];
                    self.stream.read_exact(&mut byte).unwrap();
                    self.input.extend(byte);
                }
            }
        }
        seen.sort_unstable();
        assert_eq!(seen, ids.collect::<Vec<_>>());
        last
    }

    pub fn commit(&mut self, ids: Range<u64>, size: usize) -> u64 {
        self.send(ids.clone(), size);
        self.expect(ids)
    }
}
