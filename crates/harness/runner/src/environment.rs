//! Describes the machine that this process runs on.

use std::fs;

use procfs::{CpuInfo, Current, CurrentSI, KernelStats, Meminfo, ProcResult, process::Process};
use quorumbench_machine::{Environment, SocketBuffers};
use quorumbench_results::observations::MachineTime;
use socket2::{Domain, Socket, Type};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Whether this process could not grow by a quarter, on this machine and in its container.
pub fn is_memory_short() -> ProcResult<bool> {
    let used = Process::myself()?.statm()?.resident * procfs::page_size();
    let machine = Meminfo::current()?;
    let left_on_machine = machine.mem_available.unwrap_or(machine.mem_free);
    let left_in_container = container_memory().unwrap_or(u64::MAX).saturating_sub(used);
    Ok(left_on_machine.min(left_in_container) < used / 4)
}

/// The limit in bytes, under either version of cgroups.
fn container_memory() -> Option<u64> {
    let read = |path| fs::read_to_string(path).ok()?.trim().parse().ok();
    read("/sys/fs/cgroup/memory.max")
        .or_else(|| read("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
}

/// Describes this binary only, and leaves the machine's fields empty.
pub fn build(commit: Option<&str>) -> Environment {
    Environment {
        version: env!("CARGO_PKG_VERSION").into(),
        commit: commit.map(String::from),
        ..Environment::default()
    }
}

pub fn describe(commit: Option<&str>) -> Environment {
    let kernel = nix::sys::utsname::uname().ok();
    Environment {
        cpu: CpuInfo::current()
            .ok()
            .and_then(|info| info.model_name(0).map(String::from)),
        cores: cores(),
        memory_bytes: Meminfo::current().ok().map(|info| info.mem_total),
        kernel: kernel
            .map(|name| format!("{} {}", name.sysname().display(), name.release().display())),
        crypto_backends: quorumbench_crypto::schemes::backends(),
        socket_buffers: socket_buffers(),
        ..build(commit)
    }
}

fn socket_buffers() -> Option<SocketBuffers> {
    let tcp_limit = |name: &str| {
        let limits = fs::read_to_string(format!("/proc/sys/net/ipv4/{name}")).ok()?;
        limits.split_whitespace().last()?.parse().ok()
    };
    // A pod may not be able to read `net.core`, but a socket that asks for too much gets the limit.
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None).ok()?;
    socket.set_send_buffer_size(1 << 29).ok()?;
    socket.set_recv_buffer_size(1 << 29).ok()?;
    Some(SocketBuffers {
        tcp_send_bytes: tcp_limit("tcp_wmem")?,
        tcp_receive_bytes: tcp_limit("tcp_rmem")?,
        // Linux reports twice the size, since it adds room for its own records.
        udp_send_bytes: socket.send_buffer_size().ok()? as u64 / 2,
        udp_receive_bytes: socket.recv_buffer_size().ok()? as u64 / 2,
    })
}

/// Time that a hypervisor stole counts as busy, since the validators could not have it either.
pub fn machine_time() -> Option<MachineTime> {
    let ticks = KernelStats::current().ok()?.total;
    let interrupts = ticks.irq.unwrap_or(0) + ticks.softirq.unwrap_or(0);
    let busy = ticks.user + ticks.nice + ticks.system + interrupts + ticks.steal.unwrap_or(0);
    Some(MachineTime {
        busy,
        total: busy + ticks.idle + ticks.iowait.unwrap_or(0),
    })
}
