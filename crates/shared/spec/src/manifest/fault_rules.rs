//! The limits on planned faults.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use super::{
    problem::{Finding, suggest_site},
    rules::{MAX_BANDWIDTH, MIN_BANDWIDTH},
};
use crate::{
    Emulator, Episode, Fault, FaultKind, Pick, Spec, Topology,
    files::some_of,
    quantity::{Count, Percent, Span},
    spelling,
};

const MAX_FAULTS: usize = 32;
const MAX_EPISODES: usize = 200;
const SHORTEST_FAULT: Span = Span::millis(100);

/// The field of a fault that is wrong, and how to mend it; `None` when nothing is.
type Mistake = Option<(&'static str, String)>;

pub(super) fn check(spec: &Spec) -> Vec<Finding> {
    if spec.faults.len() > MAX_FAULTS {
        return vec![Finding::new("faults", format!("list at most {MAX_FAULTS}"))];
    }
    let topology = spec.topology();
    let victims: Vec<_> = spec
        .faults
        .iter()
        .map(|fault| fault.victims(topology))
        .collect();
    let finding = |(index, fault): (usize, &Fault)| {
        let mistake = check_victims(spec, fault, &victims[index])
            .or_else(|| check_links(spec, fault))
            .or_else(|| check_times(spec, index, &victims));
        mistake.map(|(field, message)| Finding::new(format!("faults[{index}].{field}"), message))
    };
    spec.faults.iter().enumerate().filter_map(finding).collect()
}

/// Warns of faults that are allowed, but will not give the figures that their author expects. The
/// faults must have passed [`check`].
pub(super) fn warnings(spec: &Spec) -> Vec<Finding> {
    let timeout = spec.protocol.timeout;
    let longest = spec.topology().longest_round_trip();
    let too_slow = |(index, fault): (usize, &Fault)| {
        let (field, round_trip, whose) = match (fault.rtt, fault.delay) {
            (Some(rtt), _) => ("rtt", rtt.0, "every round"),
            (_, Some(delay)) => ("delay", longest + 2 * delay.0, "these validators' rounds"),
            _ => return None,
        };
        // As for the network's own round trip, a round takes three one-way delays.
        let round = Span(3 * round_trip / 2);
        let message = format!(
            "with a round trip of {}, a round takes up to {round} and passes protocol.timeout, which is {timeout}, \
             so {whose} may time out; use a timeout of {} or more",
            Span(round_trip),
            Span(2 * round.0),
        );
        (round.0 >= spec.protocol.longest_timeout())
            .then(|| Finding::new(format!("faults[{index}].{field}"), message))
    };
    let mut warnings = Vec::new();
    if spec.protocol.name.traits().has_leaders {
        warnings.extend(spec.faults.iter().enumerate().filter_map(too_slow));
    }
    if let Some(message) = spec.worst_rotation_warning() {
        warnings.push(Finding::new("duration", message));
    }
    warnings
}

fn check_victims(spec: &Spec, fault: &Fault, victims: &[usize]) -> Mistake {
    let size = spec.validators;
    let most = if fault.kind == FaultKind::Partition {
        size - 1
    } else {
        size
    };
    let topology = spec.topology();
    let ways = [
        ("ids", fault.ids.is_some()),
        ("stake", fault.stake.is_some()),
        ("validators", fault.validators.is_some()),
        ("site", fault.site.is_some()),
    ];
    let given: Vec<_> = ways
        .into_iter()
        .filter_map(|(field, is_given)| is_given.then_some(field))
        .collect();
    let field = given.first().copied().unwrap_or("validators");
    let is_one_way = matches!(given.as_slice(), [_] | ["stake" | "validators", "site"]);
    if !fault.kind.applies_to(spec.protocol.name) {
        Some((
            "kind",
            format!(
                "`{}` has nothing that this could abuse; use a protocol such as `dumbo-ng` or `jumbo`",
                spelling(&spec.protocol.name)
            ),
        ))
    } else if fault.pick.is_some() && fault.validators.is_none() && fault.stake.is_none() {
        Some((
            "pick",
            "applies only with `validators` or `stake`; remove it".into(),
        ))
    } else if fault.kind == FaultKind::Network {
        (!given.is_empty()).then(|| {
            (
                field,
                "`network` changes every link; remove this, or use `kind: slow`".into(),
            )
        })
    } else if !is_one_way {
        Some((
            field,
            "give either `validators`, as in `1` or `f`, or `ids`, as in `[0, 2]`, or a `site`, or a share of the `stake`".into(),
        ))
    } else if let Some(message) = fault
        .site
        .as_ref()
        .and_then(|site| unknown_site(topology, site))
    {
        Some(("site", message))
    } else if fault.stake > Some(Percent::ALL) {
        Some(("stake", "use at most 100%".into()))
    } else if victims.iter().any(|id| *id >= size)
        || BTreeSet::from_iter(victims).len() < victims.len()
    {
        Some((
            field,
            format!("name validators from 0 to {}, once each", size - 1),
        ))
    } else if victims.is_empty()
        && (fault.stake.is_some() || fault.validators == Some(Count::Tolerated))
    {
        Some((field, none_picked(topology, fault)))
    } else if fault.site.is_some()
        && matches!(fault.validators, Some(Count::Exactly(count)) if count > victims.len())
    {
        Some((
            field,
            format!("this site has only {}; ask for no more", victims.len()),
        ))
    } else if !(1..=most).contains(&victims.len())
        || matches!(fault.validators, Some(Count::Exactly(count)) if count > most)
    {
        Some((field, format!("this must come to 1 to {most} validators")))
    } else {
        None
    }
}

pub(super) fn unknown_site(topology: Topology, site: &str) -> Option<String> {
    let known = topology.sites();
    if known.is_empty() {
        return Some(
            "no validator has a site; give `network.regions`, or each member a `site`".into(),
        );
    }
    topology.at_site(site).is_empty().then(|| {
        let names: Vec<String> = known.iter().map(|name| format!("`{name}`")).collect();
        let fix = suggest_site(site, &known)
            .unwrap_or_else(|| format!("the sites are {}", some_of(&names)));
        format!("no validator is at `{site:.100}`; {fix}")
    })
}

/// The message for `validators: f` or `stake` when that picks nobody.
fn none_picked(topology: Topology, fault: &Fault) -> String {
    if fault.stake.is_some() || fault.site.is_some() || fault.pick == Some(Pick::Largest) {
        return "the first validator that this picks already has more stake; raise the share, or give `validators: 1`".into();
    }
    let tolerated = topology.tolerated_stake();
    let lightest = topology
        .validators()
        .min_by_key(|validator| topology.stake(*validator))
        .unwrap_or(0);
    format!(
        "this stake tolerates faults of {tolerated} in all, and so none of the last validators, which `f` picks; \
         name lighter ones, as in `ids: [{lightest}]`, or list the stake from heavy to light"
    )
}

fn check_links(spec: &Spec, fault: &Fault) -> Mistake {
    let is_slow = fault.kind == FaultKind::Slow;
    let is_network = fault.kind == FaultKind::Network;
    let changes_nothing = fault.delay.or(fault.rtt).is_none() && fault.bandwidth.is_none();
    if fault.delay.is_some() && !is_slow {
        Some(("delay", "applies only with `kind: slow`; remove it".into()))
    } else if fault.rtt.is_some() && !is_network {
        Some((
            "rtt",
            "applies only with `kind: network`; `slow` takes a `delay`".into(),
        ))
    } else if fault.bandwidth.is_some() && !is_slow && !is_network {
        Some((
            "bandwidth",
            "applies only with `kind: slow` or `kind: network`; remove it".into(),
        ))
    } else if changes_nothing && (is_slow || is_network) {
        let time = if is_slow { "delay" } else { "rtt" };
        Some((
            "kind",
            format!("say what changes, as in `{time}: 200ms` or `bandwidth: 10Mbit`"),
        ))
    } else if fault.delay > Some(Span::secs(5)) {
        Some(("delay", "use at most 5s".into()))
    } else if fault.rtt > Some(Span::secs(10)) {
        Some(("rtt", "use at most 10s".into()))
    } else if fault
        .rtt
        .is_some_and(|rtt| spec.network.jitter.0 > rtt.0 / 2)
    {
        Some((
            "rtt",
            format!(
                "must be at least twice network.jitter, which is {}",
                spec.network.jitter
            ),
        ))
    } else if fault
        .bandwidth
        .is_some_and(|limit| !(MIN_BANDWIDTH..=MAX_BANDWIDTH).contains(&limit))
    {
        Some((
            "bandwidth",
            format!("use {MIN_BANDWIDTH} to {MAX_BANDWIDTH}"),
        ))
    } else if is_network && matches!(spec.network.emulator, Emulator::None | Emulator::ChaosMesh) {
        let emulator = spelling(&spec.network.emulator);
        Some((
            "kind",
            format!("`emulator: {emulator}` cannot change the network during a run; use `auto`"),
        ))
    } else {
        None
    }
}

fn check_times(spec: &Spec, index: usize, victims: &[Vec<usize>]) -> Mistake {
    let fault = &spec.faults[index];
    let load_end = Span(spec.warmup.0 + spec.duration.0);
    if fault.at >= load_end {
        Some((
            "at",
            format!("the window ends at {load_end}; begin earlier"),
        ))
    } else if fault.length.is_some_and(|length| length < SHORTEST_FAULT) {
        Some((
            "for",
            format!("use {SHORTEST_FAULT} or more, or leave it out for a fault that lasts"),
        ))
    } else if fault
        .length
        .is_some_and(|length| fault.at.0 + length.0 > load_end.0)
    {
        Some((
            "for",
            format!(
                "the window ends at {load_end}; end earlier, or leave it out for a fault that lasts"
            ),
        ))
    } else if fault.every.is_some_and(|every| {
        fault
            .length
            .is_none_or(|length| every.0 < length.0 + SHORTEST_FAULT.0)
    }) {
        Some((
            "every",
            format!("needs a `for` that is at least {SHORTEST_FAULT} shorter"),
        ))
    } else if spec.episodes_of(index).nth(MAX_EPISODES).is_some() {
        Some((
            "every",
            format!("this repeats the fault over {MAX_EPISODES} times; use a longer interval"),
        ))
    } else if fault.kind == FaultKind::Crash
        && (0..index).any(|earlier| crashes_overlap(spec, victims, earlier, index))
    {
        Some((
            "at",
            "an earlier crash has one of these validators down then; leave time between them"
                .into(),
        ))
    } else {
        None
    }
}

fn crashes_overlap(spec: &Spec, victims: &[Vec<usize>], earlier: usize, crash: usize) -> bool {
    let are_down_together = || {
        let end = |episode: &Episode| episode.end.unwrap_or(Duration::MAX);
        let mut theirs = spec.episodes_of(earlier).take(MAX_EPISODES).peekable();
        // Both come in order of time, so each is passed once.
        spec.episodes_of(crash).any(|ours| {
            while theirs.next_if(|other| end(other) < ours.start).is_some() {}
            theirs.peek().is_some_and(|other| other.start <= end(&ours))
        })
    };
    let share_a_victim = || {
        !HashSet::<_>::from_iter(&victims[earlier])
            .is_disjoint(&HashSet::from_iter(&victims[crash]))
    };
    spec.faults[earlier].kind == FaultKind::Crash && are_down_together() && share_a_victim()
}
