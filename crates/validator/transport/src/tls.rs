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
    pub fn if_any(inner: C, identity: Option<Arc<Identity>>) -> io::Result<Self> {
        let secure = identity.map(|identity| {
            let (client, server) = identity.configs().map_err(io::Error::other)?;
            io::Result::Ok(Secure {
                identity,
                connector: Arc::new(client).into(),
                acceptor: Arc::new(server).into(),
            })
        });
        Ok(Self {
            inner,
            secure: secure.transpose()?,
        })
    }
}

impl Secure {
    fn certify(&self, stream: TlsStream<Stream>, meter: Meter) -> io::Result<Connection> {
        let certified = Some(
            self.identity.holder(
                stream
                    .get_ref()
                    .1
                    .peer_certificates()
                    .and_then(<[_]>::first),
            )?,
        );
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
        secure.certify(
            secure.acceptor.accept(plain.stream).await?.into(),
            plain.meter,
        )
    }
}
