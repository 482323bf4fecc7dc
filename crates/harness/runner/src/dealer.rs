//! Deals every validator its keys, the address book and the settings.

use std::{net::SocketAddr, time::Duration};

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt, stream};
use quorumbench_contract::{self as contract, Assignment, Hex, Info, Member, ValidatorStatus};
use quorumbench_crypto::{Committee, KeyPair, schemes, tls};
use quorumbench_netmodel::isolated_address;
use quorumbench_spec::{Emulator, ExecutionMode, LeaderOrder};
use tokio::time::{Instant, sleep};

use crate::{
    Deployment, RunRecord,
    api::{Api, get_all},
    engine,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(90);
const ASSIGNMENTS_AT_ONCE: usize = 32;

/// The trusted dealer of one trial. It derives all keys from the record's secret.
pub struct Dealer<'a> {
    record: &'a RunRecord,
    keys: Vec<KeyPair>,
    /// Empty for a protocol without a coin.
    coin: Vec<KeyPair>,
    members: Vec<Member>,
}

impl<'a> Dealer<'a> {
    pub fn new(record: &'a RunRecord, peer_addresses: &[SocketAddr]) -> anyhow::Result<Self> {
        let keys = schemes::deal(
            &record.run.parameters.signatures,
            peer_addresses.len(),
            &record.derive("keys"),
        )?;
        let has_coin = record.run.parameters.protocol.name.traits().has_coin;
        let coin = if has_coin {
            let committee = Committee::new(&record.run.parameters.topology().stakes());
            schemes::coin::deal(&committee, &record.derive("coin"))?
        } else {
            Vec::new()
        };
        let mut members = Vec::new();
        for (index, (address, pair)) in std::iter::zip(peer_addresses, &keys).enumerate() {
            let coin_public_key = coin.get(index).map(|share| {
                [
                    Hex(share.public.key.clone()),
                    Hex(share.public.proof_of_possession.clone()),
                ]
            });
            members.push(Member {
                coin_public_key,
                tls_public_key: tls_keys(record, index).map(|keys| Hex(keys.public)),
                address: *address,
                public_key: Hex(pair.public.key.clone()),
                proof_of_possession: Hex(pair.public.proof_of_possession.clone()),
            });
        }
        Ok(Self {
            record,
            members,
            keys,
            coin,
        })
    }

    pub fn assignment(&self, index: usize, emulator: Emulator) -> Assignment {
        let record = self.record;
        let mut spec = record.run.parameters.clone();
        let leader_seed = spec.leader_seed(record.run.seed());
        // The order travels in `leaders` or `leaderSeed`. The field is removed, since a validator
        // that does not know it would refuse the parameters. Only `reputation` says more.
        let order = &mut spec.protocol.leader_order;
        let removed = order.take_if(|order| *order != LeaderOrder::Reputation);
        let is_shuffled = removed == Some(LeaderOrder::Shuffled);
        // The same goes for a Tusk that predates `headerDelay`, and waits for `batchDelay`.
        let protocol = &mut spec.protocol;
        if protocol.name.traits().has_coin && protocol.header_delay == Some(protocol.batch_delay) {
            protocol.header_delay = None;
        }
        if spec.execution.takes_time() {
            let placement = record.deployment.as_ref().map(Deployment::placement);
            let waits = placement.is_some_and(|it| it.waits_out_execution(&spec));
            spec.execution.mode = if waits {
                ExecutionMode::Wait
            } else {
                ExecutionMode::Spin
            };
        }
        let link_key = |peer: usize| {
            Hex(record
                .derive(&format!("link {} {}", index.min(peer), index.max(peer)))
                .into())
        };
        Assignment {
            run: format!("{}-{}", record.run.id, record.name()),
            index,
            members: self.members.clone(),
            secret_key: Hex(self.keys[index].secret.clone()),
            link_keys: (0..spec.validators).map(link_key).collect(),
            emulation: record.links(index, emulator),
            coin_key: self.coin.get(index).map(|pair| Hex(pair.secret.clone())),
            tls_key: tls_keys(record, index).map(|keys| Hex(keys.private)),
            leaders: is_shuffled.then(|| record.run.leader_order()),
            leader_seed: leader_seed.map(|seed| Hex(seed.into())),
            parameters: spec,
        }
    }
}

