//! Mutual TLS 1.3 over a reliable carrier.

use std::{io, sync::Arc};

use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

use crate::{
    carrier::{Carrier, Connection, Meter, Stream},
    identity::{Identity, NAME},
};

pub(crate) struct Tls<C> {
    inner: C,
    /// Without it, connections stay plain.
    secure: Option<Secure>,
}

struct Secure {
    identity: Arc<Identity>,
    connector: TlsConnector,
    acceptor: TlsAcceptor,
}

impl<C> Tls<C> {
    /// Secures the connections of `inner` if there is an identity.
    pub fn optional(inner: C, identity: Option<Arc<Identity>>) -> io::Result<Self> {
        let secure = identity.map(Secure::new).transpose()?;
        Ok(Self { inner, secure })
    }
}

impl Secure {
    fn new(identity: Arc<Identity>) -> io::Result<Self> {
        let (client, server) = identity.configs().map_err(io::Error::other)?;
        Ok(Self {
            identity,
            connector: Arc::new(client).into(),
            acceptor: Arc::new(server).into(),
        })
    }

    fn certify(&self, stream: TlsStream<Stream>, meter: Meter) -> io::Result<Connection> {
        let (_, session) = stream.get_ref();
        let certificate = session.peer_certificates().and_then(|chain| chain.first());
        let certified = Some(self.identity.holder(certificate)?);
        Ok(Connection {
            stream: Box::new(stream),
            certified,
            meter,
        })
    }
}

impl<C: Carrier> Carrier for Tls<C> {
    type Incoming = C::Incoming;

    async fn dial(&self, to: usize) -> io::Result<Connection> {
        let plain = self.inner.dial(to).await?;
        let Some(secure) = &self.secure else {
            return Ok(plain);
        };
        let stream = secure
            .connector
            .connect(NAME.try_into().map_err(io::Error::other)?, plain.stream)
            .await?;
        secure.certify(stream.into(), plain.meter)
    }

    async fn accept(&self) -> io::Result<C::Incoming> {
        self.inner.accept().await
    }

    async fn establish(&self, incoming: C::Incoming) -> io::Result<Connection> {
        let plain = self.inner.establish(incoming).await?;
        let Some(secure) = &self.secure else {
            return Ok(plain);
        };
        let stream = secure.acceptor.accept(plain.stream).await?;
        secure.certify(stream.into(), plain.meter)
    }
}
