//! A team's own table of round trips between sites.

use std::{borrow::Cow, collections::HashMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{distance::WITHIN_A_SITE, site_key};
use crate::{
    files::{self, Parsed, some_of},
    quantity::Span,
};

/// Once planned, it has only the committee's sites, in the committee's spelling, and no gaps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoundTrips {
    sites: Vec<String>,
    /// The place in `sites` of each [`site_key`].
    places: HashMap<String, usize>,
    /// By the places of the sender and the receiver.
    entries: HashMap<(usize, usize), Duration>,
}

impl RoundTrips {
    pub(crate) const MAX_SITES: usize = 1_000;

    pub(crate) fn too_many_sites() -> String {
        format!(
            "it has over {} sites; keep those that you use",
            Self::MAX_SITES
        )
    }

    pub(crate) fn sites(&self) -> &[String] {
        &self.sites
    }

    pub(crate) fn has(&self, site: &str) -> bool {
        self.place(site).is_some()
    }

    pub(crate) fn get(&self, from: &str, to: &str) -> Option<Duration> {
        let pair = (self.place(from)?, self.place(to)?);
        self.entries.get(&pair).copied()
    }

    fn place(&self, site: &str) -> Option<usize> {
        self.places.get(&site_key(site)).copied()
    }

    /// Adds the two sites, and their round trip unless that is a gap.
    pub(crate) fn add(
        &mut self,
        from: &str,
        to: &str,
        round_trip: Option<Duration>,
    ) -> Result<(), String> {
        let pair = (self.add_site(from)?, self.add_site(to)?);
        let Some(round_trip) = round_trip else {
            return Ok(());
        };
        match self.entries.insert(pair, round_trip) {
            Some(earlier) if earlier != round_trip => Err(format!(
                "an earlier entry gives {} from `{from:.40}` to `{to:.40}`; keep one",
                Span(earlier)
            )),
            _ => Ok(()),
        }
    }

    fn add_site(&mut self, site: &str) -> Result<usize, String> {
        if site.is_empty() {
            return Err("a site has no name".into());
        }
        let place = *self
            .places
            .entry(site_key(site))
            .or_insert(self.sites.len());
        if place == self.sites.len() {
            self.sites.push(site.into());
        }
        if self.sites.len() > Self::MAX_SITES {
            return Err(Self::too_many_sites());
        }
        Ok(place)
    }

    /// The part for those of the `wanted` sites that it has, with every gap filled. Each site comes
    /// with its number of validators.
    pub(crate) fn completed_for(&self, wanted: &[(&str, usize)]) -> Result<Parsed<Self>, String> {
        let known: Vec<_> = wanted
            .iter()
            .filter_map(|(site, validators)| Some((*site, self.place(site)?, *validators)))
            .collect();
        let mut table = Self::default();
        let mut filled = Filled::default();
        for &(from, source, validators) in &known {
            let mut routes = None;
            for &(to, target, _) in &known {
                let pair = || format!("{from} to {to}");
                let round_trip = if let Some(given) = self.entries.get(&(source, target)) {
                    *given
                } else if source == target {
                    filled
                        .within
                        .extend((validators > 1).then(|| from.to_owned()));
                    WITHIN_A_SITE
                } else if let Some(reverse) = self.entries.get(&(target, source)) {
                    filled.reversed.push(pair());
                    *reverse
                } else {
                    filled.routed.push(pair());
                    let routes = routes.get_or_insert_with(|| self.shortest_routes(source));
                    routes[target].ok_or_else(|| {
                        format!(
                            "it has no round trip from {}, even by way of other sites; add one",
                            pair()
                        )
                    })?
                };
                table.add(from, to, Some(round_trip))?;
            }
        }
        Ok(Parsed {
            content: table,
            warnings: filled.warnings(),
        })
    }

    /// Dijkstra's algorithm, with the reverse direction standing in for a gap.
    fn shortest_routes(&self, source: usize) -> Vec<Option<Duration>> {
        let mut routes = vec![None; self.sites.len()];
        routes[source] = Some(Duration::ZERO);
        let mut open: Vec<usize> = (0..self.sites.len()).collect();
        while let Some((so_far, via)) = open
            .iter()
            .filter_map(|site| Some((routes[*site]?, *site)))
            .min()
        {
            open.retain(|site| *site != via);
            for &site in &open {
                let leg = self
                    .entries
                    .get(&(via, site))
                    .or(self.entries.get(&(site, via)));
                let longer = leg.map(|leg| so_far + *leg);
                routes[site] = routes[site].into_iter().chain(longer).min();
            }
        }
        routes
    }

    fn to_csv(&self) -> csv::Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_field("")?;
        writer.write_record(&self.sites)?;
        for (source, site) in self.sites.iter().enumerate() {
            let cell = |target| {
                let entry = self.entries.get(&(source, target));
                entry.map_or(String::new(), |it| {
                    (it.as_micros() as f64 / 1e3).to_string()
                })
            };
            writer.write_field(site)?;
            writer.write_record((0..self.sites.len()).map(cell))?;
        }
        writer.flush()?;
        Ok(String::from_utf8_lossy(writer.get_ref()).into_owned())
    }
}

/// The gaps that each rule has filled.
#[derive(Default)]
struct Filled {
    reversed: Vec<String>,
    routed: Vec<String>,
    within: Vec<String>,
}

impl Filled {
    fn warnings(self) -> Vec<String> {
        let within = format!("{} within", Span(WITHIN_A_SITE));
        let rules = [
            (self.reversed, "the other direction's round trip from"),
            (self.routed, "the shortest route through other sites from"),
            (self.within, within.as_str()),
        ];
        rules
            .into_iter()
            .filter(|(gaps, _)| !gaps.is_empty())
            .map(|(gaps, rule)| {
                format!(
                    "it has a zero or a gap, so the runs use {rule} {}",
                    some_of(&gaps)
                )
            })
            .collect()
    }
}

impl Serialize for RoundTrips {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&self.to_csv().map_err(serde::ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for RoundTrips {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        files::round_trips::parse(&String::deserialize(input)?).map_err(serde::de::Error::custom)
    }
}

impl schemars::JsonSchema for RoundTrips {
    fn schema_name() -> Cow<'static, str> {
        "RoundTrips".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}
