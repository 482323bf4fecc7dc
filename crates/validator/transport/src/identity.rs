//! A validator's certificate, and the committee's keys. There is no authority: a certificate is
//! good if it has a member's key, and the handshake shows that the other end holds it.

use std::{io, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig,
    SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{CryptoProvider, verify_tls13_signature},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime},
    server::{
        ParsedCertificate,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
};

use crate::{Settings, carrier::refused};

/// The name in every validator's certificate. Keys, and not names, tell validators apart.
pub(crate) const NAME: &str = "validator";

pub(crate) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    members: Arc<Members>,
}

#[derive(Debug)]
struct Members {
    keys: Vec<Vec<u8>>,
    provider: Arc<CryptoProvider>,
}

impl Identity {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        let pair = rcgen::KeyPair::try_from(&settings.tls_key[..])
            .map_err(|_| refused("tlsKey: not a PKCS #8 key"))?;
        let signed = rcgen::CertificateParams::new([NAME.into()])
            .and_then(|params| params.self_signed(&pair));
        let keys = settings
            .peers
            .iter()
            .map(|peer| peer.tls_public_key.clone())
            .collect();
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, as the DTLS beside it does"
        )]
        let members = Arc::new(Members {
            keys,
            provider: rustls::crypto::ring::default_provider().into(),
        });
        Ok(Self {
            certificate: signed.map_err(io::Error::other)?.der().to_vec(),
            key: settings.tls_key.clone(),
            members,
        })
    }

    /// The member whose key `certificate` has.
    pub fn holder(&self, certificate: Option<&CertificateDer>) -> io::Result<usize> {
        certificate
            .and_then(|it| self.members.holder(it).ok())
            .ok_or(refused("a stranger's certificate"))
    }

    /// TLS 1.3, without resumption, so that every connection shows its certificate.
    pub fn configs(&self) -> Result<(ClientConfig, ServerConfig), Error> {
        let provider = &self.members.provider;
        let versions = &[&rustls::version::TLS13];
        let chain = vec![self.certificate.clone().into()];
        let key = || PrivatePkcs8KeyDer::from(self.key.clone()).into();
        let client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(versions)?;
        let client = client
            .dangerous()
            .with_custom_certificate_verifier(self.members.clone());
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(versions)?;
        let mut server = server
            .with_client_cert_verifier(self.members.clone())
            .with_single_cert(chain.clone(), key())?;
        server.send_tls13_tickets = 0;
        Ok((client.with_client_auth_cert(chain, key())?, server))
    }
}

impl Members {
    fn holder(&self, certificate: &CertificateDer) -> Result<usize, Error> {
        let shown = ParsedCertificate::try_from(certificate)?.subject_public_key_info();
        self.keys
            .iter()
            .position(|key| key[..] == shown[..])
            .ok_or(CertificateError::UnknownIssuer.into())
    }
}

/// The three methods that rustls asks of both kinds of verifier.
macro_rules! handshake_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            shown: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(
                message,
                shown,
                signature,
                &self.provider.signature_verification_algorithms,
            )
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ECDSA_NISTP256_SHA256]
        }
    };
}

impl ServerCertVerifier for Members {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.holder(shown).map(|_| ServerCertVerified::assertion())
    }

    handshake_signatures!();
}

impl ClientCertVerifier for Members {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.holder(shown).map(|_| ClientCertVerified::assertion())
    }

    handshake_signatures!();
}
