//! Describes the machine that this process runs on.

use std::{fs, process::Command};

use quorumbench_experiment::results::{Environment, SocketBuffers};
use socket2::{Domain, Socket, Type};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// This binary, and no machine.
pub fn build(commit: Option<&str>) -> Environment {
    Environment {
        version: env!("CARGO_PKG_VERSION").into(),
        commit: commit.map(String::from),
        ..Environment::default()
    }
}

pub fn describe(commit: Option<&str>) -> Environment {
    let kernel = nix::sys::utsname::uname().ok();
    let memory = proc_field("meminfo", "MemTotal").and_then(|kib| kib.trim_end_matches(" kB").parse::<u64>().ok());
    Environment {
        cpu: cpu_model(),
        cores: cores(),
        memory_bytes: memory.map(|kib| kib << 10).or_else(|| sysctl("hw.memsize")?.parse().ok()),
        kernel: kernel.map(|name| format!("{} {}", name.sysname().display(), name.release().display())),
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

fn cpu_model() -> Option<String> {
    proc_field("cpuinfo", "model name").or_else(|| sysctl("machdep.cpu.brand_string"))
}

/// The busy and the total ticks of all cores. Time that a hypervisor stole counts as busy.
pub(crate) fn machine_time() -> Option<(u64, u64)> {
    let stat = fs::read_to_string("/proc/stat").ok()?;
    let ticks: Vec<u64> =
        stat.lines().next()?.split_whitespace().filter_map(|word| word.parse().ok()).take(8).collect();
    let (total, idle) = (ticks.iter().sum::<u64>(), ticks.get(3)? + ticks.get(4)?);
    Some((total - idle, total))
}

fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{file}")).ok()?;
    let (_, value) = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().into())
}

fn sysctl(name: &str) -> Option<String> {
    let output = cfg!(target_os = "macos").then(|| Command::new("sysctl").args(["-n", name]).output())?.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
