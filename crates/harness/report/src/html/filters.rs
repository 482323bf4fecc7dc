//! The bar with a filter for each axis.

use maud::{Markup, html};
use quorumbench_spec::spelling;

use super::page::Setting;
use crate::{Study, study::Cell};

/// The bar, and each cell's place in it.
pub(super) fn render(study: &Study) -> (Markup, Vec<Setting>) {
    let mut settings: Vec<_> = (study.cells.iter())
        .map(|cell| Setting {
            label: study.label(cell),
            values: Vec::new(),
        })
        .collect();
    let mut filters: Vec<(String, Vec<String>)> = Vec::new();
    let mut add = |name: &str, value: &dyn Fn(&Cell) -> String| {
        let mut values = Vec::new();
        let mut indices = Vec::new();
        for value in study.cells.iter().map(value) {
            let known = values.iter().position(|it| *it == value);
            indices.push(known.unwrap_or(values.len()));
            if known.is_none() {
                values.push(value);
            }
        }
        if values.len() > 1 {
            filters.push((name.to_owned(), values));
            for (setting, index) in settings.iter_mut().zip(indices) {
                setting.values.push(index);
            }
        }
    };
    add("contender", &|cell| {
        study.contenders[cell.contender].clone()
    });
    for (axis, name) in study.conditions.iter().enumerate() {
        add(name, &|cell| cell.conditions[axis].clone());
    }
    add("status", &|cell| spelling(&cell.status()));
    let bar = html! {
        @if !filters.is_empty() {
            form #filters aria-label="Filters" autocomplete="off" {
                span.note { "Filter" }
                @for (name, values) in &filters {
                    details name="filter" {
                        summary { (name) }
                        div.choices { @for value in values {
                            label {
                                input type="checkbox";
                                @if value.is_empty() { "unset" } @else { (value) }
                            }
                        } }
                    }
                }
                output.note {}
                button type="reset" hidden { "Clear" }
            }
        }
    };
    (bar, settings)
}
