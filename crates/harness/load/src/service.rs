//! The generator's HTTP API, which the runner calls in this order: job, start, progress, mark and
//! tally, stop. As a sidecar it also describes its validator's node and network interface.

use std::{
    collections::BTreeSet,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{StatusCode, header},
    response::IntoResponse,
    routing::{get, post, put},
};
use parking_lot::Mutex;
use quorumbench_listener::{require_token, serve_http};
use quorumbench_machine::Environment;
use quorumbench_metrics::{CONTENT_TYPE, Labels, Page};
use quorumbench_results::tally::Tally;
use quorumbench_shaper::Egress;
use quorumbench_spec::{Spec, quantity::Rate, trial::Timing};
use rand::{SeedableRng, rngs::SmallRng};
use serde::{Deserialize, Serialize};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{Instant, timeout_at},
};

use crate::{
    Account, Mark, Offer, Sizes,
    account::first_id_of,
    backups,
    client::{Client, Connection},
};

/// The load that one generator is to send.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// Its `load.rate` is a closed loop, or the fixed rate of the whole committee.
    pub parameters: Spec,
    pub seed: u64,
    pub targets: Vec<Target>,
    /// With `load.failover`: the client port of every validator.
    #[serde(default)]
    pub committee: Vec<SocketAddr>,
    /// As in [`Offer::adds_distance`].
    #[serde(default)]
    pub adds_distance: bool,
    /// Whether every validator has the capability `stages`.
    #[serde(default)]
    pub asks_for_stages: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Target {
    pub validator: usize,
    pub address: SocketAddr,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// The transactions that have committed since the start of load.
    pub committed: u64,
    /// Whether no transaction of the window and no recovery is still awaited.
    pub resolved: bool,
}

struct Generator {
    token: String,
    job: Mutex<Option<ActiveJob>>,
    /// How often `/metrics` has been read.
    scrapes: AtomicU64,
}

struct ActiveJob {
    /// When the load stops, from its start.
    end: Duration,
    accounts: Vec<Arc<Mutex<Account>>>,
    /// The metric labels of each account.
    labels: Vec<Labels>,
    /// The clients that are connected, until the load starts.
    ready: Vec<(Client, Connection)>,
    committee: Arc<Vec<SocketAddr>>,
    running: JoinSet<()>,
    started: Option<Instant>,
}

impl ActiveJob {
    fn now(&self) -> Duration {
        self.started
            .map_or(Duration::ZERO, |started| started.elapsed().min(self.end))
    }
}

/// Enough for the longest round trip, and for one lost packet.
const REACH_TIMEOUT: Duration = Duration::from_secs(2);

type Shared = State<Arc<Generator>>;
type Response<T> = Result<T, (StatusCode, String)>;

pub async fn serve(listener: TcpListener, token: String, host: Environment) -> ! {
    let generator = Arc::new(Generator {
        token,
        job: Mutex::new(None),
        scrapes: AtomicU64::new(0),
    });
    let router = Router::new()
        .route("/v1/host", get(async || Json(host)))
        .route("/v1/egress", get(async || Json(Egress::read())))
        .route("/v1/sent", get(async || Json(sent_bytes())))
        .route(
            "/v1/shaper",
            get(async || Json(quorumbench_shaper::report())),
        )
        .route("/v1/reach", post(reach))
        .route("/v1/scrapes", get(scrapes))
        .route("/v1/job", put(prepare))
        .route("/v1/start", post(start))
        .route("/v1/progress", get(progress))
        .route("/v1/mark", post(mark))
        .route("/v1/tally/{validator}", get(tally))
        .route("/v1/stop", post(stop));
    let router = require_token(router, &generator.token).route("/metrics", get(metrics));
    serve_http(listener, router.with_state(generator)).await
}

/// Whether this pod can connect to `address`. Without an address it tries its cluster's API, which
/// its NetworkPolicy should forbid.
async fn reach(Json(address): Json<Option<SocketAddr>>) -> Response<Json<bool>> {
    let api = || {
        let variable = |name: &str| std::env::var(format!("KUBERNETES_SERVICE_{name}")).ok();
        Some(SocketAddr::new(
            variable("HOST")?.parse().ok()?,
            variable("PORT")?.parse().ok()?,
        ))
    };
    let address = address
        .or_else(api)
        .ok_or((StatusCode::UNPROCESSABLE_ENTITY, "this is not a pod".into()))?;
    let connected = tokio::time::timeout(REACH_TIMEOUT, TcpStream::connect(address)).await;
    Ok(Json(matches!(connected, Ok(Ok(_)))))
}

/// The bytes that have left this network namespace.
fn sent_bytes() -> Option<u64> {
    let devices = procfs::net::dev_status().ok()?;
    // What passes the shaper's upload device is counted again on the real one.
    let outward = devices.values().filter(|device| {
        !["lo", quorumbench_shaper::UPLOAD_DEVICE].contains(&device.name.as_str())
    });
    Some(outward.map(|device| device.sent_bytes).sum())
}

