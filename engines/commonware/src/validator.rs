//! Joins commonware's parts. Where the manifest says nothing, the settings follow commonware's
//! examples `log` and `reshare`.

use std::{
    num::{NonZeroU64, NonZeroUsize},
    time::Duration,
};

use anyhow::bail;
use commonware_broadcast::buffered;
use commonware_consensus::{
    Reporters,
    marshal::{
        self, Start,
        core::Actor,
        resolver::p2p as backfill,
        standard::{Deferred, Standard},
    },
    simplex::{
        self, Floor, ForwardPolicy, SkipBudget, SkipPolicy, elector::RoundRobin, scheme::Scheme,
    },
    types::{Epoch, FixedEpocher, ViewDelta},
};
use commonware_cryptography::{
    Blake3, Digested, Digestible, Signer, blake3::Digest, certificate::ConstantProvider,
    ed25519::PublicKey,
};
use commonware_parallel::Sequential;
use commonware_runtime::{
    Supervisor as _,
    buffer::paged::{CacheRef, page_size},
    tokio::Context,
};
use commonware_storage::{archive::prunable, translator::FourCap};
use commonware_utils::{NZDuration, NZU64, NZUsize};
use futures::future::select_all;

use crate::{
    adapter::{self, Assignment},
    application::Application,
    block::Block,
    keys::Keys,
    mempool::Mempool,
    network::{self, MAILBOX_SIZE, quota},
    status::Status,
};

const BUFFER_BYTES: NonZeroUsize = NZUsize!(1 << 20);
const ITEMS_PER_SECTION: NonZeroU64 = NZU64!(1_024);
const VIEW_RETENTION: ViewDelta = ViewDelta::new(10);
const FETCH_TIMEOUT: Duration = Duration::from_secs(2);
const FETCH_RETRY_DELAY: Duration = Duration::from_millis(100);
/// The committee never changes, so no run leaves the first epoch.
const EPOCH_LENGTH: NonZeroU64 = NZU64!(1 << 48);

