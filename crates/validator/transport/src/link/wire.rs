//! The bytes of a connection: the listener's nonce, the dialler's greeting, the listener's
//! acceptance, and then frames.

use std::{io, time::Duration};

use quorumbench_netmodel::Priority;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::PRIORITIES;
use crate::{
    Channel, Frame, Settings,
    carrier::{Carrier, Connection, Stream, refused},
    frame::{HEADER_BYTES, MAX_HEAD_BYTES, TRACE_BYTES},
    seal::{Nonce, Seal, Tag},
};

/// Covers a connection and a greeting over the longest round trip that a manifest allows.
pub(super) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPTED: u8 = 1;

// The flags in a header's first byte.
const PROBE: u8 = 1;
const HAS_BODY: u8 = 2;

async fn write_and_flush(stream: &mut Stream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

fn check_certificate(connection: &Connection, peer: usize) -> io::Result<()> {
    if connection.certified.is_none_or(|shown| shown == peer) {
        Ok(())
    } else {
        Err(refused("another's certificate"))
    }
}

/// The dialler's side of the handshake.
pub(super) async fn greet<C: Carrier>(
    connection: &mut Connection,
    settings: &Settings,
    to: usize,
    priority: Priority,
) -> io::Result<Seal> {
    check_certificate(connection, to)?;
    let stream = &mut connection.stream;
    let mut nonce = Nonce::default();
    stream.read_exact(&mut nonce).await?;
    let seal = Seal::new(
        &settings.peers[to].link_key,
        &nonce,
        settings.me,
        to,
        priority,
        !C::IS_LOSSY,
    );
    let me = (settings.me as u32).to_be_bytes();
    let greeting = [&me[..], &[priority as u8], seal.greeting().as_bytes()].concat();
    write_and_flush(stream, &greeting).await?;
    if stream.read_u8().await? == ACCEPTED {
        Ok(seal)
    } else {
        Err(refused("not a validator"))
    }
}

/// A dialler that has shown its link key.
pub(super) struct Admitted {
    pub from: usize,
    pub priority: Priority,
    pub seal: Seal,
}

/// The listener's side of the handshake.
pub(super) async fn admit<C: Carrier>(
    connection: &mut Connection,
    settings: &Settings,
) -> io::Result<Admitted> {
    let stream = &mut connection.stream;
    let mut nonce = Nonce::default();
    getrandom::fill(&mut nonce).map_err(|error| io::Error::other(error.to_string()))?;
    write_and_flush(stream, &nonce).await?;
    let from = stream.read_u32().await? as usize;
    let priority = *PRIORITIES
        .get(usize::from(stream.read_u8().await?))
        .ok_or(refused("unknown priority"))?;
    let peer = settings
        .peers
        .get(from)
        .filter(|_| from != settings.me)
        .ok_or(refused("unknown peer"))?;
    let mut greeting = [0; blake3::OUT_LEN];
    stream.read_exact(&mut greeting).await?;
    let seal = Seal::new(
        &peer.link_key,
        &nonce,
        from,
        settings.me,
        priority,
        !C::IS_LOSSY,
    );
    if seal.greeting() != greeting {
        return Err(refused("wrong link key"));
    }
    check_certificate(connection, from)?;
    write_and_flush(&mut connection.stream, &[ACCEPTED]).await?;
    Ok(Admitted {
        from,
        priority,
        seal,
    })
}

pub(super) struct Header {
    pub channel: Channel,
    pub head_bytes: usize,
    pub body_bytes: Option<usize>,
    pub trace: [u8; TRACE_BYTES],
    pub tag: Tag,
}

impl Header {
    pub fn encode(frame: &Frame, seal: &mut Seal) -> [u8; HEADER_BYTES] {
        let mut header = [0; HEADER_BYTES];
        if frame.channel == Channel::Probe {
            header[0] |= PROBE;
        }
        header[1..5].copy_from_slice(&(frame.head.len() as u32).to_be_bytes());
        if let Some(body) = &frame.body {
            header[0] |= HAS_BODY;
            header[5..9].copy_from_slice(&(body.bytes.len() as u32).to_be_bytes());
        }
        header[9..9 + TRACE_BYTES].copy_from_slice(&frame.trace);
        header[9 + TRACE_BYTES..].copy_from_slice(&seal.tag(frame));
        header
    }

    pub fn decode(header: [u8; HEADER_BYTES], max_body_bytes: usize) -> io::Result<Self> {
        let [flags, h0, h1, h2, h3, b0, b1, b2, b3, rest @ ..] = header;
        let [t0, t1, t2, t3, t4, t5, t6, t7, tag @ ..] = rest;
        let head_bytes = u32::from_be_bytes([h0, h1, h2, h3]) as usize;
        let body_bytes = u32::from_be_bytes([b0, b1, b2, b3]) as usize;
        if head_bytes > MAX_HEAD_BYTES || body_bytes > max_body_bytes {
            return Err(refused("a frame over the size limit"));
        }
        Ok(Self {
            channel: if flags & PROBE == 0 {
                Channel::Protocol
            } else {
                Channel::Probe
            },
            head_bytes,
            body_bytes: (flags & HAS_BODY != 0).then_some(body_bytes),
            trace: [t0, t1, t2, t3, t4, t5, t6, t7],
            tag,
        })
    }
}
