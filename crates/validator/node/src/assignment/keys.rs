//! Turns an assignment's keys into signature schemes and peers.

use std::sync::Arc;

use quorumbench_contract::{Assignment, Hex};
use quorumbench_crypto::{Committee, PublicKey, Scheme, schemes};
use quorumbench_spec::Spec;
use quorumbench_transport::Peer;

#[derive(Clone)]
pub(crate) struct Schemes {
    pub certificates: Arc<dyn Scheme>,
    /// The same as `certificates` if the protocol has no coin.
    pub coin: Arc<dyn Scheme>,
}

pub(super) fn peers(assignment: &Assignment, spec: &Spec) -> Result<Vec<Peer>, String> {
    let members = &assignment.members;
    let has_tls_keys = assignment.tls_key.is_some()
        && members.iter().all(|member| member.tls_public_key.is_some());
    if spec.transport.is_secure() && !has_tls_keys {
        return Err("tlsKey: a secure transport needs it, and every member's tlsPublicKey".into());
    }
    let mut peers = Vec::new();
    for (member, link_key) in members.iter().zip(&assignment.link_keys) {
        let Ok(link_key) = <[u8; 32]>::try_from(link_key.0.as_slice()) else {
            return Err("linkKeys: each must be 32 bytes".into());
        };
        let tls_public_key = member.tls_public_key.clone().map(|key| key.0);
        peers.push(Peer {
            address: member.address,
            link_key,
            tls_public_key: tls_public_key.unwrap_or_default(),
        });
    }
    Ok(peers)
}

pub(super) fn load_schemes(assignment: &Assignment, spec: &Spec) -> Result<Schemes, String> {
    let committee = Committee::new(&spec.topology().stakes());
    let public: Vec<_> = assignment
        .members
        .iter()
        .map(|member| public_key(&member.public_key, &member.proof_of_possession))
        .collect();
    let keys = schemes::Keys {
        committee: &committee,
        public: &public,
        index: assignment.index,
        secret: &assignment.secret_key.0,
    };
    let certificates = schemes::load(&spec.signatures, &keys).map_err(|error| error.to_string())?;
    if !spec.protocol.name.traits().has_coin {
        let coin = certificates.clone();
        return Ok(Schemes { certificates, coin });
    }

    let Some(secret) = &assignment.coin_key else {
        return Err(
            "coinKey: a protocol with a coin needs it, and every member's coinPublicKey".into(),
        );
    };
    let public: Vec<_> = assignment
        .members
        .iter()
        .filter_map(|member| member.coin_public_key.as_ref())
        .map(|[key, proof]| public_key(key, proof))
        .collect();
    let keys = schemes::Keys {
        public: &public,
        secret: &secret.0,
        ..keys
    };
    let coin = schemes::coin::load(&keys).map_err(|reason| format!("coinKey: {reason}"))?;
    Ok(Schemes { certificates, coin })
}

fn public_key(key: &Hex, proof_of_possession: &Hex) -> PublicKey {
    PublicKey {
        key: key.0.clone(),
        proof_of_possession: proof_of_possession.0.clone(),
    }
}
