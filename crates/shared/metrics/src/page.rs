//! One answer to a scrape.

use std::collections::BTreeMap;

use prometheus::{
    TextEncoder,
    proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType},
};

use crate::Labels;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Every name gets the prefix `quorumbench_`. Samples may come in any order.
#[derive(Default)]
pub struct Page(BTreeMap<&'static str, MetricFamily>);

impl Page {
    /// A name that ends in `_total` is a counter's, and any other a gauge's.
    pub fn add(&mut self, name: &'static str, help: &str, labels: &Labels, value: f64) {
        let mut metric = metric(labels);
        let kind = if name.ends_with("_total") {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
            MetricType::COUNTER
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
            MetricType::GAUGE
        };
        self.push(name, help, kind, metric);
    }

    /// `counts` has one entry for each of `bounds`, and a last one for what lies above them all.
    pub(crate) fn add_histogram(
        &mut self,
        name: &'static str,
        help: &str,
        labels: &Labels,
        bounds: &[f64],
        counts: &[u64],
        sum: f64,
    ) {
        let buckets = bounds.iter().enumerate().map(|(index, bound)| {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(*bound);
            bucket.set_cumulative_count(counts[..=index].iter().sum());
            bucket
        });
        let mut histogram = Histogram::default();
        let mut metric = metric(labels);
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(counts.iter().sum());
        histogram.set_sample_sum(sum);
        metric.set_histogram(histogram);
        self.push(name, help, MetricType::HISTOGRAM, metric);
    }

    fn push(&mut self, name: &'static str, help: &str, kind: MetricType, metric: Metric) {
        let family = self.0.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("quorumbench_{name}"));
            family.set_help(help.into());
            family.set_field_type(kind);
            family
        });
        family.mut_metric().push(metric);
    }

    pub fn render(self) -> String {
        // The encoder refuses only a family without a name or without samples.
        TextEncoder::new()
            .encode_to_string(&self.0.into_values().collect::<Vec<_>>())
            .unwrap_or_default()
    }
}

fn metric(labels: &Labels) -> Metric {
    let pairs = labels.iter().map(|(name, value)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.into());
        pair
    });
    Metric::from_label(pairs.collect())
}
