//! Turns a committee as it was written into one validator for each member, with whole stake.

use std::{cmp::Reverse, sync::Arc};

use super::{
    problem::Finding,
    rules::{MAX_BANDWIDTH, MAX_CORES, MIN_BANDWIDTH, MIN_CORES, Review},
    simulation_rules::machine_problem,
};
use crate::{Committee, Member, Spec, VALIDATORS, files::some_of, quantity::Stake};

pub(super) const MEMBERS: &str = "committee.members";
/// Before `top` chooses among them.
const MAX_CANDIDATES: usize = 100_000;
const MAX_NAME_CHARS: usize = 100;
const TOO_MANY_DIGITS: &str = "in the smallest unit that any stake uses, this has over 34 digits; round the stakes to fewer decimals";

pub(super) fn resolve(spec: &mut Spec, stated_size: Option<u64>, review: &mut Review) {
    let outcome = if spec.committee == Committee::default() {
        resolve_stake_list(spec)
    } else {
        resolve_members(spec, review)
    };
    if let Err(finding) = outcome {
        review.errors.push(finding);
    } else if stated_size.is_some_and(|stated| stated != spec.validators as u64) {
        let message = format!(
            "the committee has {} validators; remove this, or choose the largest with `committee.top`",
            spec.validators
        );
        review.refuse("validators", message);
    }
}

fn resolve_stake_list(spec: &mut Spec) -> Result<(), Finding> {
    let Some(stakes) = &mut spec.stake else {
        return Ok(());
    };
    if stakes.len() != spec.validators {
        let message = format!(
            "{} weights for {} validators; give one for each",
            stakes.len(),
            spec.validators
        );
        return Err(Finding::new("stake", message));
    }
    let refuse = |index, message| Finding::new(format!("stake[{index}]"), message);
    if let Some(index) = stakes.iter().position(|stake| stake.is_zero()) {
        return Err(refuse(
            index,
            "0 is out of range; give every validator some stake",
        ));
    }
    *stakes = Stake::make_whole(stakes).map_err(|index| refuse(index, TOO_MANY_DIGITS))?;
    Ok(())
}

fn resolve_members(spec: &mut Spec, review: &mut Review) -> Result<(), Finding> {
    let committee = &mut spec.committee;
    if committee.members.is_none() {
        return Err(Finding::new(
            "committee",
            "give its `file` or its `members`",
        ));
    }
    if spec.stake.is_some() {
        return Err(Finding::new(
            "stake",
            "`committee` gives the stake; remove one of the two",
        ));
    }
    if let Some(problem) = committee.name.as_deref().and_then(name_problem) {
        return Err(Finding::new("committee.name", problem));
    }
    check_members(committee.members())?;
    let mut members = expand(with_whole_stake(committee.members())?);
    leave_out_unstaked(&mut members, review);
    if let Some(top) = committee.top.take() {
        keep_largest(&mut members, top, review)?;
    }
    if !VALIDATORS.contains(&members.len()) {
        let (fewest, most) = VALIDATORS.into_inner();
        let fix = if members.len() > most {
            "choose the largest with `committee.top`"
        } else {
            "add some"
        };
        let message = format!(
            "this makes {} validators, and a committee has {fewest} to {most}; {fix}",
            members.len()
        );
        return Err(Finding::new(MEMBERS, message));
    }
    spec.validators = members.len();
    committee.members = Some(Arc::new(members));
    Ok(())
}

pub(super) fn about(index: usize, member: &Member, field: &str, message: &str) -> Finding {
    Finding::new(
        format!("{MEMBERS}[{index}].{field}"),
        format!("{}: {message}", member.title(index)),
    )
}

fn check_members(members: &[Member]) -> Result<(), Finding> {
    let has_stake = members.iter().any(|member| member.stake.is_some());
    for (index, member) in members.iter().enumerate() {
        if let Some((field, message)) = member_problem(member, has_stake) {
            return Err(about(index, member, field, &message));
        }
    }
    let candidates: usize = members.iter().map(|member| member.count.unwrap_or(1)).sum();
    if candidates > MAX_CANDIDATES {
        let message = format!(
            "this makes {candidates} validators; list at most {MAX_CANDIDATES} for `top` to choose from"
        );
        return Err(Finding::new(MEMBERS, message));
    }
    Ok(())
}

