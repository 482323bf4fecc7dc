//! The resources that were full, and the queues that held load back.

use quorumbench_contract::SIGNATURE_ACTIVITIES;
use quorumbench_results::{Bottleneck, Resource};
use quorumbench_spec::{Batching, Durability, limits::MEMPOOL_BATCHES};
use quorumbench_stats::median;

use super::{Clues, Remedy, bottleneck};
use crate::utilisation::Use;

/// From this use on, a resource is full.
const FULL_PERCENT: f64 = 85.0;
/// Work comes in bursts, so from this use on a resource can cause delays that nothing else explains.
const BUSY_PERCENT: f64 = 50.0;
/// Validators are named beside the busiest if they used this share of what it did.
const ALIKE_SHARE: f64 = 0.85;
/// A queue matters if it held batches back for this share of the time, or timeouts took as much.
const HELD_PERCENT: f64 = 25.0;
/// In a run that kept up, a full batch may often wait a moment for its turn.
const ALWAYS_HELD_PERCENT: f64 = 60.0;

pub(super) const CROWDED: &str =
    "The validators competed for the host's cores, so the figures measure the host too.";

/// The use of one resource, and the validators that used most of it.
struct Peak {
    resource: Resource,
    percent: f64,
    median_percent: f64,
    busiest: usize,
    validators: Vec<usize>,
}

