//! The limits on simulated machines and their costs.

use super::{
    problem::suggest,
    rules::{MAX_BANDWIDTH, MAX_CORES, MIN_BANDWIDTH, MIN_CORES, Review},
};
use crate::{
    CostSource, Disk, Spec,
    quantity::{DiskSpeed, Span},
    topology::machines,
};

const MIN_DISK_SPEED: DiskSpeed = DiskSpeed(1_000);
const MAX_DISK_SPEED: DiskSpeed = DiskSpeed(100_000_000_000);
const MAX_SYNC: Span = Span::secs(10);

pub(super) fn check(spec: &Spec, review: &mut Review) {
    let simulation = &spec.simulation;
    if let Some((field, message)) = machine_problem(simulation.machine.as_deref(), simulation.disk)
    {
        review.refuse(&format!("simulation.{field}"), message);
    }
    if let Some(download) = simulation.download {
        review.within(
            "simulation.download",
            download,
            MIN_BANDWIDTH,
            MAX_BANDWIDTH,
        );
    }
    if let Some(cores) = simulation.shared_cores {
        review.within("simulation.sharedCores", cores, MIN_CORES, MAX_CORES);
        if spec.topology().most_cores().is_some() {
            review.refuse(
                "simulation.sharedCores",
                "`resources.cpu`, a `machine` or a member's `cpu` gives validators their own; remove one of the two",
            );
        }
    }
    if let CostSource::File(path) = CostSource::of(spec)
        && (!path.ends_with(".json") || path.len() > 512)
    {
        let advice = suggest(path, &CostSource::PROFILES);
        review.refuse(
            "simulation.costs",
            format!("neither a profile nor a `.json` file of up to 512 characters; {advice}"),
        );
    }
}

/// The first field that is wrong, of those that a member and `simulation` both have.
pub(super) fn machine_problem(name: Option<&str>, disk: Disk) -> Option<(&'static str, String)> {
    let speeds = MIN_DISK_SPEED..=MAX_DISK_SPEED;
    if let Some(name) = name.filter(|name| machines::named(name).is_none()) {
        let known: Vec<_> = machines::ALL.iter().map(|machine| machine.name).collect();
        let message = format!("unknown machine `{name:.40}`; {}", suggest(name, &known));
        Some(("machine", message))
    } else if disk.speed.is_some_and(|speed| !speeds.contains(&speed)) {
        let message = format!("use a speed of {MIN_DISK_SPEED} to {MAX_DISK_SPEED}");
        Some(("disk.speed", message))
    } else if disk.sync.is_some_and(|sync| sync > MAX_SYNC) {
        Some(("disk.sync", format!("use a time of up to {MAX_SYNC}")))
    } else {
        None
    }
}