fn member_problem(member: &Member, others_have_stake: bool) -> Option<(&'static str, String)> {
    let most = *VALIDATORS.end();
    if let Some(problem) = member.name.as_deref().and_then(name_problem) {
        Some(("name", problem))
    } else if let Some(problem) = member.site.as_deref().and_then(name_problem) {
        Some(("site", problem))
    } else if member
        .count
        .is_some_and(|count| !(1..=most).contains(&count))
    {
        Some(("count", format!("use a count of 1 to {most}")))
    } else if others_have_stake && member.stake.is_none() {
        Some((
            "stake",
            "it has no stake; give it for all members or for none".into(),
        ))
    } else if member
        .cpu
        .is_some_and(|cpu| !(MIN_CORES..=MAX_CORES).contains(&cpu))
    {
        Some(("cpu", format!("use {MIN_CORES} to {MAX_CORES} cores")))
    } else if member
        .bandwidth
        .is_some_and(|it| !(MIN_BANDWIDTH..=MAX_BANDWIDTH).contains(&it))
    {
        Some((
            "bandwidth",
            format!("use a bandwidth of {MIN_BANDWIDTH} to {MAX_BANDWIDTH}"),
        ))
    } else {
        machine_problem(member.machine.as_deref(), member.disk)
    }
}

pub(super) fn name_problem(name: &str) -> Option<String> {
    let is_fine = !name.trim().is_empty()
        && name.chars().count() <= MAX_NAME_CHARS
        && !name.contains(char::is_control);
    (!is_fine).then(|| {
        format!("use a name of 1 to {MAX_NAME_CHARS} characters, on one line and without control characters")
    })
}

fn with_whole_stake(members: &[Member]) -> Result<Vec<Member>, Finding> {
    let written: Vec<Stake> = members.iter().filter_map(|member| member.stake).collect();
    let whole = Stake::make_whole(&written)
        .map_err(|index| about(index, &members[index], "stake", TOO_MANY_DIGITS))?;
    let mut members = members.to_vec();
    for (member, stake) in members.iter_mut().zip(whole) {
        member.stake = Some(stake);
    }
    Ok(members)
}

/// A member `big` with a `count` becomes `big-0`, `big-1` and so on.
fn expand(members: Vec<Member>) -> Vec<Member> {
    let mut validators = Vec::new();
    for mut member in members {
        let count = member.count.take().unwrap_or(1);
        if count == 1 {
            validators.push(member);
            continue;
        }
        // The number must not take the name beyond its limit.
        let stem = MAX_NAME_CHARS - "-999".len();
        validators.extend((0..count).map(|number| {
            Member {
                name: member
                    .name
                    .as_ref()
                    .map(|name| format!("{name:.stem$}-{number}")),
                ..member.clone()
            }
        }));
    }
    validators
}

fn leave_out_unstaked(members: &mut Vec<Member>, review: &mut Review) {
    let is_unstaked = |member: &Member| member.stake.is_some_and(Stake::is_zero);
    let listed = members.iter().enumerate();
    let unstaked: Vec<String> = listed
        .filter(|(_, member)| is_unstaked(member))
        .map(|(index, member)| member.title(index))
        .collect();
    if !unstaked.is_empty() {
        review.warn(
            MEMBERS,
            format!("left out for their zero stake: {}", some_of(&unstaked)),
        );
        members.retain(|member| !is_unstaked(member));
    }
}

/// Those that stay keep their order, and among equals the earlier stay.
fn keep_largest(members: &mut Vec<Member>, top: usize, review: &mut Review) -> Result<(), Finding> {
    const TOP: &str = "committee.top";
    let (fewest, most) = VALIDATORS.into_inner();
    if !VALIDATORS.contains(&top) {
        return Err(Finding::new(
            TOP,
            format!("{top} is out of range; use {fewest} to {most}"),
        ));
    }
    if top > members.len() {
        review.warn(
            TOP,
            format!(
                "the committee has only {} validators, so all of them run",
                members.len()
            ),
        );
    }
    let stake = |member: &Member| member.stake.map_or(1, Stake::units);
    let mut ranked: Vec<(usize, Member)> = members.drain(..).enumerate().collect();
    ranked.sort_by_key(|(_, member)| Reverse(stake(member)));
    let sum = |part: &[(usize, Member)]| {
        part.iter()
            .map(|(_, member)| stake(member) as f64)
            .sum::<f64>()
    };
    if let Some(beyond) = ranked.get(top..).filter(|beyond| !beyond.is_empty()) {
        let message = format!(
            "left out beyond the largest {top}: {} validators, with {:.1}% of the stake",
            beyond.len(),
            100.0 * sum(beyond) / sum(&ranked)
        );
        review.warn(TOP, message);
    }
    ranked.truncate(top);
    ranked.sort_by_key(|(place, _)| *place);
    members.extend(ranked.into_iter().map(|(_, member)| member));
    Ok(())
}