impl Clues<'_> {
    /// Looks at the window, and then at the time of its faults and bursts.
    pub(super) fn full_resource(&self) -> Option<Bottleneck> {
        self.used_beyond(FULL_PERCENT)
    }

    pub(super) fn busy_resource(&self) -> Option<Bottleneck> {
        self.used_beyond(BUSY_PERCENT)
    }

    fn used_beyond(&self, percent: f64) -> Option<Bottleneck> {
        let named = |uses: &[Use], when| Some(self.name(self.busiest(uses, percent)?, uses, when));
        named(&self.uses.in_window, "").or_else(|| {
            let during = &self.uses.during;
            let matters = !during.is_empty() && self.is_decided_by_disturbance();
            matters.then(|| named(during, " during the faults or bursts"))?
        })
    }

    fn busiest(&self, uses: &[Use], least_percent: f64) -> Option<Peak> {
        let peak = |resource| {
            let peak = self.peak(resource, uses, |used| self.percent(resource, used))?;
            (peak.percent >= least_percent && self.can_delay_load(&peak.validators)).then_some(peak)
        };
        // A busy executor fills the cores too, and full cores make the disk seem slow.
        peak(Resource::Execution)
            .or_else(|| {
                let peaks = [Resource::Cpu, Resource::Link, Resource::Upload].map(peak);
                let peaks = peaks.into_iter().flatten();
                peaks.max_by(|a, b| a.percent.total_cmp(&b.percent))
            })
            // A machine's download is as fast as its upload, so the two often fill together.
            .or_else(|| peak(Resource::Download))
            .or_else(|| peak(Resource::Disk))
    }

    /// The use that counts as evidence.
    fn percent(&self, resource: Resource, used: &Use) -> Option<f64> {
        match resource {
            Resource::Cpu => {
                let own = used.percent.cpu.filter(|_| !used.shares_cores);
                own.into_iter()
                    .chain(protocol_thread(used))
                    .reduce(f64::max)
            }
            Resource::Disk if held(used, "disk") >= HELD_PERCENT => used.percent.disk,
            // A thread that waits for a core seems to wait for the disk.
            Resource::Disk if self.measurement.host_saturated == Some(true) => None,
            // One sync serves all records that wait, so a thread that always syncs may have room.
            Resource::Disk => used
                .log_percent
                .filter(|_| self.spec.storage.sync != Durability::All),
            _ => used.percent.of(resource),
        }
    }

    fn peak(
        &self,
        resource: Resource,
        uses: &[Use],
        of: impl Fn(&Use) -> Option<f64>,
    ) -> Option<Peak> {
        // One that is cut off queues up its load, whatever its resources.
        let silenced = match resource {
            Resource::Pipeline => self.spec.victims_of(|fault| fault.kind.silences()),
            _ => Default::default(),
        };
        let witnesses = self.correct().filter(|id| !silenced.contains(id));
        // What has no limit is never in short supply.
        let percents: Vec<_> = witnesses
            .map(|id| (id, of(&uses[id]).unwrap_or(0.0)))
            .collect();
        let (busiest, percent) = *percents.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let alike = percents.iter().filter(|it| it.1 >= ALIKE_SHARE * percent);
        Some(Peak {
            resource,
            percent,
            median_percent: median(percents.iter().map(|(_, percent)| *percent))?,
            busiest,
            validators: alike.map(|(id, _)| *id).collect(),
        })
    }

    /// The others need not wait for validators that have no clients, never lead, and have at most f.
    fn can_delay_load(&self, ids: &[usize]) -> bool {
        self.spec.protocol.name.traits().has_leaders
            || ids.iter().any(|id| self.load_shares[*id] > 0.0)
            || self
                .spec
                .topology()
                .exceeds_f(&ids.iter().copied().collect())
    }

    fn name(&self, peak: Peak, uses: &[Use], when: &str) -> Bottleneck {
        let state = match peak.percent {
            percent if percent < FULL_PERCENT => "busy",
            percent if percent < 98.0 && self.has_kept_up() => "nearly full",
            _ => "full",
        };
        let used = &uses[peak.busiest];
        let finding = match peak.resource {
            Resource::Upload => format!("{} were {state}", self.describe_uploads(&peak, uses)),
            Resource::Download => format!("Downloads were {state}"),
            Resource::Link => format!("The links between validators were {state}"),
            Resource::Cpu if is_one_thread_fuller(used) => {
                format!("The one thread that runs the protocol was {state}")
            }
            Resource::Cpu => format!("Cores were {state}{}", main_activity(used)),
            Resource::Disk if state == "full" && !self.has_kept_up() => {
                "The disk did not keep up".into()
            }
            Resource::Disk => format!("Disks were {state}"),
            _ if state == "full" && !self.has_kept_up() => "Execution did not keep up".into(),
            _ => format!("Executors were {state}"),
        };
        let others = if peak.median_percent < ALIKE_SHARE * peak.percent {
            format!(", and {:.0}% at the median validator", peak.median_percent)
        } else {
            String::new()
        };
        let reason = format!(
            "{finding}{when}. Use was up to {:.0}% at {}{others}.",
            peak.percent,
            self.describe(&peak.validators)
        );
        let remedy = self.relieve(peak.resource, peak.busiest, used);
        bottleneck(peak.resource, peak.validators, reason, remedy)
    }

    fn describe_uploads(&self, peak: &Peak, uses: &[Use]) -> String {
        let limit = uses[peak.busiest].upload_limit;
        let has_it = |id: &usize| uses[*id].upload_limit == limit;
        match limit {
            _ if peak.validators.len() == uses.len() => "The validators' uploads".into(),
            Some(limit)
                if peak.validators.iter().all(has_it) && !self.everyone().iter().all(has_it) =>
            {
                format!("The uploads of {limit}")
            }
            _ => "Some validators' uploads".into(),
        }
    }

    /// What would give validator `id` more of a resource.
    pub(super) fn relieve(&self, resource: Resource, id: usize, used: &Use) -> Remedy {
        let spec = self.spec;
        let topology = spec.topology();
        let raise = |setting, what: &str| Remedy(setting, format!("Raise {what} in {setting}."));
        let more_cores = || raise(topology.cores_field(id), "the cores");
        match resource {
            Resource::Upload if used.upload_limit != topology.upload(id) => {
                raise("faults", "the bandwidth")
            }
            Resource::Upload if topology.own_upload(id).is_some() => {
                raise("committee.members", "the bandwidth")
            }
            Resource::Upload => raise("network.bandwidth", "the upload"),
            Resource::Download => raise("simulation.download", "the download"),
            Resource::Link => raise("network.linkBandwidth", "the limit"),
            Resource::Cpu if is_one_thread_fuller(used) => Remedy(
                "protocol.batchDelay",
                "More cores would not help. Raise protocol.batchDelay, so that there are fewer messages.".into(),
            ),
            Resource::Cpu => more_cores(),
            Resource::Disk if spec.storage.sync == Durability::All => Remedy(
                "storage.sync",
                "Use a faster disk, or set storage.sync to votes.".into(),
            ),
            Resource::Disk => Remedy(
                "load.transactionSize",
                "Every validator stores every batch. Use a faster disk, or a smaller load.transactionSize.".into(),
            ),
            _ if spec.execution_cores(id) < spec.execution.threads as f64 => more_cores(),
            _ => Remedy(
                "execution.threads",
                "Raise execution.threads, with a core for each, or lower execution.perTransaction.".into(),
            ),
        }
    }

    pub(super) fn crowded_host(&self) -> Option<Bottleneck> {
        let remedy = match self.spec.simulation.shared_cores {
            Some(_) => Remedy(
                "simulation.sharedCores",
                "Raise simulation.sharedCores, or leave it out.".into(),
            ),
            None if self.spec.has_foreign_engine() => Remedy(
                "resources.cpu",
                "Give each validator cores of its own: set resources.cpu on a cluster.".into(),
            ),
            None => Remedy(
                "resources.cpu",
                "Give each validator cores of its own: set resources.cpu on a cluster, or use the simulator.".into(),
            ),
        };
        (self.measurement.host_saturated == Some(true))
            .then(|| bottleneck(Resource::Cpu, self.everyone(), CROWDED.into(), remedy))
    }

    pub(super) fn frequent_timeouts(&self) -> Option<Bottleneck> {
        let spec = self.spec;
        let count = self.measurement.timeouts?;
        // A round that times out lasts until the timeouts have arrived, which may be much longer.
        let mean_round = self.measurement.round_ms.unwrap_or(0.0) / 1e3;
        let lost = count as f64 * mean_round.max(spec.protocol.timeout.0.as_secs_f64());
        let percent = (100.0 * lost / spec.duration.0.as_secs_f64()).min(100.0);
        let (validators, remedy) = self.timeout_remedy();
        let reason = format!("{count} rounds timed out, which took {percent:.0}% of the window.");
        (percent >= HELD_PERCENT && spec.protocol.name.traits().has_leaders)
            .then(|| bottleneck(Resource::Timeouts, validators, reason, remedy))
    }

    /// The validators whose rounds time out, and what to do about it.
    pub(super) fn timeout_remedy(&self) -> (Vec<usize>, Remedy) {
        let spec = self.spec;
        let dead = spec.victims_of(|fault| fault.kind.silences() || fault.kind.is_byzantine());
        let slow = spec.victims_of(|fault| fault.delay.is_some());
        let (validators, advice) = match (dead.is_empty(), slow.is_empty()) {
            (false, _) if spec.rotates_leaders() => (
                dead,
                "Lower protocol.timeout, so that a faulty leader costs less, or set protocol.leaderOrder to reputation.",
            ),
            (false, _) => (
                dead,
                "Lower protocol.timeout, so that a faulty leader costs less.",
            ),
            (true, false) => (slow, "Raise protocol.timeout above a slow leader's round."),
            (true, true) => (
                self.everyone().into_iter().collect(),
                "Raise protocol.timeout above the time of a round.",
            ),
        };
        let remedy = Remedy("protocol.timeout", advice.into());
        (validators.into_iter().collect(), remedy)
    }

    /// Batches waited because the protocol had as many in flight as it takes.
    pub(super) fn full_pipeline(&self) -> Option<Bottleneck> {
        let uses = &self.uses.in_window;
        let peak = self.peak(Resource::Pipeline, uses, |it| Some(held(it, "protocol")))?;
        let least = if self.has_kept_up() {
            ALWAYS_HELD_PERCENT
        } else {
            HELD_PERCENT
        };
        if peak.percent < least {
            return None;
        }
        let spec = self.spec;
        let takes_one = spec.protocol.batching() == Batching::FillsUntilTaken;
        let (batch_ms, closing_setting) = self.batch_time(peak.busiest);
        let bytes_per_ms = self.rate_at(peak.busiest) / 1e3 * spec.load.mean_bytes();
        let window_bytes = MEMPOOL_BATCHES as f64 * batch_ms * bytes_per_ms;
        let (limit, setting) = if takes_one {
            ("one batch at a time".into(), self.batch_size_setting())
        } else if window_bytes < spec.mempool_window() as f64 {
            let limit = format!("{MEMPOOL_BATCHES} uncommitted batches");
            (limit, closing_setting)
        } else {
            let limit = format!("{} uncommitted bytes", spec.mempool_window());
            (limit, "storage.retention")
        };
        let percent = uses[peak.busiest].percent;
        let network = percent.upload.into_iter().chain(percent.link);
        let idle = match network.reduce(f64::max) {
            Some(used) => format!("the links idle for {:.0}% of the time", 100.0 - used),
            None => "the links idle".into(),
        };
        let reason = format!(
            "The protocol takes {limit} from each validator, so a small {setting} left {idle}. \
             Closed batches waited for up to {:.0}% of the window at {}.",
            peak.percent,
            self.describe(&peak.validators)
        );
        let remedy = Remedy(setting, format!("Raise {setting}."));
        Some(bottleneck(
            Resource::Pipeline,
            peak.validators,
            reason,
            remedy,
        ))
    }

    /// A log that is always being synced shows a limit only once nothing else does.
    pub(super) fn syncing_log(&self) -> Option<Bottleneck> {
        let uses = &self.uses.in_window;
        let peak = self.peak(Resource::Disk, uses, |used| used.log_percent)?;
        (peak.percent >= FULL_PERCENT).then(|| self.name(peak, uses, ""))
    }

    /// Batches waited for links that were below every limit in the manifest.
    pub(super) fn congested_links(&self) -> Option<Bottleneck> {
        let uses = &self.uses.in_window;
        let peak = self.peak(Resource::Link, uses, |used| Some(held(used, "links")))?;
        let reason = format!(
            "Batches waited for congested links for up to {:.0}% of the window at {}, below any limit that the manifest sets.",
            peak.percent,
            self.describe(&peak.validators)
        );
        (peak.percent >= HELD_PERCENT)
            .then(|| bottleneck(Resource::Link, peak.validators, reason, transport_remedy()))
    }

    pub(super) fn lossy_links(&self) -> Option<Bottleneck> {
        let loss = self
            .spec
            .network
            .loss
            .filter(|_| self.spec.network.is_lossy())?;
        let reason = format!(
            "The links lost {loss} of their packets, and latency was far above what round trips explain."
        );
        let remedy = transport_remedy();
        Some(bottleneck(Resource::Link, self.everyone(), reason, remedy))
    }

    /// The last resort for a committee that fell behind. It needs every resource to be known.
    pub(super) fn slow_ordering(&self) -> Option<Bottleneck> {
        let busiest = self.measurement.busiest_percent?;
        busiest.cpu.and(busiest.disk)?;
        let reason = format!(
            "No resource was over {BUSY_PERCENT:.0}% in use, so the protocol itself ordered less than was offered."
        );
        Some(self.protocol_itself(reason))
    }

    pub(super) fn protocol_itself(&self, reason: String) -> Bottleneck {
        let remedy = Remedy("protocol.name", "Compare another protocol.name.".into());
        bottleneck(Resource::Pipeline, self.everyone(), reason, remedy)
    }
}

