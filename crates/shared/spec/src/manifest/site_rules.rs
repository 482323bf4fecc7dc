//! Gives each place one name, and checks that every pair of sites has a round trip.

use std::{collections::HashMap, sync::Arc};

use super::{
    committee_rules::{MEMBERS, about, name_problem},
    problem::{Finding, suggest_site},
    rules::Review,
};
use crate::{
    Emulator, Member, Profile, Spec,
    quantity::Coordinates,
    topology::{Origin, regions, site_key},
};

const ROUND_TRIPS: &str = "network.roundTrips";
/// Two members that name the same site and are farther apart are in different towns of that name.
const WIDEST_SITE_KM: f64 = 100.0;

pub(super) fn resolve(spec: &mut Spec, review: &mut Review) {
    let outcome = check_sources(spec)
        .and_then(|()| name_sites(spec))
        .and_then(|()| complete_table(spec, review))
        .and_then(|()| check_pairs(spec));
    review.errors.extend(outcome.err());
}

/// Refuses settings that would override one another.
fn check_sources(spec: &Spec) -> Result<(), Finding> {
    let network = &spec.network;
    let members_have_sites = spec.committee.has_sites();
    let refuse = |path, message: &str| Err(Finding::new(path, message));
    if members_have_sites && network.profile == Profile::Aws4Regions {
        return refuse(
            "network.profile",
            "the committee has its own sites; use another profile",
        );
    }
    if members_have_sites && network.regions.is_some() {
        return refuse(
            "network.regions",
            "the committee has its own sites; remove this",
        );
    }
    if network.rtt.is_some() && network.regions.is_some() {
        return refuse(
            "network.rtt",
            "`regions` already gives every round trip; remove one of the two",
        );
    }
    if network.rtt.is_some() && network.round_trips.is_some() {
        return refuse(
            "network.rtt",
            "`roundTrips` already gives every round trip; remove one of the two",
        );
    }
    if network.round_trips.is_some() && !members_have_sites && network.regions.is_none() {
        return refuse(
            ROUND_TRIPS,
            "no validator has a site; give each member one, or list some in `network.regions`",
        );
    }
    let Some(listed) = &network.regions else {
        return Ok(());
    };
    if !(1..=spec.validators).contains(&listed.len()) {
        let message = format!(
            "list 1 to {} regions, so that each gets a validator",
            spec.validators
        );
        return refuse("network.regions", &message);
    }
    listed
        .iter()
        .enumerate()
        .try_for_each(|(index, site)| match name_problem(site) {
            Some(problem) => Err(Finding::new(format!("network.regions[{index}]"), problem)),
            None => Ok(()),
        })
}

/// Afterwards the validators of one site have the same spelling of it, and the same coordinates.
fn name_sites(spec: &mut Spec) -> Result<(), Finding> {
    let mut spellings = Spellings::default();
    for site in spec.network.regions.iter_mut().flatten() {
        *site = spellings.first(site);
    }
    if !spec.committee.has_sites() {
        return Ok(());
    }
    let mut members = spec.committee.members().to_vec();
    let mut places: HashMap<String, Coordinates> = HashMap::new();
    for (index, member) in members.iter_mut().enumerate() {
        let mut site = spellings.first(&site_of(index, member)?);
        if let Some(here) = member.coordinates {
            if places
                .get(&site)
                .is_some_and(|first| first.km_to(here) > WIDEST_SITE_KM)
            {
                site = format!("{site:.50} ({here})");
            }
            places.entry(site.clone()).or_insert(here);
        }
        member.site = Some(site);
    }
    for member in &mut members {
        member.coordinates = member
            .site
            .as_ref()
            .and_then(|site| places.get(site))
            .copied();
    }
    spec.committee.members = Some(Arc::new(members));
    Ok(())
}

/// A site may be written as coordinates, and coordinates alone name their site.
fn site_of(index: usize, member: &mut Member) -> Result<String, Finding> {
    let written = member.site.as_ref().and_then(|site| site.parse().ok());
    match (&member.site, written, member.coordinates) {
        (Some(site), None, _) => Ok(site.clone()),
        (_, Some(here), _) | (None, _, Some(here)) => {
            member.coordinates = member.coordinates.or(Some(here));
            Ok(Coordinates::to_string(&here))
        }
        (None, None, None) => {
            let message =
                "it has no site, and other members have one; give it a site or coordinates";
            Err(about(index, member, "site", message))
        }
    }
}

