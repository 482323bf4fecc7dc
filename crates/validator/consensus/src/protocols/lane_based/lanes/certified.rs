//! Certificate-based broadcast. Validators sign a slot for its author, who sends the certificate to
//! all. Whoever signs a slot keeps the certificate of the one before, so the last of a lane leads
//! to all the others.

use quorumbench_crypto::{Certificate, Digest, Signature};

use super::{Content, Lanes};
use crate::{
    core::{Effects, Kind, Statement, encode},
    protocols::lane_based::{
        Message,
        messages::{Audience, Outgoing},
        services::Services,
        verifier::Received,
    },
};

/// A peer may have this many certificates waiting to be verified, and four more for each lane.
/// Further ones are dropped.
const MAX_HELD: usize = 256;

fn slot_statement(author: usize, slot: u64, value: Digest) -> Statement {
    Statement {
        kind: Kind::Slot,
        round: slot,
        value,
        detail: author as u64,
    }
}

/// What a validator signs to endorse `content` in a slot.
pub(crate) fn statement(author: usize, slot: u64, content: &Content) -> Statement {
    slot_statement(author, slot, Digest::of(&encode(content)))
}

pub(super) fn vote(author: usize, slot: u64, digest: Digest) -> Outgoing {
    Outgoing::Sign(slot_statement(author, slot, digest))
}

impl Lanes {
    pub fn on_vote(
        &mut self,
        from: usize,
        signed: Statement,
        signature: Signature,
        services: &mut Services,
        fx: &mut Effects,
    ) {
        let own = self
            .own
            .as_mut()
            .filter(|own| signed == statement(self.me, own.slot, &own.content));
        if self.mode.has_certificates() && own.is_some_and(|own| own.voters.insert(from)) {
            services.collector.count(from, signed, signature, fx);
        }
    }

    pub fn on_formed(
        &mut self,
        signed: Statement,
        certificate: Certificate,
        services: &mut Services,
        fx: &mut Effects,
    ) {
        if let Some(own) = self.own.as_ref().filter(|own| own.slot == signed.round) {
            let author = self.me;
            let slot = own.slot;
            let content = own.content.clone();
            self.settle(
                author,
                slot,
                content.clone(),
                Some(certificate.clone()),
                services,
            );
            services.send_now(
                Audience::All,
                Message::Certified {
                    author,
                    slot,
                    content,
                    certificate,
                },
                fx,
            );
        }
    }

    pub fn on_certified(&mut self, received: &Received, services: &mut Services, fx: &mut Effects) {
        let Message::Certified {
            author,
            slot,
            content,
            certificate,
        } = &*received.message
        else {
            return;
        };
        let has_room = self.mode.has_certificates()
            && services.verifier.held[received.from] < MAX_HELD + 4 * self.by_author.len();
        if has_room
            && self
                .slot(*author, *slot)
                .is_some_and(|slot| slot.record.certificate.is_none())
            && *slot > self.by_author[*author].ordered
            && services.verifier.check(
                vec![(statement(*author, *slot, content), certificate.clone())],
                received,
                fx,
            )
        {
            self.settle(
                *author,
                *slot,
                content.clone(),
                Some(certificate.clone()),
                services,
            );
        }
    }
}