/// Returns only on a failure.
pub async fn run<S>(
    context: Context,
    assignment: &Assignment,
    keys: &Keys,
    scheme: S,
) -> anyhow::Result<()>
where
    S: Scheme<Digest, PublicKey = PublicKey>,
{
    let settings = assignment.parameters.protocol;
    let size = keys.members.len();
    let (mut network, oracle) = network::new(context.child("network"), assignment, keys)?;
    let [votes, certificates, resolver, backfill, blocks, batches] =
        [0, 1, 2, 3, 4, 5].map(|channel| network.register(channel, quota()));

    let backfill_config = backfill::Config {
        public_key: keys.identity.public_key(),
        peer_provider: oracle.clone(),
        blocker: oracle.clone(),
        mailbox_size: MAILBOX_SIZE,
        fetch_timeout: NZDuration!(FETCH_TIMEOUT),
        fetch_retry_delay: FETCH_RETRY_DELAY,
        priority_requests: false,
        priority_responses: false,
    };
    let backfill = backfill::init(context.child("backfill"), backfill_config, backfill);
    let broadcast_config = buffered::Config {
        public_key: keys.identity.public_key(),
        mailbox_size: MAILBOX_SIZE,
        deque_size: 16,
        // A block must not wait behind batches.
        priority: true,
        codec_config: size,
        peer_provider: oracle.clone(),
        strategy: Sequential,
    };
    let (broadcast, buffer) = buffered::Engine::new(context.child("broadcast"), broadcast_config);

    let page_cache = CacheRef::new(page_size(4_096), NZUsize!(1_024));
    let finalizations = archive(
        "finalizations",
        &page_cache,
        scheme.certificate_codec_config(),
    );
    let finalizations =
        prunable::Archive::init(context.child("finalizations"), finalizations).await?;
    let store = prunable::Archive::init(
        context.child("blocks"),
        archive("blocks", &page_cache, size),
    )
    .await?;
    let genesis = Digested::compute(Block::genesis(&keys.members), &Sequential).await;
    let floor = Floor::Genesis(genesis.digest());
    let marshal_config = marshal::Config {
        provider: ConstantProvider::<S, Epoch>::new(scheme.clone()),
        epocher: FixedEpocher::new(EPOCH_LENGTH),
        start: Start::Genesis(genesis),
        partition_prefix: "marshal".into(),
        mailbox_size: MAILBOX_SIZE,
        view_retention: VIEW_RETENTION,
        prunable_items_per_section: ITEMS_PER_SECTION,
        page_cache: page_cache.clone(),
        replay_buffer: BUFFER_BYTES,
        key_write_buffer: BUFFER_BYTES,
        value_write_buffer: BUFFER_BYTES,
        block_codec_config: size,
        // More than the examples have, so that a validator catches up with a fast committee.
        max_repair: NZUsize!(64),
        max_pending_acks: NZUsize!(16),
        strategy: Sequential,
    };
    let (marshal, marshal_mailbox, _) = Actor::<_, Standard<Block>, _, _, _, _, _>::init(
        context.child("marshal"),
        finalizations,
        store,
        marshal_config,
    )
    .await;

    let mempool = Mempool::new(size);
    let application = Application::<S>::new(mempool.clone(), settings.timeout);
    let epocher = FixedEpocher::new(EPOCH_LENGTH);
    let deferred = Deferred::new(
        context.child("deferred"),
        application.clone(),
        marshal_mailbox,
        epocher,
    );
    let status = Status::<S>::new();
    let consensus_config = simplex::Config {
        scheme,
        elector: RoundRobin::<Blake3>::default(),
        blocker: oracle,
        automaton: deferred.clone(),
        relay: deferred.clone(),
        reporter: Reporters::from((deferred, status.clone())),
        track_historical_votes: false,
        strategy: Sequential,
        partition: "simplex".into(),
        mailbox_size: MAILBOX_SIZE,
        epoch: Epoch::zero(),
        floor,
        replay_buffer: BUFFER_BYTES,
        write_buffer: BUFFER_BYTES,
        page_cache,
        leader_timeout: settings.timeout,
        certification_timeout: 2 * settings.timeout,
        timeout_retry: settings.timeout,
        view_retention: VIEW_RETENTION,
        // It must be above both of the last two timeouts.
        skip: SkipPolicy::Enabled {
            timeout: settings.timeout.mul_f64(2.2),
            budget: SkipBudget::Participants,
        },
        fetch_timeout: NZDuration!(FETCH_TIMEOUT),
        fetch_retry_delay: FETCH_RETRY_DELAY,
        forward: ForwardPolicy::Disabled,
    };
    let consensus = simplex::Engine::new(context.child("simplex"), consensus_config);

    let (batch_sender, batch_receiver) = batches;
    let ours = [
        tokio::spawn(status.keep_reporting(batch_sender.clone())),
        tokio::spawn(
            mempool
                .clone()
                .receive(keys.members.clone(), batch_receiver),
        ),
        tokio::spawn(mempool.send(
            assignment.index,
            settings,
            adapter::transactions(),
            batch_sender,
        )),
    ];
    let theirs = [
        network.start(),
        broadcast.start(blocks),
        marshal.start(application, buffer, backfill),
        consensus.start(votes, certificates, resolver),
    ];
    tokio::select! {
        (ended, ..) = select_all(ours) => ended??,
        (ended, ..) = select_all(theirs) => ended?,
    }
    bail!("a part of the validator has stopped")
}

fn archive<C>(name: &str, page_cache: &CacheRef, codec_config: C) -> prunable::Config<FourCap, C> {
    prunable::Config {
        translator: FourCap,
        metadata_partition: format!("{name}-metadata"),
        key_partition: format!("{name}-keys"),
        key_page_cache: page_cache.clone(),
        value_partition: format!("{name}-values"),
        compression: None,
        codec_config,
        items_per_section: ITEMS_PER_SECTION,
        key_write_buffer: BUFFER_BYTES,
        value_write_buffer: BUFFER_BYTES,
        replay_buffer: BUFFER_BYTES,
    }
}