/// Connects to the targets, and replaces any earlier job.
async fn prepare(State(generator): Shared, Json(mut job): Json<Job>) -> Response<StatusCode> {
    let refuse = |reason: String| (StatusCode::UNPROCESSABLE_ENTITY, reason);
    let spec = job.parameters.resolved().map_err(refuse)?;
    let rate = match spec.load.rate {
        Rate::Fixed(rate) => rate,
        Rate::ClosedLoop => 0,
        Rate::Search => return Err(refuse("load.rate: give a number".into())),
    };
    let targeted = BTreeSet::from_iter(job.targets.iter().map(|target| target.validator));
    if targeted.len() < job.targets.len() || targeted.last() >= Some(&spec.validators) {
        return Err(refuse(format!(
            "targets: list validators from 0 to {}, once each",
            spec.validators - 1
        )));
    }
    let timing = Timing::of(&spec);
    if spec.load.failover.is_some() && job.committee.len() != spec.validators {
        return Err(refuse(
            "committee: give every validator's address, for `load.failover`".into(),
        ));
    }
    job.targets.sort_by_key(|target| target.validator);
    let labels = job
        .targets
        .iter()
        .map(|target| Labels::default().of_validator(&spec, target.validator))
        .collect();
    let offer = Offer {
        spec: &spec,
        rate,
        seed: job.seed,
        adds_distance: job.adds_distance,
    };
    let accounts = offer.accounts(|validator| targeted.contains(&validator));
    let mut ready = Vec::new();
    for (Target { validator, address }, account) in std::iter::zip(job.targets, accounts) {
        let client = Client {
            address,
            token: generator.token.clone(),
            sizes: Sizes::of(&spec.load),
            payload_rng: SmallRng::seed_from_u64(job.seed ^ first_id_of(validator)),
            account: Arc::new(Mutex::new(account)),
            asks_for_stages: job.asks_for_stages,
        };
        let unreachable = |error| {
            (
                StatusCode::BAD_GATEWAY,
                format!("validator {validator} at {address}: {error}"),
            )
        };
        let connection = client.connect(0).await.map_err(unreachable)?;
        ready.push((client, connection));
    }
    let accounts = ready
        .iter()
        .map(|(client, _)| client.account.clone())
        .collect();
    *generator.job.lock() = Some(ActiveJob {
        end: timing.end,
        accounts,
        labels,
        ready,
        committee: Arc::new(job.committee),
        running: JoinSet::new(),
        started: None,
    });
    Ok(StatusCode::NO_CONTENT)
}

fn with_job<T>(generator: &Generator, act: impl FnOnce(&mut ActiveJob) -> T) -> Response<T> {
    generator
        .job
        .lock()
        .as_mut()
        .map(act)
        .ok_or((StatusCode::CONFLICT, "there is no job".into()))
}

async fn start(State(generator): Shared) -> Response<StatusCode> {
    with_job(&generator, |job| {
        let started = *job.started.get_or_insert_with(Instant::now);
        let end = started + job.end;
        for (client, connection) in job.ready.drain(..) {
            let copying = backups::run(client.clone(), job.committee.clone(), started);
            job.running
                .spawn(async move { _ = timeout_at(end, copying).await });
            job.running
                .spawn(async move { _ = timeout_at(end, client.run(connection, started)).await });
        }
        StatusCode::NO_CONTENT
    })
}

async fn progress(State(generator): Shared) -> Response<Json<Progress>> {
    with_job(&generator, |job| {
        let mut progress = Progress {
            committed: 0,
            resolved: true,
        };
        for mut account in job.accounts.iter().map(|account| account.lock()) {
            progress.committed += account.totals(job.now()).committed();
            progress.resolved &= account.is_resolved(job.now());
        }
        Json(progress)
    })
}

async fn mark(State(generator): Shared, Json(mark): Json<Mark>) -> Response<StatusCode> {
    with_job(&generator, |job| {
        for account in &job.accounts {
            account.lock().mark(job.now(), &mark);
        }
        StatusCode::NO_CONTENT
    })
}

async fn tally(State(generator): Shared, Path(validator): Path<usize>) -> Response<Json<Tally>> {
    let found = with_job(&generator, |job| {
        let account = job
            .accounts
            .iter()
            .find(|account| account.lock().validator() == validator)?;
        Some(Json(account.lock().tally(job.now())))
    })?;
    found.ok_or((
        StatusCode::NOT_FOUND,
        format!("this generator does not feed validator {validator}"),
    ))
}

async fn stop(State(generator): Shared) -> Response<StatusCode> {
    with_job(&generator, |job| {
        job.running.abort_all();
        job.end = job.now();
        StatusCode::NO_CONTENT
    })
}

async fn scrapes(State(generator): Shared) -> Json<u64> {
    Json(generator.scrapes.load(Ordering::Relaxed))
}

async fn metrics(State(generator): Shared) -> impl IntoResponse {
    generator.scrapes.fetch_add(1, Ordering::Relaxed);
    let mut page = Page::default();
    if let Some(job) = &*generator.job.lock() {
        for (account, labels) in std::iter::zip(&job.accounts, &job.labels) {
            account.lock().totals(job.now()).add_to(&mut page, labels);
        }
    }
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], page.render())
}
