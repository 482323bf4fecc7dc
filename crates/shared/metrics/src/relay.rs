//! Joins several processes' pages into one, each under labels of its own.

use std::collections::BTreeMap;

use crate::Labels;

/// The format wants the lines of a family together, under one heading.
#[derive(Default)]
pub struct Relay(BTreeMap<String, Family>);

#[derive(Default)]
struct Family {
    heading: Vec<String>,
    samples: Vec<String>,
}

impl Relay {
    /// `page` is a rendered [`crate::Page`] that has none of `labels`, of which there is at least
    /// one.
    pub fn add(&mut self, page: &str, labels: &Labels) {
        let escape = |value: &str| {
            value
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
        };
        let pairs: Vec<_> = labels
            .iter()
            .map(|(name, value)| format!("{name}=\"{}\"", escape(value)))
            .collect();
        let labels = pairs.join(",");
        let mut name = "";
        for line in page.lines() {
            if line.starts_with('#') {
                name = line.split(' ').nth(2).unwrap_or_default();
                let heading = &mut self.0.entry(name.into()).or_default().heading;
                if !heading.iter().any(|known| known == line) {
                    heading.push(line.into());
                }
            } else if let Some(family) = self.0.get_mut(name)
                && let Some(end) = line.find(['{', ' '])
            {
                let (series, rest) = line.split_at(end);
                let sample = match rest.strip_prefix('{') {
                    Some(own_labels) => format!("{series}{{{labels},{own_labels}"),
                    None => format!("{series}{{{labels}}}{rest}"),
                };
                family.samples.push(sample);
            }
        }
    }

    pub fn render(self) -> String {
        let lines = self
            .0
            .into_values()
            .flat_map(|family| family.heading.into_iter().chain(family.samples));
        lines.map(|line| line + "\n").collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::{Labels, Page, Relay};

    #[test]
    fn a_relayed_page_reads_as_if_its_labels_had_been_there_from_the_start() {
        let mut relay = Relay::default();
        let mut direct = Page::default();
        let fill = |page: &mut Page, labels: &Labels| {
            page.add("b_total", "B.", labels, 1.0);
            page.add("a", "A.", &labels.with("queue", "x y"), 2.0);
        };
        for value in ["plain", "\"} 1\nup{a=\"\\"] {
            let mut page = Page::default();
            let labels = Labels::default().with("folder", value);
            fill(&mut page, &Labels::default());
            relay.add(&page.render(), &labels);
            fill(&mut direct, &labels);
        }
        let text = relay.render();
        assert_eq!((text.lines().count(), &text), (8, &direct.render()));
    }
}
