//! Carries out the planned faults on time, and notes when each really began and ended.

use std::{cell::RefCell, collections::BTreeSet};

use futures::{future::try_join_all, lock::Mutex};
use quorumbench_contract::ActiveFaults;
use quorumbench_load::Mark;
use quorumbench_results::FaultReport;
use quorumbench_spec::{Episode, FaultKind};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{Backend, RunRecord, api::Api, phases::await_answers};

pub(super) struct Injector<'a, B> {
    pub backend: &'a B,
    pub record: &'a RunRecord,
    pub validators: Vec<Api>,
    pub generators: &'a [Api],
    pub start: Instant,
    pub in_force: &'a RefCell<BTreeSet<usize>>,
    /// The validators that may not answer.
    pub down: RefCell<BTreeSet<usize>>,
    /// Held while conditions are sent, so that older conditions never arrive last.
    pub sending_conditions: Mutex<()>,
}

impl<B: Backend> Injector<'_, B> {
    /// Returns after the last fault has begun or ended, with a report for each of the spec's
    /// episodes.
    pub async fn run(&self) -> anyhow::Result<Vec<FaultReport>> {
        let spec = &self.record.run.parameters;
        let episodes: Vec<_> = spec.episodes().into_iter().enumerate().collect();
        // The episodes of one fault run in turn, and different faults run side by side.
        let timelines = episodes
            .chunk_by(|(_, one), (_, other)| one.fault == other.fault)
            .map(async |timeline| {
                let mut reports = Vec::new();
                for (number, episode) in timeline {
                    let actual = self.carry_out(*number, *episode).await?;
                    reports.push(FaultReport::of(spec, actual));
                }
                anyhow::Ok(reports)
            });
        Ok(try_join_all(timelines).await?.concat())
    }

    /// Returns the episode with the times at which it really began and ended.
    async fn carry_out(
        &self,
        number: usize,
        Episode { fault, start, end }: Episode,
    ) -> anyhow::Result<Episode> {
        let spec = &self.record.run.parameters;
        let is_crash = spec.faults[fault].kind == FaultKind::Crash;
        let crashed = if is_crash {
            spec.faults[fault].victims(spec.topology())
        } else {
            Vec::new()
        };
        sleep_until(self.start + start).await;
        self.down.borrow_mut().extend(&crashed);
        self.begin(fault).await?;
        let mut done = Episode {
            fault,
            start: self.start.elapsed(),
            end: None,
        };
        if let Some(end) = end {
            // A slow injection must not shorten the fault.
            sleep(end - start).await;
            self.end(fault).await?;
            done.end = Some(self.start.elapsed());
        }
        let mark = Mark {
            number,
            excused: ActiveFaults::new(spec, &self.in_force.borrow()).isolated(),
        };
        try_join_all(
            self.generators
                .iter()
                .map(|generator| generator.post::<()>("/v1/mark", &mark)),
        )
        .await?;
        // A validator that was down may have missed a change of conditions.
        let may_have_missed = spec
            .faults
            .iter()
            .any(|fault| self.record.is_left_to_validators(fault.kind));
        // The next episode could not kill a validator that is still starting.
        if is_crash && end.is_some() && (may_have_missed || spec.faults[fault].every.is_some()) {
            let apis: Vec<_> = crashed
                .iter()
                .map(|victim| self.validators[*victim].clone())
                .collect();
            await_answers(self.backend, self.record, &apis).await?;
            self.down
                .borrow_mut()
                .retain(|validator| !crashed.contains(validator));
            if may_have_missed {
                self.send_conditions().await?;
            }
        }
        Ok(done)
    }

    async fn begin(&self, fault: usize) -> anyhow::Result<()> {
        if self.is_left_to_validators(fault) {
            self.in_force.borrow_mut().insert(fault);
            self.send_conditions().await?;
        } else {
            self.backend.begin_fault(self.record, fault).await?;
            self.in_force.borrow_mut().insert(fault);
        }
        Ok(())
    }

    async fn end(&self, fault: usize) -> anyhow::Result<()> {
        if self.is_left_to_validators(fault) {
            self.in_force.borrow_mut().remove(&fault);
            self.send_conditions().await?;
        } else {
            self.backend.end_fault(self.record, fault).await?;
            self.in_force.borrow_mut().remove(&fault);
        }
        Ok(())
    }

    fn is_left_to_validators(&self, fault: usize) -> bool {
        let kind = self.record.run.parameters.faults[fault].kind;
        self.record.is_left_to_validators(kind)
    }

    /// Tells each validator that is up which faults it has to carry out now.
    async fn send_conditions(&self) -> anyhow::Result<()> {
        let _guard = self.sending_conditions.lock().await;
        let record = self.record;
        let spec = &record.run.parameters;
        let mut for_validators = self.in_force.borrow().clone();
        for_validators.retain(|fault| self.is_left_to_validators(*fault));
        let active_faults = ActiveFaults::new(spec, &for_validators);
        let emulator = record.network.as_ref().map(|it| it.emulator);
        let is_up = |index: usize| !self.down.borrow().contains(&index);
        let told = self
            .validators
            .iter()
            .enumerate()
            .filter(|(index, _)| is_up(*index))
            .map(async |(index, api)| {
                let conditions = active_faults
                    .conditions(index, record.links(index, emulator.unwrap_or_default()));
                let sent = api.put("/v1/conditions", &conditions).await;
                // It may have been crashed in the meantime.
                if is_up(index) { sent } else { Ok(()) }
            });
        try_join_all(told).await.map(drop)
    }
}
