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
    /// Held while validators are told, so that older conditions never arrive last.
    pub telling: Mutex<()>,
}

impl<B: Backend> Injector<'_, B> {
    /// Returns after the last fault has begun or ended, with a report for each of the spec's episodes.
    pub async fn run(&self) -> anyhow::Result<Vec<FaultReport>> {
        let episodes: Vec<_> = self
            .record
            .run
            .parameters
            .episodes()
            .into_iter()
            .enumerate()
            .collect();
        let timelines = episodes
            .chunk_by(|(_, one), (_, other)| one.fault == other.fault)
            .map(async |timeline| {
                let mut reports = Vec::new();
                for (number, episode) in timeline {
                    reports.push(FaultReport::of(
                        &self.record.run.parameters,
                        self.carry_out(*number, *episode).await?,
                    ));
                }
                anyhow::Ok(reports)
            });
        Ok(try_join_all(timelines).await?.concat())
    }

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
        self.switch(fault, true).await?;
        let mut done = Episode {
            fault,
            start: self.start.elapsed(),
            end: None,
        };
        if let Some(end) = end {
            // A slow injection must not shorten the fault.
            sleep(end - start).await;
            self.switch(fault, false).await?;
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
                self.tell().await?;
            }
        }
        Ok(done)
    }

    async fn switch(&self, fault: usize, is_on: bool) -> anyhow::Result<()> {
        let by_validators = self
            .record
            .is_left_to_validators(self.record.run.parameters.faults[fault].kind);
        match (by_validators, is_on) {
            (true, _) => {}
            (false, true) => self.backend.begin_fault(self.record, fault).await?,
            (false, false) => self.backend.end_fault(self.record, fault).await?,
        }
        _ = if is_on {
            self.in_force.borrow_mut().insert(fault)
        } else {
            self.in_force.borrow_mut().remove(&fault)
        };
        if by_validators {
            self.tell().await
        } else {
            Ok(())
        }
    }

    async fn tell(&self) -> anyhow::Result<()> {
        let _turn = self.telling.lock().await;
        let record = self.record;
        let spec = &record.run.parameters;
        let mut theirs = self.in_force.borrow().clone();
        theirs.retain(|fault| record.is_left_to_validators(spec.faults[*fault].kind));
        let active_faults = ActiveFaults::new(spec, &theirs);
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
                api.put("/v1/conditions", &conditions)
                    .await
                    .or_else(|error| if is_up(index) { Err(error) } else { Ok(()) })
            });
        try_join_all(told).await.map(drop)
    }
}
