//! Each kind of bottleneck is planted and must be named, with its validators. Relieving it must
//! help, and relieving another resource must not.

use quorumbench_machine::costs::Costs;
use quorumbench_results::{Measurement, Resource, RunStatus};
use quorumbench_spec::plan::{Plan, PlannedRun};

use crate::{assert_near, costs, first_trial, plan, run};

const ALL: [usize; 4] = [0, 1, 2, 3];
const BASE: &str = "{validators: 4, warmup: 2s, duration: 6s, repeats: 1, protocol: {batchSize: 20KB, timeout: 2s}, \
                    network: {rtt: 40ms, bandwidth: 1Gbit, linkBandwidth: 1Gbit}, load: {rate: 4000}}";
const MORE_CORES: &str = "resources.cpu=16";
const MORE_UPLOAD: &str = "network.bandwidth=10Gbit";
const MORE_LINK: &str = "network.linkBandwidth=10Gbit";

/// `settings` are as for `--set`, and later ones win.
fn repeats(settings: &[&str]) -> Vec<PlannedRun> {
    let manifest = format!(
        "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {{name: test}}\nspec: {BASE}"
    );
    let settings: Vec<_> = settings.iter().map(|it| it.to_string()).collect();
    Plan::from_yaml(&manifest, &settings).unwrap().runs
}

fn planned(settings: &[&str]) -> PlannedRun {
    repeats(settings).remove(0)
}

fn measure(settings: &[&str], costs: &Costs) -> Measurement {
    first_trial(&planned(settings), costs).measurement
}

/// How many times better `relieved` is: in throughput behind a backlog, and otherwise in latency.
fn gain(planted: &Measurement, relieved: &Measurement) -> f64 {
    if planted.status == RunStatus::Saturated {
        relieved.throughput_tps.unwrap() / planted.throughput_tps.unwrap()
    } else {
        planted.latency_ms.unwrap().mean / relieved.latency_ms.unwrap().mean
    }
}

struct Planted {
    settings: Vec<&'static str>,
    costs: Costs,
    run: Measurement,
}

