//! A pod's network devices.

use std::{io, net::IpAddr};

use netlink_packet_core::NLM_F_CREATE;
use netlink_packet_route::{
    RouteNetlinkMessage::{GetAddress, GetLink, NewAddress, NewLink, SetLink},
    address::{AddressAttribute, AddressMessage},
    link::{InfoKind, LinkAttribute, LinkFlags, LinkInfo, LinkMessage},
};
use nix::net::if_::{if_indextoname, if_nametoindex};

use super::netlink;

const LOOPBACK: u32 = 1;
const MAX_ALIAS_CHARACTERS: usize = 250;

/// The index of the device that has `address`.
pub fn with_address(address: IpAddr) -> io::Result<Option<u32>> {
    let wanted = AddressAttribute::Address(address);
    let mut addresses = netlink::dump(GetAddress(AddressMessage::default()))?.into_iter();
    Ok(addresses.find_map(|answer| match answer {
        NewAddress(found) if found.attributes.contains(&wanted) => Some(found.header.index),
        _ => None,
    }))
}

pub fn name(device: u32) -> io::Result<String> {
    Ok(if_indextoname(device)?.to_string_lossy().into())
}

pub fn loopback_alias() -> io::Result<Option<String>> {
    let links = netlink::dump(GetLink(LinkMessage::default()))?;
    let mut attributes = links.into_iter().flat_map(|answer| match answer {
        NewLink(link) if link.header.index == LOOPBACK => link.attributes,
        _ => Vec::new(),
    });
    Ok(attributes.find_map(|attribute| match attribute {
        LinkAttribute::IfAlias(alias) => Some(alias),
        _ => None,
    }))
}

pub fn set_loopback_alias(alias: &str) -> io::Result<()> {
    set(
        LOOPBACK,
        LinkAttribute::IfAlias(format!("{alias:.MAX_ALIAS_CHARACTERS$}")),
    )
}

/// Turns segmentation offload off, for connections that are opened afterwards.
pub fn send_single_packets(device: u32) -> io::Result<()> {
    set(device, LinkAttribute::GsoMaxSegs(1))
}

fn set(device: u32, attribute: LinkAttribute) -> io::Result<()> {
    let mut link = LinkMessage::default();
    link.header.index = device;
    link.attributes.push(attribute);
    netlink::change(SetLink(link), 0)
}

/// Adds an ifb device and returns its index. Such a device passes each packet through its own
/// queue, and then hands it back to the device that it came from.
pub fn add_ifb(name: &str) -> io::Result<u32> {
    let mut link = LinkMessage::default();
    link.header.flags = LinkFlags::Up;
    link.header.change_mask = LinkFlags::Up;
    link.attributes.push(LinkAttribute::IfName(name.into()));
    link.attributes
        .push(LinkAttribute::LinkInfo(vec![LinkInfo::Kind(InfoKind::Ifb)]));
    netlink::change(NewLink(link), NLM_F_CREATE)?;
    Ok(if_nametoindex(name)?)
}
