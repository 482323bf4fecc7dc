//! QUIC, by quinn, with CUBIC. Each link is a connection with one stream.

use std::{io, net::UdpSocket, sync::Arc, time::Duration};

use quinn::{
    ClientConfig, ConnectionIdGenerator, Endpoint, EndpointConfig, Incoming, RecvStream,
    SendStream, ServerConfig, TokioRuntime, TransportConfig,
    crypto::rustls::{QuicClientConfig, QuicServerConfig},
};
use quinn_proto::HashedConnectionIdGenerator;
use rustls::pki_types::CertificateDer;

use crate::{
    Settings,
    carrier::{Carrier, Connection, Reading},
    identity::{Identity, NAME},
};

/// The flow-control window. It allows a few hundred Mbit/s over the longest round trips between
/// regions.
const WINDOW_BYTES: u32 = 8 << 20;
const KEEP_ALIVE: Duration = Duration::from_millis(250);

pub(crate) struct Quic {
    endpoint: Endpoint,
    settings: Arc<Settings>,
    identity: Arc<Identity>,
}

impl Quic {
    pub fn new(
        socket: UdpSocket,
        settings: Arc<Settings>,
        identity: Arc<Identity>,
    ) -> io::Result<Self> {
        let mut limits = TransportConfig::default();
        limits
            .max_concurrent_bidi_streams(1u8.into())
            .max_concurrent_uni_streams(0u8.into());
        limits
            .stream_receive_window(WINDOW_BYTES.into())
            .send_window(WINDOW_BYTES.into())
            .datagram_receive_buffer_size(None);
        limits
            .keep_alive_interval(Some(KEEP_ALIVE))
            .initial_rtt(Duration::from_millis(100));
        let limits = Arc::new(limits);
        let (client, server) = identity.configs().map_err(io::Error::other)?;
        let mut client = ClientConfig::new(Arc::new(
            QuicClientConfig::try_from(client).map_err(io::Error::other)?,
        ));
        let mut server = ServerConfig::with_crypto(Arc::new(
            QuicServerConfig::try_from(server).map_err(io::Error::other)?,
        ));
        client.transport_config(limits.clone());
        server
            .transport_config(limits)
            .max_incoming(4 * settings.peers.len() + 64);

        // With the same keys after a restart, a validator can tell its peers at once that their
        // connections are gone.
        let reset_key = blake3::derive_key("stateless resets", &identity.key);
        let reset_key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &reset_key);
        let id_key = blake3::derive_key("connection ids", &identity.key);
        let id_key = u64::from_be_bytes(std::array::from_fn(|at| id_key[at]));
        let mut config = EndpointConfig::new(Arc::new(reset_key));
        config.cid_generator(move || {
            Box::new(HashedConnectionIdGenerator::from_key(id_key))
                as Box<dyn ConnectionIdGenerator>
        });
        let mut endpoint = Endpoint::new(config, Some(server), socket, Arc::new(TokioRuntime))?;
        endpoint.set_default_client_config(client);
        Ok(Self {
            endpoint,
            settings,
            identity,
        })
    }

    fn certify(
        &self,
        connection: quinn::Connection,
        (writer, reader): (SendStream, RecvStream),
    ) -> io::Result<Connection> {
        let chain = connection
            .peer_identity()
            .and_then(|shown| shown.downcast::<Vec<CertificateDer>>().ok());
        let peer = self
            .identity
            .holder(chain.as_ref().and_then(|chain| chain.first()))?;
        Ok(Connection {
            certified: Some(peer),
            stream: Box::new(tokio::io::join(reader, writer)),
            meter: Box::new(move || {
                Reading::of_retransmissions(connection.stats().path.lost_packets)
            }),
        })
    }
}

impl Carrier for Quic {
    type Incoming = Incoming;

    async fn dial(&self, to: usize) -> io::Result<Connection> {
        let connection = self
            .endpoint
            .connect(self.settings.peers[to].address, NAME)
            .map_err(io::Error::other)?
            .await?;
        // The listener speaks first, so it opens the stream.
        let stream = connection.accept_bi().await?;
        self.certify(connection, stream)
    }

    async fn accept(&self) -> io::Result<Incoming> {
        self.endpoint
            .accept()
            .await
            .ok_or(io::ErrorKind::NotConnected.into())
    }

    async fn establish(&self, incoming: Incoming) -> io::Result<Connection> {
        let connection = incoming.await?;
        let stream = connection.open_bi().await?;
        self.certify(connection, stream)
    }
}

impl Drop for Quic {
    fn drop(&mut self) {
        self.endpoint.close(0u8.into(), &[]);
    }
}