fn transport_remedy() -> Remedy {
    let advice =
        "Loss or the real network holds the transport back. Compare another transport.name.";
    Remedy("transport.name", advice.into())
}

fn held(used: &Use, cause: &str) -> f64 {
    used.held_percent.get(cause).copied().unwrap_or(0.0)
}

/// The use of the one thread that runs the protocol, in percent.
fn protocol_thread(used: &Use) -> Option<f64> {
    Some((100.0 * used.cores_by_activity.get("protocol")?).min(100.0))
}

fn is_one_thread_fuller(used: &Use) -> bool {
    used.shares_cores || protocol_thread(used) > used.percent.cpu
}

/// `, mostly with signatures`, if any one thing took most of the CPU time.
fn main_activity(used: &Use) -> String {
    let cores_for = |activities: &[&str]| {
        let cores = activities
            .iter()
            .filter_map(|it| used.cores_by_activity.get(*it));
        cores.sum::<f64>()
    };
    let kinds: [(&str, &[&str]); 6] = [
        ("signatures", &SIGNATURE_ACTIVITIES),
        ("sockets and hashing", &["network"]),
        ("the store", &["store"]),
        ("erasure codes", &["coding"]),
        ("execution", &["execution"]),
        ("the protocol's steps", &["protocol"]),
    ];
    let half = used.cores.unwrap_or(f64::INFINITY) / 2.0;
    let main = kinds.iter().find(|(_, names)| cores_for(names) > half);
    main.map_or(String::new(), |(kind, _)| format!(", mostly with {kind}"))
}
