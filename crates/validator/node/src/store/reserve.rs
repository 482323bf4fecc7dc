//! Claims the memory of a log on tmpfs before any load arrives.
//!
//! A page costs several times as much when it is first written as when it is written over. A run
//! would otherwise be slow until its stores are full, and its result would depend on its length.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    time::{Duration, Instant},
};

use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use procfs::{Current, Meminfo};
use quorumbench_spec::{Spec, limits::LENGTH_PREFIX_BYTES};

/// Well within the time that the runner allows for an assignment.
const TIME_LIMIT: Duration = Duration::from_secs(45);
const WRITE_BYTES: u64 = 256 << 10;
const CHECK_EVERY_BYTES: u64 = 16 << 20;

/// What a validator stores of the load until the window ends. A closed loop has no known rate.
pub(crate) fn expected_bytes(spec: &Spec) -> u64 {
    let seconds = (spec.warmup.0 + spec.duration.0).as_secs_f64();
    let each = spec.load.mean_bytes() + LENGTH_PREFIX_BYTES as f64;
    spec.mean_rate()
        .map_or(u64::MAX, |rate| (rate * seconds * each) as u64)
}

/// Makes files of zeros with these names and lengths, unless `directory` is on a disk, whose pages
/// leave the memory once they are written.
pub(super) fn reserve(directory: &Path, files: impl Iterator<Item = (u64, u64)>) -> io::Result<()> {
    if statfs(directory)?.filesystem_type() != TMPFS_MAGIC {
        return Ok(());
    }
    let began = Instant::now();
    let zeros = vec![0; WRITE_BYTES as usize];
    for (name, length) in files {
        let mut file = File::create(directory.join(name.to_string()))?;
        for offset in (0..length).step_by(zeros.len()) {
            let is_checked = offset.is_multiple_of(CHECK_EVERY_BYTES);
            if is_checked && (began.elapsed() > TIME_LIMIT || !has_room(directory)?) {
                tracing::warn!(
                    "the store got only part of its memory in advance, and is slower while it grows"
                );
                return Ok(());
            }
            file.write_all(&zeros[..WRITE_BYTES.min(length - offset) as usize])?;
        }
    }
    Ok(())
}

/// An overloaded committee stores far less than it is offered, so a quarter of the file system and
/// of the memory is left alone.
fn has_room(directory: &Path) -> io::Result<bool> {
    let space = statfs(directory)?;
    let memory = Meminfo::current().map_err(io::Error::other)?;
    let available = memory.mem_available.unwrap_or(memory.mem_free);
    Ok(space.blocks_available() >= space.blocks() / 4 && available >= memory.mem_total / 4)
}