fn tls_keys(record: &RunRecord, index: usize) -> Option<tls::TlsKeys> {
    if !record.run.parameters.transport.is_secure() {
        return None;
    }
    tls::derive(&record.derive(&format!("tls {index}")))
}

/// Fails if a validator lacks something that this trial needs.
fn check_capabilities(record: &RunRecord, emulator: Emulator, info: &Info) -> anyhow::Result<()> {
    let spec = &record.run.parameters;
    let theirs = info.contract;
    let ours = contract::VERSION;
    ensure!(
        theirs == ours,
        "the validator keeps version {theirs} of the contract, and this runner needs {ours}"
    );
    engine::check_settings(spec, info)?;
    ensure!(
        emulator != Emulator::Builtin || info.can(contract::EMULATION),
        "network.emulator: the validator has no `emulation` capability, which the built-in emulator needs"
    );
    ensure!(
        spec.topology().link_bandwidth().is_none() || info.can(contract::LINK_BANDWIDTH),
        "network.linkBandwidth: the validator has no `link-bandwidth` capability; remove the setting"
    );
    ensure!(
        spec.protocol.leader_order != Some(LeaderOrder::Shuffled)
            || info.can(contract::LEADER_ORDER),
        "protocol.leaderOrder: the validator has no `leader-order` capability, which `shuffled` needs; use `listed`"
    );
    ensure!(
        spec.protocol.leader_order != Some(LeaderOrder::Stake) || info.can(contract::LEADER_DRAWS),
        "protocol.leaderOrder: the validator has no `leader-draws` capability, which `stake` needs; use `listed`"
    );
    ensure!(
        !spec.protocol.has_reputation() || info.can(contract::LEADER_REPUTATION),
        "protocol.leaderOrder: the validator has no `leader-reputation` capability, which `reputation` needs; use `listed`"
    );
    ensure!(
        !spec.execution.takes_time() || info.can(contract::EXECUTION),
        "execution: the validator has no `execution` capability; remove the setting"
    );
    if let Some(fault) = spec
        .faults
        .iter()
        .find(|fault| record.is_left_to_validators(fault.kind))
    {
        ensure!(
            info.can(contract::CONDITIONS),
            "faults: `{fault}` needs the `conditions` capability, which the validator lacks"
        );
    }
    Ok(())
}

/// Assigns the committee, and waits until every link is up.
pub(crate) async fn assign_committee(
    record: &RunRecord,
    emulator: Emulator,
) -> anyhow::Result<Vec<Info>> {
    let apis = Api::validators(record)?;
    let infos: Vec<Info> = get_all(&apis, "/v1/info").await?;
    for info in &infos {
        check_capabilities(record, emulator, info)?;
    }
    let addresses: Vec<_> = std::iter::zip(&record.deployed()?.validators, &infos)
        .map(|(validator, info)| match emulator {
            Emulator::Packets => isolated_address(info.peer_port).into(),
            _ => SocketAddr::new(validator.control.ip(), info.peer_port),
        })
        .collect();
    let dealer = &Dealer::new(record, &addresses)?;
    stream::iter(apis.iter().enumerate())
        .map(async |(index, api)| {
            api.put("/v1/assignment", &dealer.assignment(index, emulator))
                .await
        })
        .buffer_unordered(ASSIGNMENTS_AT_ONCE)
        .try_collect::<()>()
        .await?;

    let deadline = Instant::now() + CONNECT_TIMEOUT;
    let peers = apis.len() - 1;
    for (index, api) in apis.iter().enumerate() {
        loop {
            let status: ValidatorStatus = api.get("/v1/status").await?;
            let connected = status.connected_peers;
            if connected >= peers {
                break;
            }
            ensure!(
                Instant::now() < deadline,
                "validator {index} reaches only {connected} of its {peers} peers"
            );
            sleep(Duration::from_millis(20)).await;
        }
    }
    Ok(infos)
}
