//! The JSON in which chains print their validators.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use super::Parsed;
use crate::{Member, quantity::Stake};

const KNOWN: &str =
    "give what `solana validators --output json` or CometBFT's `/validators` prints, or a CSV";

/// Solana's names, with CometBFT's as aliases.
#[derive(Deserialize)]
struct Validator {
    #[serde(rename = "identityPubkey", alias = "address")]
    name: String,
    #[serde(rename = "activatedStake", alias = "voting_power")]
    stake: Stake,
    #[serde(default)]
    delinquent: bool,
}

/// `text` may hold several of CometBFT's pages, one after another or in a list.
pub(super) fn parse(text: &str) -> Result<Parsed<Vec<Member>>, String> {
    let mut pages = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter() {
        match document.map_err(|error| format!("not valid JSON: {error}"))? {
            Value::Array(list) => pages.extend(list),
            page => pages.push(page),
        }
    }
    let pages: Vec<&Value> = pages
        .iter()
        .map(|page| page.get("result").unwrap_or(page))
        .collect();
    let mut validators = Vec::new();
    for page in &pages {
        let list = page["validators"]
            .as_array()
            .ok_or_else(|| format!("it has no list of `validators`; {KNOWN}"))?;
        for (index, entry) in list.iter().enumerate() {
            let validator = Validator::deserialize(entry)
                .map_err(|error| format!("validators[{index}]: {error}; {KNOWN}"))?;
            validators.push(validator);
        }
    }
    check_whole_set(&pages, &validators)?;
    Ok(without_delinquent(validators))
}

fn check_whole_set(pages: &[&Value], validators: &[Validator]) -> Result<(), String> {
    let [first, ..] = pages else {
        return Err(format!("it has no list of `validators`; {KNOWN}"));
    };
    if pages
        .iter()
        .any(|page| page["block_height"] != first["block_height"])
    {
        return Err(
            "its pages are from different heights; ask for each with the same `height`".into(),
        );
    }
    let distinct: HashSet<&str> = validators.iter().map(|it| it.name.as_str()).collect();
    if pages.len() > 1 && distinct.len() < validators.len() {
        return Err("a validator is on two of its pages; give each page once".into());
    }
    match crate::spelling(&first["total"]).parse::<usize>() {
        Ok(total) if total != validators.len() => Err(format!(
            "it has {} of the set's {total} validators, so it is not the whole set; \
             append the other pages to the file, from `/validators?per_page=100&page=2` on",
            validators.len()
        )),
        _ => Ok(()),
    }
}

fn without_delinquent(validators: Vec<Validator>) -> Parsed<Vec<Member>> {
    let stake = |list: &[Validator]| list.iter().map(|it| it.stake.units() as f64).sum::<f64>();
    let total = stake(&validators);
    let (delinquent, active): (Vec<_>, Vec<_>) =
        validators.into_iter().partition(|it| it.delinquent);
    let mut warnings = Vec::new();
    if !delinquent.is_empty() {
        warnings.push(format!(
            "left out as delinquent: {} validators, with {:.2}% of the stake",
            delinquent.len(),
            100.0 * stake(&delinquent) / total.max(1.0)
        ));
    }
    let member = |validator: Validator| Member {
        name: Some(validator.name),
        stake: Some(validator.stake),
        ..Member::default()
    };
    Parsed {
        content: active.into_iter().map(member).collect(),
        warnings,
    }
}
