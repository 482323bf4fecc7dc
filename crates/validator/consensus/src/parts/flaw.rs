//! Lets the safety suite break a rule on purpose, to show that it would notice. Other builds have
//! no flaws.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    /// A proposal after a timeout may extend any certified block.
    NoHighQcCheck,
    /// A vote pays no heed to the locked block.
    NoLock,
    /// Simplex votes to finalize a view that it has voted to nullify.
    FinalizesAfterNullify,
    /// Bullshark commits an anchor on one vote.
    CommitsOnOneVote,
    /// Mysticeti's indirect rule commits any block that the anchor leads to, even without a
    /// certificate.
    IndirectCommitWithoutCertificate,
    /// Mysticeti's indirect rule skips a slot without looking for a certificate.
    IndirectSkipDespiteCertificate,
}

#[cfg(test)]
thread_local! {
    pub(crate) static PLANTED: std::cell::Cell<Option<Flaw>> = const { std::cell::Cell::new(None) };
}

impl Flaw {
    #[cfg(test)]
    pub fn is_planted(self) -> bool {
        PLANTED.get() == Some(self)
    }

    #[cfg(not(test))]
    pub fn is_planted(self) -> bool {
        false
    }
}
