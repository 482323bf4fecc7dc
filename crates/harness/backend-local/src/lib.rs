//! The local backend: a process for each validator and one load generator, on free loopback ports.

mod cpu_limit;
mod engines;
mod process;

use std::{
    cell::RefCell,
    ffi::OsString,
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use cpu_limit::Limiter;
pub use engines::Engines;
use engines::Launch;
use futures::future::{join_all, try_join_all};
use process::Process;
use quorumbench_contract::{ADDRESS_VARIABLES, DATA_VARIABLE, Info, TOKEN_VARIABLE};
use quorumbench_listener::free_addresses;
use quorumbench_results::observations::{Host, MachineTime};
use quorumbench_runner::{
    Backend, Deployment, Emulation, Generator, RunRecord, Validator, api::Api, environment,
};
use quorumbench_spec::{
    Emulator, Spec,
    quantity::Cores,
    support::{self, Field, Refusal, Support},
};

/// Every pair of validators has four connections.
const MAX_VALIDATORS: usize = 200;
/// Tells an adapter that someone else's command starts to end with the runner, as `--supervised` does.
pub const SUPERVISED_VARIABLE: &str = "QUORUMBENCH_SUPERVISED";
const MIN_FREE_BYTES: u64 = 256 << 20;
const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

pub struct Local {
    program: PathBuf,
    engines: Engines,
    scratch: PathBuf,
    /// The validators, and then the load generator.
    processes: RefCell<Vec<Process>>,
    limiter: RefCell<Limiter>,
}

/// What `auto` means for these settings: the packet emulator if any of them needs it.
pub fn auto_emulation(settings: &[Spec]) -> Emulation {
    let needs_packets = settings
        .iter()
        .any(|spec| spec.network.emulator == Emulator::Auto && spec.needs_packets().is_some());
    let emulator = if needs_packets {
        Emulator::Packets
    } else {
        Emulator::Builtin
    };
    emulator.into()
}

/// A warning if the validators of some setting ask for more cores than the host has.
pub fn lack_of_cores(settings: &[Spec], host_cores: usize) -> Option<String> {
    let asked_by = |spec: &Spec| {
        let topology = spec.topology();
        let cores = topology.validators().filter_map(|it| topology.cores(it));
        Cores(cores.map(|cores| cores.0).sum())
    };
    let asked = settings.iter().map(asked_by).max()?;
    (asked > Cores(1_000 * host_cores as u64)).then(|| {
        format!(
            "the validators ask for {} cores in all, and this machine has {host_cores}; each `cpu` is only a limit \
             here, and a run in which they compete for the cores is marked and decides no verdict",
            asked.0 as f64 / 1e3
        )
    })
}

pub const SUPPORT: Support = Support {
    backend: "local",
    title: "the local backend",
    fields: &[
        support::SHARED,
        support::REAL_TRANSPORTS,
        &[
            Field::Any("engine.name"),
            Field::Any("settings"),
            Field::Any("network.loss"),
            Field::Only("network.emulator", &["auto", "builtin", "packets", "none"]),
        ],
    ],
    limits,
};

fn limits(spec: &Spec) -> Result<(), Refusal> {
    if spec.validators > MAX_VALIDATORS {
        return Err(Refusal::new(
            "validators",
            format!("the local backend runs at most {MAX_VALIDATORS} validators"),
        ));
    }
    if spec.topology().needs_real_regions() {
        let reason = "the local backend has no real regions; use `auto`, or `--backend kubernetes`";
        return Err(Refusal::new("network.emulator", reason));
    }
    engines::limits(spec)
}

impl Local {
    /// `program` is the `quorumbench` binary. The validators' stores go into `scratch`.
    pub fn new(program: PathBuf, scratch: PathBuf) -> Self {
        Self {
            program,
            engines: Engines::default(),
            scratch,
            processes: RefCell::default(),
            limiter: RefCell::default(),
        }
    }

    pub fn with_engines(self, engines: Engines) -> Self {
        Self { engines, ..self }
    }

    /// A command line of the `quorumbench` binary.
    fn own_command(&self, arguments: &[&str]) -> Vec<OsString> {
        let arguments = arguments
            .iter()
            .chain(&["--supervised"])
            .map(OsString::from);
        std::iter::once(self.program.clone().into())
            .chain(arguments)
            .collect()
    }

    fn store(&self, record: &RunRecord, index: usize) -> PathBuf {
        self.scratch
            .join(format!(".store-{}-{index}", record.name()))
    }

    fn launch_validator(
        &self,
        record: &RunRecord,
        launch: &Launch,
        index: usize,
        logs: &Path,
        addresses: &[SocketAddr],
    ) -> anyhow::Result<Process> {
        let spec = &record.run.parameters;
        let threads = threads(spec, index, environment::cores()).to_string();
        let mut command = match launch {
            Launch::Ours => self.own_command(&["validator", "--threads", &threads]),
            Launch::Adapted(program) => {
                let mut command = self.own_command(&["adapt", &spec.engine.name]);
                command.extend(["--program".into(), program.into()]);
                command
            }
            Launch::Foreign(command) => command.clone(),
        };
        let is_foreign = matches!(launch, Launch::Foreign(_));
        if record.emulation.emulator == Emulator::Packets {
            command.push("--isolated".into());
        }
        let mut process = Process::new(format!("validator {index}"), command, logs);
        let store = self.store(record, index);
        if is_foreign {
            fs::create_dir_all(&store)?;
        }
        process.environment = vec![
            (TOKEN_VARIABLE, record.token().into()),
            (DATA_VARIABLE, store.into()),
            (SUPERVISED_VARIABLE, "true".into()),
        ];
        set_addresses(&mut process, addresses);
        process.start(!is_foreign)?;
        self.limit_cores(&mut process, spec, index)?;
        Ok(process)
    }

    fn limit_cores(&self, process: &mut Process, spec: &Spec, index: usize) -> anyhow::Result<()> {
        match spec.topology().cores(index) {
            Some(cores) => process.limit(&mut self.limiter.borrow_mut(), cores),
            None => Ok(()),
        }
    }
}

/// One for each of the validator's cores, or for each in its even share of the host's.
fn threads(spec: &Spec, validator: usize, host_cores: usize) -> usize {
    let threads = match spec.topology().cores(validator) {
        Some(cores) => host_cores.min(cores.0.div_ceil(1_000) as usize),
        None => host_cores / spec.validators,
    };
    threads.clamp(1, 64)
}

/// Later entries of an environment replace earlier ones.
fn set_addresses(process: &mut Process, addresses: &[SocketAddr]) {
    for (variable, address) in ADDRESS_VARIABLES.into_iter().zip(addresses) {
        process
            .environment
            .push((variable, address.to_string().into()));
    }
}

impl Backend for Local {
    const NOTICE_TIME: Duration = Duration::from_millis(400);

    async fn deploy(&self, record: &RunRecord, directory: &Path) -> anyhow::Result<Deployment> {
        self.tear_down(record, directory).await?;
        let size = record.run.parameters.validators;
        let logs = directory.join("logs");
        fs::create_dir_all(&logs)?;
        let launch = self.engines.launch(&record.run.parameters)?;
        // Each validator has three addresses: for control, for peers and for clients. Ours
        // picks its ports itself, and says which.
        let addresses = if matches!(launch, Launch::Foreign(_)) {
            free_addresses(3 * size)?
        } else {
            vec![ANY_PORT; 3 * size]
        };
        let mut controls = Vec::new();
        for (index, addresses) in addresses.chunks(3).enumerate() {
            let mut process = self.launch_validator(record, &launch, index, &logs, addresses)?;
            let announced = process.control_address();
            self.processes.borrow_mut().push(process);
            controls.push(async move {
                if addresses[0] == ANY_PORT {
                    announced.await
                } else {
                    Ok(addresses[0])
                }
            });
        }
        let mut command = self.own_command(&["load", "--control=127.0.0.1:0"]);
        command.extend(
            (0..size).flat_map(|index| ["--store".into(), self.store(record, index).into()]),
        );
        let mut generator = Process::new("load generator".into(), command, &logs);
        generator
            .environment
            .push((TOKEN_VARIABLE, record.token().into()));
        generator.start(true)?;
        let announced = generator.control_address();
        self.processes.borrow_mut().push(generator);
        let validator = |control| Validator {
            control,
            host: 0,
            image: None,
        };
        Ok(Deployment {
            validators: try_join_all(controls)
                .await?
                .into_iter()
                .map(validator)
                .collect(),
            generators: vec![Generator {
                control: announced.await?,
                validators: (0..size).collect(),
            }],
            hosts: vec![Host {
                node: None,
                machine: environment::describe(None),
            }],
            cuts_links: false,
        })
    }

    async fn begin_fault(&self, record: &RunRecord, fault: usize) -> anyhow::Result<()> {
        let spec = &record.run.parameters;
        let apis = Api::validators(record)?;
        let crashes = spec.faults[fault]
            .victims(spec.topology())
            .into_iter()
            .map(async |victim| {
                let control = record.deployed()?.validators[victim].control;
                let info = apis[victim].get::<Info>("/v1/info").await?;
                // The restarted validator must listen on the same ports.
                let addresses = [control.port(), info.peer_port, info.client_port]
                    .map(|port| SocketAddr::new(control.ip(), port));
                set_addresses(&mut self.processes.borrow_mut()[victim], &addresses);
                let gone = self.processes.borrow_mut()[victim].kill();
                gone.await;
                anyhow::Ok(())
            });
        try_join_all(crashes).await.map(drop)
    }

    async fn end_fault(&self, record: &RunRecord, fault: usize) -> anyhow::Result<()> {
        let spec = &record.run.parameters;
        let victims = spec.faults[fault].victims(spec.topology());
        for victim in victims {
            let process = &mut self.processes.borrow_mut()[victim];
            process.start(false)?;
            self.limit_cores(process, spec, victim)?;
        }
        Ok(())
    }

    async fn check(&self, _: &RunRecord) -> anyhow::Result<()> {
        self.processes
            .borrow_mut()
            .iter_mut()
            .try_for_each(Process::check)?;
        let disk = nix::sys::statvfs::statvfs(&self.scratch)?;
        let free = disk.blocks_available() as u128 * disk.fragment_size() as u128;
        ensure!(
            free > MIN_FREE_BYTES.into(),
            "under 256 MiB is free in {}; lower storage.retention, or name a larger disk with --scratch",
            self.scratch.display()
        );
        Ok(())
    }

    fn machine_time(&self) -> Option<MachineTime> {
        environment::machine_time()
    }

    async fn tear_down(&self, record: &RunRecord, _: &Path) -> anyhow::Result<()> {
        join_all(self.processes.take().iter_mut().map(Process::kill)).await;
        let stores = (0..record.run.parameters.validators).map(|index| self.store(record, index));
        for store in stores.filter(|store| store.exists()) {
            fs::remove_dir_all(&store).with_context(|| format!("removing {}", store.display()))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_spec::plan::Plan;

    use super::*;

    #[test]
    fn threads_follow_a_validators_cores_and_too_many_cores_are_a_warning() {
        let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: a}";
        let members = "[{cpu: 250m}, {cpu: 2500m}, {cpu: 16}, {}]";
        let manifest = format!("{header}\nspec: {{committee: {{members: {members}}}}}");
        let settings = Plan::from_yaml(&manifest, &[]).unwrap().cells;
        assert_eq!(
            [0, 1, 2, 3].map(|it| threads(&settings[0], it, 8)),
            [1, 3, 8, 2]
        );
        assert!(lack_of_cores(&settings, 8).unwrap().contains("18.75 cores"));
        assert_eq!(lack_of_cores(&settings, 19), None);
    }
}
