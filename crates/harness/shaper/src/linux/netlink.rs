//! Requests to the kernel, about the calling thread's network namespace.

use std::io;

use netlink_packet_core::{
    NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST, NetlinkDeserializable, NetlinkHeader, NetlinkMessage,
    NetlinkPayload, NetlinkSerializable,
};
use netlink_packet_route::RouteNetlinkMessage;
use netlink_sys::{Socket, protocols::NETLINK_ROUTE};

pub fn dump(request: RouteNetlinkMessage) -> io::Result<Vec<RouteNetlinkMessage>> {
    exchange(NETLINK_ROUTE, vec![(request, NLM_F_DUMP)])
}

pub fn change(request: RouteNetlinkMessage, flags: u16) -> io::Result<()> {
    exchange(NETLINK_ROUTE, vec![(request, flags | NLM_F_ACK)]).map(drop)
}

/// Sends the requests with their flags in one datagram. Reads up to the first error,
/// acknowledgement or end of a dump.
pub fn exchange<M>(protocol: isize, requests: Vec<(M, u16)>) -> io::Result<Vec<M>>
where
    M: NetlinkSerializable + NetlinkDeserializable,
{
    let socket = Socket::new(protocol)?;
    let datagram: Vec<u8> = requests
        .into_iter()
        .flat_map(|(request, flags)| encode(request, flags))
        .collect();
    socket.send(&datagram, 0)?;
    let mut answers = Vec::new();
    loop {
        let (datagram, _) = socket.recv_from_full()?;
        let mut rest = datagram.as_slice();
        while !rest.is_empty() {
            let answer = NetlinkMessage::<M>::deserialize(rest).map_err(io::Error::other)?;
            // Messages are aligned to four bytes.
            rest = rest
                .get(answer.header.length.next_multiple_of(4) as usize..)
                .unwrap_or_default();
            match answer.payload {
                NetlinkPayload::InnerMessage(answer) => answers.push(answer),
                NetlinkPayload::Error(error) if error.code.is_some() => return Err(error.to_io()),
                _ => return Ok(answers),
            }
        }
    }
}

fn encode(request: impl NetlinkSerializable, flags: u16) -> Vec<u8> {
    let mut message = NetlinkMessage::new(
        NetlinkHeader::default(),
        NetlinkPayload::InnerMessage(request),
    );
    message.header.flags = NLM_F_REQUEST | flags;
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);
    bytes
}