fn plant(settings: &[&'static str]) -> Planted {
    plant_with(settings, costs())
}

fn plant_with(settings: &[&'static str], costs: Costs) -> Planted {
    Planted {
        run: measure(settings, &costs),
        settings: settings.into(),
        costs,
    }
}

impl Planted {
    #[track_caller]
    fn is(self, status: RunStatus, resource: Resource, ids: &[usize], setting: &str) -> Self {
        let found = self.run.bottleneck.as_ref().unwrap();
        println!("{:?}: {found:?}", self.settings);
        assert_eq!(
            (
                self.run.status,
                found.resource,
                found.validators.as_slice(),
                found.setting.as_str()
            ),
            (status, resource, ids, setting),
        );
        self
    }

    fn gain_from(&self, setting: &str) -> f64 {
        let settings = [self.settings.as_slice(), &[setting]].concat();
        gain(&self.run, &measure(&settings, &self.costs))
    }

    #[track_caller]
    fn helped_by(self, setting: &str) -> Self {
        let gain = self.gain_from(setting);
        assert!(gain > 1.15, "{setting} gains {gain}");
        self
    }

    #[track_caller]
    fn not_by(self, setting: &str) -> Self {
        let gain = self.gain_from(setting);
        assert!(gain < 1.03, "{setting} gains {gain}");
        self
    }

    #[track_caller]
    fn says(self, words: &str) -> Self {
        let reason = &self.run.bottleneck.as_ref().unwrap().reason;
        assert!(reason.contains(words), "{reason}");
        self
    }
}

#[test]
fn uploads_of_all_of_one_and_under_a_fault() {
    plant(&["network.bandwidth=8Mbit"])
        .is(
            RunStatus::Saturated,
            Resource::Upload,
            &ALL,
            "network.bandwidth",
        )
        .helped_by(MORE_UPLOAD)
        .not_by(MORE_LINK);
    let one = plant(&["committee.members=[{count: 3}, {name: weak, bandwidth: 4Mbit}]"])
        .is(
            RunStatus::Saturated,
            Resource::Upload,
            &[3],
            "committee.members",
        )
        .helped_by("committee.members=[{count: 3}, {bandwidth: 40Mbit}]")
        .not_by(MORE_UPLOAD);
    let validators = one.run.validators.unwrap();
    assert_eq!(validators[3].name.as_deref(), Some("weak"));
    // A quarter of 4,000 tx/s of 516 bytes goes to three peers.
    assert_near(validators[0].upload_mbit, 12.4, 0.03);
    assert_near(validators[0].use_percent.upload, 1.24, 0.05);
    assert_near(
        validators[0].disk_bytes_per_second,
        516.0 * one.run.throughput_tps.unwrap(),
        0.05,
    );
    // The rest is TCP's: the headers, and the acknowledgements of 12.4 Mbit that come in.
    let usable = (4.0 - 12.4 * 26.0 / 1_448.0) / 4.0 * 1_448.0 / 1_500.0;
    assert_near(
        one.run.busiest_percent.unwrap().upload,
        100.0 * usable,
        0.03,
    );

    plant(&[
        "faults=[{kind: slow, ids: [1, 2], bandwidth: 4Mbit, at: 3s, for: 2s}]",
        "protocol.timeout=5s",
    ])
    .is(RunStatus::Ok, Resource::Upload, &[1, 2], "faults")
    .says("during the faults")
    .helped_by("faults=[{kind: slow, ids: [1, 2], bandwidth: 400Mbit, at: 3s, for: 2s}]")
    .not_by(MORE_UPLOAD);
}

#[test]
fn the_median_validator_may_have_no_limit() {
    let slow = "faults=[{kind: slow, ids: [1], bandwidth: 4Mbit}]";
    plant(&["network.bandwidth=null", slow])
        .is(RunStatus::Saturated, Resource::Upload, &[1], "faults")
        .says("and 0% at the median validator");
}

#[test]
fn a_disk_that_is_always_syncing_is_not_blamed_for_small_batches() {
    let mut slow_syncs = costs();
    slow_syncs.host.sync = 20_000.0;
    let small = [
        "protocol.name=dumbo-ng",
        "protocol.batchSize=10KB",
        "storage.sync=all",
    ];
    let planted = plant_with(&small, slow_syncs)
        .is(
            RunStatus::Saturated,
            Resource::Pipeline,
            &ALL,
            "protocol.batchSize",
        )
        .helped_by("protocol.batchSize=500KB");
    let disk = planted.run.busiest_percent.unwrap().disk;
    assert!(disk > Some(85.0), "{disk:?}");
}

#[test]
fn copies_for_a_crashed_peer_take_no_upload() {
    let run = measure(
        &[
            "validators=7",
            "protocol.name=tusk",
            "protocol.batchSize=500KB",
            "load.rate=7000",
            "faults=[{kind: crash, ids: [5, 6]}]",
        ],
        &costs(),
    );
    let to_four_peers = 4.0 * 1_000.0 * 516.0 * 8.0 / 1e6;
    assert_near(run.validators.unwrap()[0].upload_mbit, to_four_peers, 0.05);
}

#[test]
fn downloads_of_all_and_not_where_uploads_are_as_full() {
    const DOWNLOAD: &str = "simulation.download=8Mbit";
    plant(&[DOWNLOAD])
        .is(
            RunStatus::Saturated,
            Resource::Download,
            &ALL,
            "simulation.download",
        )
        .helped_by("simulation.download=1Gbit");
    plant(&[DOWNLOAD, "network.bandwidth=8Mbit"]).is(
        RunStatus::Saturated,
        Resource::Upload,
        &ALL,
        "network.bandwidth",
    );

    // Batches that are late in a download get fetched again, so one run's rate varies by 3%.
    let mean_rate = |relief: &[&str]| {
        let settings = [&[DOWNLOAD, "duration=40s", "repeats=20"], relief].concat();
        let rates = repeats(&settings).into_iter().map(|it| {
            first_trial(&it, &costs())
                .measurement
                .throughput_tps
                .unwrap()
        });
        rates.sum::<f64>() / 20.0
    };
    let gain = mean_rate(&[MORE_UPLOAD, MORE_LINK]) / mean_rate(&[]);
    assert!(gain < 1.03, "more upload and link gain {gain}");
}

#[test]
fn links_of_all_and_of_the_validator_with_most_load() {
    plant(&["network.linkBandwidth=3Mbit"])
        .is(
            RunStatus::Saturated,
            Resource::Link,
            &ALL,
            "network.linkBandwidth",
        )
        .helped_by(MORE_LINK)
        .not_by(MORE_UPLOAD);
    plant(&[
        "network.linkBandwidth=5Mbit",
        "stake=[1, 5, 1, 1]",
        "load.ingress=stake",
    ])
    .is(
        RunStatus::Saturated,
        Resource::Link,
        &[1],
        "network.linkBandwidth",
    )
    .helped_by(MORE_LINK)
    .not_by(MORE_CORES);
}

#[test]
fn cores_that_are_full_at_all_and_at_one() {
    let mut hashing = costs();
    hashing.host.hash_per_kb = 200.0;
    plant_with(&["resources.cpu=250m"], hashing.clone())
        .is(RunStatus::Saturated, Resource::Cpu, &ALL, "resources.cpu")
        .says("hashing")
        .helped_by(MORE_CORES)
        .not_by(MORE_UPLOAD);
    plant_with(
        &["committee.members=[{count: 2}, {count: 2, cpu: 250m}]"],
        hashing,
    )
    .is(
        RunStatus::Saturated,
        Resource::Cpu,
        &[2, 3],
        "committee.members",
    )
    .helped_by("committee.members=[{count: 4}]")
    .not_by(MORE_UPLOAD);
}

#[test]
fn signatures_on_cores_that_are_far_from_full() {
    let planted = plant(&[
        "resources.cpu=100m",
        "signatures.verify=each",
        "load.rate=1000",
    ])
    .is(RunStatus::Ok, Resource::Cpu, &ALL, "resources.cpu")
    .says("Signing and verifying")
    .helped_by(MORE_CORES)
    .not_by(MORE_UPLOAD);
    assert!(planted.run.busiest_percent.unwrap().cpu < Some(60.0));
}

#[test]
fn a_run_on_shared_cores_says_that_it_measured_the_host() {
    let mut hashing = costs();
    hashing.host.hash_per_kb = 200.0;
    plant_with(&["simulation.sharedCores=1"], hashing)
        .is(
            RunStatus::Saturated,
            Resource::Cpu,
            &ALL,
            "simulation.sharedCores",
        )
        .says("measure the host")
        .helped_by("simulation.sharedCores=8")
        .not_by(MORE_UPLOAD);
}

#[test]
fn a_disk_that_writes_slowly_and_one_that_syncs_slowly() {
    // 1 MB/s, for 2 MB/s of load.
    let mut slow_writes = costs();
    slow_writes.host.store_per_kb = 1_000.0;
    let planted = plant_with(&["resources.cpu=4"], slow_writes)
        .is(
            RunStatus::Saturated,
            Resource::Disk,
            &ALL,
            "load.transactionSize",
        )
        .helped_by("load.transactionSize=128B")
        .not_by(MORE_CORES);
    assert!(gain(&planted.run, &measure(&planted.settings, &costs())) > 1.5);

    let mut slow_syncs = costs();
    slow_syncs.host.sync = 80_000.0;
    plant_with(&[], slow_syncs)
        .is(RunStatus::Ok, Resource::Disk, &ALL, "storage.sync")
        .helped_by("storage.sync=none")
        .not_by(MORE_CORES);
}

#[test]
fn slow_disks_at_a_few_validators() {
    let mut costs = costs();
    costs.host.store_per_kb = 10.0;
    costs.host.sync = 800.0;
    let with_slow_disks = |ids: &[usize], settings: &[&str]| {
        let slow = "{disk: {speed: 800KB/s, sync: 80ms}}";
        let members = ALL.map(|id| if ids.contains(&id) { slow } else { "{}" });
        let members = format!("committee.members=[{}]", members.join(", "));
        measure(&[settings, &[&members]].concat(), &costs)
    };
    let writes = ["resources.cpu=4", "storage.sync=none"];
    // So little load that only the syncs are slow.
    let syncs = ["resources.cpu=4", "load.rate=100"];
    for (ids, settings) in [(&[3][..], writes), (&[1, 2], writes), (&[1, 2], syncs)] {
        let planted = with_slow_disks(ids, &settings);
        let found = planted.bottleneck.as_ref().unwrap();
        assert_eq!(
            (found.resource, found.validators.as_slice()),
            (Resource::Disk, ids),
            "{settings:?}: {found:?}"
        );
        assert!(gain(&planted, &with_slow_disks(&[], &settings)) > 1.15);
        let more_cores = with_slow_disks(ids, &[&settings[..], &[MORE_CORES]].concat());
        assert!(gain(&planted, &more_cores) < 1.03);
    }
}

#[test]
fn executors_of_all_and_of_one() {
    plant(&["execution.perTransaction=400us", "resources.cpu=4"])
        .is(
            RunStatus::Saturated,
            Resource::Execution,
            &ALL,
            "execution.threads",
        )
        .helped_by("execution.threads=3")
        .not_by(MORE_CORES);
    let members = "committee.members=[{count: 3, cpu: 4}, {cpu: 1}]";
    plant(&["execution={perTransaction: 400us, threads: 3}", members])
        .is(
            RunStatus::Saturated,
            Resource::Execution,
            &[3],
            "committee.members",
        )
        .helped_by("committee.members=[{count: 4, cpu: 4}]")
        .not_by(MORE_UPLOAD);
}

#[test]
fn batches_that_wait_for_their_delay_or_their_size() {
    let patient = ["protocol.batchDelay=800ms", "protocol.batchSize=1MB"];
    plant(&patient)
        .is(
            RunStatus::Ok,
            Resource::Batching,
            &ALL,
            "protocol.batchDelay",
        )
        .helped_by("protocol.batchDelay=50ms")
        .not_by(MORE_CORES);
    let at_one_site = [
        "committee.members=[{count: 2, site: eu-west-1}, {count: 2, site: eu-west-2}]",
        "load.ingress=[eu-west-2]",
        "protocol.batchDelay=2s",
    ];
    plant(&[&patient, at_one_site.as_slice()].concat())
        .is(
            RunStatus::Ok,
            Resource::Batching,
            &[2, 3],
            "protocol.batchSize",
        )
        .helped_by("protocol.batchSize=50KB")
        .not_by("protocol.batchDelay=1500ms");
}

#[test]
fn timeouts_for_a_dead_leader_and_for_all() {
    plant(&[
        "validators=7",
        "duration=12s",
        "faults=[{kind: crash, ids: [4]}]",
    ])
    .is(RunStatus::Ok, Resource::Timeouts, &[4], "protocol.timeout")
    .helped_by("protocol.timeout=300ms")
    .not_by(MORE_CORES);
    let hasty = [
        "protocol.timeout=120ms",
        "faults=[{kind: network, rtt: 600ms}]",
    ];
    let stalled = plant(&hasty).is(
        RunStatus::Stalled,
        Resource::Timeouts,
        &ALL,
        "protocol.timeout",
    );
    let with = |setting| measure(&[hasty[0], hasty[1], setting], &stalled.costs).status;
    assert_eq!(with("protocol.timeout=2s"), RunStatus::Ok);
    assert_eq!(with(MORE_CORES), RunStatus::Stalled);
}

#[test]
fn a_window_within_one_decision_does_not_blame_the_batch_size_for_a_full_upload() {
    let slow = [
        "protocol={name: fin, batchSize: 1MB, timeout: 20s}",
        "network.bandwidth=8Mbit",
    ];
    let with = |times: [&str; 2]| measure(&[slow, times].concat(), &costs());
    let long = with(["warmup=10s", "duration=60s"]);
    assert_eq!(long.bottleneck.unwrap().resource, Resource::Upload);

    let mut undiagnosed = 0;
    for warmup in 10..16 {
        let short = with([&format!("warmup={warmup}s"), "duration=2s"]);
        assert_eq!(short.status, RunStatus::Saturated);
        if let Some(bottleneck) = short.bottleneck {
            assert_eq!(bottleneck.resource, Resource::Upload);
        } else {
            assert!(short.reason.unwrap().contains("raise duration"));
            undiagnosed += 1;
        }
    }
    assert!(undiagnosed > 0);
}

#[test]
fn a_small_batch_size_leaves_the_links_idle() {
    plant(&["protocol.name=dumbo-ng", "protocol.batchSize=10KB"])
        .is(
            RunStatus::Saturated,
            Resource::Pipeline,
            &ALL,
            "protocol.batchSize",
        )
        .says("a small protocol.batchSize left the links idle")
        .helped_by("protocol.batchSize=500KB")
        .not_by(MORE_UPLOAD);
    plant(&[
        "protocol.name=dumbo-ng",
        "protocol.batchSize=30KB",
        "stake=[3, 1, 1, 1]",
        "load.ingress=stake",
    ])
    .is(
        RunStatus::Saturated,
        Resource::Pipeline,
        &[0],
        "protocol.batchSize",
    )
    .helped_by("protocol.batchSize=500KB")
    .not_by(MORE_UPLOAD);
    plant(&[
        "protocol.batchSize=1KB",
        "network.rtt=900ms",
        "protocol.timeout=5s",
        "warmup=4s",
    ])
    .is(
        RunStatus::Saturated,
        Resource::Pipeline,
        &ALL,
        "protocol.batchSize",
    )
    .says("1024 uncommitted batches")
    .helped_by("protocol.batchSize=20KB")
    .not_by(MORE_UPLOAD);
}

#[test]
fn vertices_that_wait_for_batches() {
    for protocol in ["protocol.name=bullshark", "protocol.name=mysticeti"] {
        plant(&[
            protocol,
            "protocol.headerDelay=300ms",
            "load.rate=400",
            "protocol.batchSize=500KB",
        ])
        .is(
            RunStatus::Ok,
            Resource::Batching,
            &ALL,
            "protocol.headerDelay",
        )
        .helped_by("protocol.headerDelay=20ms");
    }
}

#[test]
fn round_trips_in_every_protocol_and_to_slow_validators() {
    for protocol in [
        "protocol.name=jolteon",
        "protocol.name=moonshot",
        "protocol.name=hotstuff",
        "protocol.name=tusk",
        "protocol.name=dumbo-ng",
        "protocol.name=jumbo",
        "protocol.name=fin",
        "protocol.name=fin-ng",
        "protocol.name=simplex",
        "protocol.name=tendermint",
        "protocol.name=bullshark",
        // At its default, the header's delay would pace Mysticeti as much as these round trips do.
        "protocol={name: mysticeti, headerDelay: 20ms}",
    ] {
        plant(&[
            protocol,
            "network.rtt=100ms",
            "load.rate=400",
            "protocol.batchSize=500KB",
        ])
        .is(RunStatus::Ok, Resource::RoundTrips, &ALL, "network.rtt")
        .helped_by("network.rtt=50ms");
    }
    plant(&["faults=[{kind: slow, ids: [0, 2], delay: 100ms}]"])
        .is(RunStatus::Ok, Resource::RoundTrips, &[0, 2], "faults")
        .helped_by("faults=[{kind: slow, ids: [0, 2], delay: 10ms}]")
        .not_by(MORE_UPLOAD);
}

#[test]
fn a_search_names_what_stopped_it_and_its_trials_leave_out_the_validators() {
    let spec = "{network: {rtt: 20ms, bandwidth: 10Mbit}, protocol: {batchSize: 20KB}, load: {rate: search}, \
                warmup: 1s, duration: 4s}";
    let search = run(&plan(spec).runs[0], &costs());
    let found = search.measurement.bottleneck.unwrap();
    let opening = format!("At {} tx/s: ", search.limit.unwrap().offered_tps);
    assert!(
        found.resource == Resource::Upload && found.reason.starts_with(&opening),
        "{found:?}"
    );
    assert_eq!(search.measurement.validators.unwrap().len(), 4);
    assert!(search.trials.iter().all(|trial| trial.validators.is_none()));
}

#[test]
fn sites_merge_their_validators() {
    let sites = "committee.members=[{count: 3, site: eu-west-1}, {site: ap-northeast-1}]";
    let run = measure(&[sites, "network.rtt=null"], &costs());
    let [near, far] = run.sites.as_slice() else {
        panic!("{:?}", run.sites);
    };
    assert_eq!(
        (near.name.as_str(), near.validators.as_slice()),
        ("eu-west-1", &[0, 1, 2][..])
    );
    assert_eq!(
        (near.throughput_tps, far.throughput_tps),
        (Some(3_000.0), Some(1_000.0))
    );
    let mean = |site: &quorumbench_results::SiteReport| site.latency_ms.unwrap().mean;
    assert!(mean(far) > mean(near) + 50.0);
    assert_near(
        Some(0.75 * mean(near) + 0.25 * mean(far)),
        run.latency_ms.unwrap().mean,
        0.002,
    );
    assert_eq!(far.latency_ms, run.validators.unwrap()[3].latency_ms);
}
