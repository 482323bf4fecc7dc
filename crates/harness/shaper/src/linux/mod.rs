//! Looks after one pod's network.

mod devices;
mod netlink;
mod queues;
mod redirect;

use std::{
    fs::{self, File},
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use nix::{
    errno::Errno,
    sched::{CloneFlags, setns},
};

use crate::{Needs, READY, UPLOAD_DEVICE};

/// Prepares the network of the pod at `address`, and keeps its queue limits raised until the pod is
/// removed. The calling thread moves into that pod's namespace, which it finds in the folder
/// `namespaces`.
pub fn shape_pod(namespaces: &Path, address: IpAddr, needs: Needs) -> anyhow::Result<()> {
    let (namespace, device) = enter(namespaces, address)?;
    let changes = queues::Changes::subscribe()?;
    // After a restart of the shaper, its earlier work is still there.
    if devices::loopback_alias()?.as_deref() != Some(READY) {
        let prepared = prepare(device, needs);
        let report = match &prepared {
            Ok(()) => READY.to_owned(),
            Err(error) => format!("{error:#}"),
        };
        devices::set_loopback_alias(&report)?;
        prepared?;
    }
    while namespace.exists() {
        // Chaos Mesh builds all queues anew for every change to the pod, such as a partition.
        queues::raise_limits(needs.queue_packets)?;
        changes.wait();
    }
    Ok(())
}

/// Enters the namespace that has `address`. Returns its file, and the index of the device with that
/// address.
fn enter(namespaces: &Path, address: IpAddr) -> anyhow::Result<(PathBuf, u32)> {
    for entry in
        fs::read_dir(namespaces).with_context(|| format!("reading {}", namespaces.display()))?
    {
        let path = entry?.path();
        // Other pods come and go meanwhile.
        let Ok(file) = File::open(&path) else {
            continue;
        };
        match setns(file, CloneFlags::CLONE_NEWNET) {
            Err(Errno::EINVAL) => continue,
            entered => entered.context("entering a pod's network")?,
        }
        if let Some(device) = devices::with_address(address)? {
            return Ok((path, device));
        }
    }
    bail!("no network namespace has {address}; set the chart's shaper.networkNamespaces")
}

fn prepare(device: u32, needs: Needs) -> anyhow::Result<()> {
    if needs.single_packets {
        devices::send_single_packets(device).context("switching off TCP's bursts")?;
    }
    if needs.upload_device {
        let upload = devices::add_ifb(UPLOAD_DEVICE)
            .context("a cap beside delay or loss needs the module ifb")?;
        redirect::all_packets(&devices::name(device)?, upload)
            .context("a cap beside delay or loss needs Linux 5.16, and the modules nf_tables and nft_fwd_netdev")?;
    }
    Ok(())
}
