//! The cloud machines that the simulator knows by name. The figures are what their providers
//! promise for a long run, and none was measured.

use crate::quantity::{Bandwidth, Cores, DiskSpeed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    pub name: &'static str,
    /// One for each vCPU.
    pub cores: Cores,
    /// In each direction.
    pub bandwidth: Bandwidth,
    pub disk_speed: Option<DiskSpeed>,
}

const fn machine(name: &'static str, vcpus: u64, mbit: u64, disk_mb: Option<u64>) -> Machine {
    Machine {
        name,
        cores: Cores(1_000 * vcpus),
        bandwidth: Bandwidth(1_000_000 * mbit),
        disk_speed: match disk_mb {
            Some(megabytes) => Some(DiskSpeed(1_000_000 * megabytes)),
            None => None,
        },
    }
}

pub const ALL: &[Machine] = &[
    // The baselines of the network and of EBS, from EC2's DescribeInstanceTypes by way of moto 5.2.7.
    machine("t3.medium", 2, 256, Some(43)),
    machine("t3.large", 2, 512, Some(87)),
    machine("t4g.medium", 2, 256, Some(43)),
    machine("c6a.xlarge", 4, 1_562, Some(156)),
    machine("c6a.2xlarge", 8, 3_125, Some(312)),
    machine("c6a.4xlarge", 16, 6_250, Some(625)),
    machine("c6i.large", 2, 781, Some(81)),
    machine("c6i.xlarge", 4, 1_562, Some(156)),
    machine("c6i.2xlarge", 8, 3_125, Some(312)),
    machine("c6i.4xlarge", 16, 6_250, Some(625)),
    machine("c7i.xlarge", 4, 1_562, Some(156)),
    machine("c7i.2xlarge", 8, 3_125, Some(312)),
    machine("c7g.xlarge", 4, 1_876, Some(156)),
    machine("c7g.2xlarge", 8, 3_750, Some(312)),
    machine("c8g.xlarge", 4, 1_875, Some(156)),
    machine("c8g.2xlarge", 8, 3_750, Some(312)),
    machine("m5d.8xlarge", 32, 10_000, Some(850)),
    machine("m6i.large", 2, 781, Some(81)),
    machine("m6i.xlarge", 4, 1_562, Some(156)),
    machine("m6i.2xlarge", 8, 3_125, Some(312)),
    machine("m7g.large", 2, 937, Some(79)),
    machine("m7g.xlarge", 4, 1_876, Some(156)),
    // Google's limit on egress, by way of Cyclenerd/google-cloud-compute-machine-types. The speed of
    // a disk there follows from its size.
    machine("t2d-standard-16", 16, 32_000, None),
];

pub fn named(name: &str) -> Option<&'static Machine> {
    ALL.iter().find(|machine| machine.name == name)
}
