//! Manifests as users write them, and the plans or the errors that they give.
#![allow(clippy::unwrap_used)]

mod expansion;
mod mistakes;
mod spellings;
mod warnings;

use quorumbench_spec::{plan::Plan, settings::lookup};

const HEADER: &str =
    "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: test}\nspec:\n";

/// `spec` starts on line 5.
fn plan_with(spec: &str, sets: &[&str]) -> Result<Plan, String> {
    let body: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    let sets: Vec<_> = sets.iter().map(|set| set.to_string()).collect();
    Plan::from_yaml(&format!("{HEADER}{body}"), &sets).map_err(|problems| {
        problems
            .iter()
            .map(|problem| problem.render("m.yaml") + "\n")
            .collect()
    })
}

fn values(spec: &str, sets: &[&str], path: &str) -> Vec<String> {
    plan_with(spec, sets)
        .unwrap()
        .cells
        .iter()
        .map(|cell| lookup(cell, path).unwrap_or_default())
        .collect()
}
