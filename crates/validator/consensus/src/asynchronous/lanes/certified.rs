//! Certificate-based broadcast. Validators sign a slot for its author, who sends the certificate to all.
//! Whoever signs a slot keeps the certificate of the one before, so the last of a lane leads to all the others.

use quorumbench_crypto::{Certificate, Digest, Signature};

use super::{Content, Lanes};
use crate::{
    Effects, Kind, Statement,
    asynchronous::{
        Message,
        core::Core,
        messages::{Audience, Word},
        verifier::Letter,
    },
    message::encode,
};

/// Beyond this many of a peer's certificates that wait to be verified, and four for each lane, further ones are dropped.
const MAX_HELD: usize = 256;

fn on(author: usize, slot: u64, value: Digest) -> Statement {
    Statement {
        kind: Kind::Slot,
        round: slot,
        value,
        detail: author as u64,
    }
}

pub(crate) fn statement(author: usize, slot: u64, content: &Content) -> Statement {
    on(author, slot, Digest::of(&encode(content)))
}

pub(super) fn vote(author: usize, slot: u64, digest: Digest) -> Word {
    Word::Sign(on(author, slot, digest))
}

impl Lanes {
    pub fn on_vote(
        &mut self,
        from: usize,
        signed: Statement,
        signature: Signature,
        core: &mut Core,
        fx: &mut Effects,
    ) {
        let own = self
            .own
            .as_mut()
            .filter(|own| signed == statement(self.me, own.slot, &own.content));
        if self.mode.has_certificates() && own.is_some_and(|own| own.voters.insert(from)) {
            core.collector.count(from, signed, signature, fx);
        }
    }

    pub fn on_formed(
        &mut self,
        signed: Statement,
        certificate: Certificate,
        core: &mut Core,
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
                core,
            );
            core.tell(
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

    pub fn on_certified(&mut self, letter: &Letter, core: &mut Core, fx: &mut Effects) {
        let Message::Certified {
            author,
            slot,
            content,
            certificate,
        } = &*letter.1
        else {
            return;
        };
        let is_welcome = self.mode.has_certificates()
            && core.verifier.held[letter.0] < MAX_HELD + 4 * self.of.len();
        if is_welcome
            && self
                .slot(*author, *slot)
                .is_some_and(|slot| slot.kept.certificate.is_none())
            && *slot > self.of[*author].ordered
            && core.verifier.check(
                vec![(statement(*author, *slot, content), certificate.clone())],
                letter,
                fx,
            )
        {
            self.settle(
                *author,
                *slot,
                content.clone(),
                Some(certificate.clone()),
                core,
            );
        }
    }
}
