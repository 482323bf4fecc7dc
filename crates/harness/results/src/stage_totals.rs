//! The time that some transactions spent in each stage, added up over all of them.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{SignatureTime, Stages};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StageTotals {
    /// The transactions whose notice had stages.
    pub timed: u64,
    pub stages_ms: Stages,
    /// Those of them whose notice also had the time for signatures.
    pub with_signatures: u64,
    pub signatures_ms: SignatureTime,
}

impl StageTotals {
    /// `None` unless the totals cover exactly that many transactions.
    pub fn mean_stages(&self, transactions: u64) -> Option<Stages> {
        let count = transactions as f64;
        (self.timed == transactions && transactions > 0).then(|| Stages {
            admission: self.stages_ms.admission / count,
            batching: self.stages_ms.batching / count,
            inclusion: self.stages_ms.inclusion / count,
            agreement: self.stages_ms.agreement / count,
            execution: self.stages_ms.execution / count,
        })
    }

    /// `None` unless the totals cover exactly that many transactions.
    pub fn mean_signatures(&self, transactions: u64) -> Option<SignatureTime> {
        let count = transactions as f64;
        (self.with_signatures == transactions && transactions > 0).then(|| SignatureTime {
            signing: self.signatures_ms.signing / count,
            verifying: self.signatures_ms.verifying / count,
        })
    }
}

impl AddAssign for StageTotals {
    fn add_assign(&mut self, other: Self) {
        self.timed += other.timed;
        self.stages_ms.admission += other.stages_ms.admission;
        self.stages_ms.batching += other.stages_ms.batching;
        self.stages_ms.inclusion += other.stages_ms.inclusion;
        self.stages_ms.agreement += other.stages_ms.agreement;
        self.stages_ms.execution += other.stages_ms.execution;
        self.with_signatures += other.with_signatures;
        self.signatures_ms.signing += other.signatures_ms.signing;
        self.signatures_ms.verifying += other.signatures_ms.verifying;
    }
}
