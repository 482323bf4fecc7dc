//! Mutual DTLS 1.3, by dimpl, with one record for each of an engine's packets.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use dimpl::{Config, DtlsCertificate, Output};

use super::{DATAGRAM_BYTES, PACKET_BYTES};
use crate::identity::Identity;

pub(super) struct Dtls {
    session: dimpl::Dtls,
    identity: Arc<Identity>,
    /// The member whose certificate the other end showed.
    holder: Option<usize>,
    is_connected: bool,
    pub deadline: Instant,
}

impl Dtls {
    pub fn new(identity: Arc<Identity>, is_dialler: bool, now: Instant) -> io::Result<Self> {
        let config = Config::builder()
            .with_crypto_provider(dimpl::crypto::rust_crypto::default_provider())
            .require_client_certificate(true)
            .use_server_cookie(false)
            .mtu(PACKET_BYTES + 50)
            .flight_start_rto(Duration::from_millis(250))
            .flight_retries(6);
        let own = DtlsCertificate {
            certificate: identity.certificate.clone(),
            private_key: identity.key.clone(),
        };
        let mut session =
            dimpl::Dtls::new_13(config.build().map_err(io::Error::other)?.into(), own, now);
        session.set_active(is_dialler);
        Ok(Self {
            session,
            identity,
            holder: None,
            is_connected: false,
            deadline: now,
        })
    }

    /// The member at the other end, once the handshake is over.
    pub fn peer(&self) -> Option<usize> {
        self.holder.filter(|_| self.is_connected)
    }

    pub fn on_record(&mut self, record: &[u8]) -> io::Result<()> {
        self.session.handle_packet(record).map_err(io::Error::other)
    }

    pub fn seal(&mut self, packet: &[u8]) -> io::Result<()> {
        self.session
            .send_application_data(packet)
            .map(drop)
            .map_err(io::Error::other)
    }

    /// Passes on the records to send and the packets received. Call it after [`Self::on_record`],
    /// after [`Self::seal`], and at the deadline.
    pub fn drain(
        &mut self,
        now: Instant,
        mut send: impl FnMut(&[u8]),
        mut deliver: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        if now >= self.deadline {
            self.session.handle_timeout(now).map_err(io::Error::other)?;
        }
        let mut buffer = [0; 2 * DATAGRAM_BYTES];
        loop {
            match self.session.poll_output(&mut buffer) {
                Output::Packet(record) => send(record),
                Output::ApplicationData(packet) if self.peer().is_some() => deliver(packet),
                Output::PeerCert(shown) => {
                    self.holder = Some(self.identity.holder(Some(&shown.into()))?)
                }
                Output::Connected => self.is_connected = true,
                Output::CloseNotify | Output::BufferTooSmall { .. } => {
                    return Err(io::ErrorKind::ConnectionReset.into());
                }
                Output::Timeout(deadline) => {
                    self.deadline = deadline;
                    return Ok(());
                }
                _ => {}
            }
        }
    }
}