#[derive(Default)]
struct Spellings(HashMap<String, String>);

impl Spellings {
    /// AWS's own spelling of a region, or else the first that was seen of this site.
    fn first(&mut self, site: &str) -> String {
        let key = site_key(site);
        if regions::is_region(&key) {
            return key;
        }
        self.0
            .entry(key)
            .or_insert_with(|| site.trim().into())
            .clone()
    }
}

fn complete_table(spec: &mut Spec, review: &mut Review) -> Result<(), Finding> {
    let Some(table) = &spec.network.round_trips else {
        return Ok(());
    };
    let topology = spec.topology();
    let groups = topology.by_site();
    let sites = topology.sites();
    let wanted: Vec<_> = sites
        .iter()
        .map(|site| (*site, groups[&Some(*site)].len()))
        .collect();
    // Only the whole table can suggest a name.
    let is_unknown =
        |site: &str| !table.has(site) && topology.coordinates(groups[&Some(site)][0]).is_none();
    let none_is_known = sites.iter().all(|site| !table.has(site));
    if let Some(site) = sites.iter().find(|site| none_is_known || is_unknown(site)) {
        let known: Vec<&str> = table.sites().iter().map(String::as_str).collect();
        let fix = suggest_site(site, &known).unwrap_or("add it there".into());
        let message = format!("`network.roundTrips` has no site `{site}`; {fix}");
        return Err(about_site(spec, groups[&Some(*site)][0], &message));
    }
    let completed = table
        .completed_for(&wanted)
        .map_err(|message| Finding::new(ROUND_TRIPS, message))?;
    for warning in completed.warnings {
        review.warn(ROUND_TRIPS, warning);
    }
    spec.network.round_trips = Some(Arc::new(completed.content));
    Ok(())
}

fn check_pairs(spec: &Spec) -> Result<(), Finding> {
    let topology = spec.topology();
    let firsts: Vec<usize> = topology.first_of_each_site().collect();
    let is_real = spec.network.emulator == Emulator::None;
    for &validator in &firsts {
        let site = topology.site(validator).unwrap_or_default();
        if is_real && !regions::is_site_name(site) {
            let message = format!(
                "with `emulator: none`, a site is one of your clusters; name it with {}",
                regions::SITE_NAMES
            );
            return Err(about_site(spec, validator, &message));
        }
        if !is_real && topology.origin(validator, validator) == Origin::Unknown {
            return Err(about_site(spec, validator, &unknown_site(site)));
        }
    }
    if is_real {
        return Ok(());
    }
    let has_no_coordinates = |validator: &&usize| topology.coordinates(**validator).is_none();
    for &from in firsts.iter().filter(has_no_coordinates) {
        if let Some(&to) = firsts
            .iter()
            .find(|to| topology.origin(from, **to) == Origin::Unknown)
        {
            let message = format!(
                "`network.roundTrips` has no site `{}`; add it there, or give `{}` coordinates too",
                topology.site(to).unwrap_or_default(),
                topology.site(from).unwrap_or_default()
            );
            return Err(about_site(spec, to, &message));
        }
    }
    Ok(())
}

fn unknown_site(site: &str) -> String {
    match regions::misspelt(site) {
        Some(region) => format!("unknown region `{site}`; did you mean `{region}`?"),
        None => format!(
            "`{site}` is not an AWS region; give its round trips in `network.roundTrips`, or a member's \
             `coordinates` (a site of your own clusters needs `emulator: none`)"
        ),
    }
}

/// A finding at the place that gives `validator` its site.
fn about_site(spec: &Spec, validator: usize, message: &str) -> Finding {
    if spec.network.regions.is_some() {
        return Finding::new(format!("network.regions[{validator}]"), message);
    }
    // `count` and `top` have moved the members, so an index would point at another.
    Finding::new(MEMBERS, message)
}
