//! The check of `/metrics`.

use anyhow::{Context, ensure};
use reqwest::{Method, header::CONTENT_TYPE};

use super::Committee;

/// Prometheus 3 fails a scrape that has no type, or one that it does not know.
const TEXT_TYPES: [&str; 2] = ["text/plain", "application/openmetrics-text"];

impl Committee {
    pub(super) async fn serves_metrics(&self) -> anyhow::Result<()> {
        let request = self.apis[0].request_without_token(Method::GET, "/metrics");
        let response = request.send().await?;
        let status = response.status();
        ensure!(status.is_success(), "it answered {status}");
        let advice = "send `Content-Type: text/plain; version=0.0.4`";
        let content_type = response.headers().get(CONTENT_TYPE);
        let content_type = content_type.with_context(|| format!("it has no type; {advice}"))?;
        let media_type = content_type.to_str()?.split(';').next().unwrap_or_default();
        ensure!(
            TEXT_TYPES.contains(&media_type.trim().to_lowercase().as_str()),
            "its type is {media_type:.80}; {advice}"
        );
        let page = response.text().await?;
        ensure!(
            !page.contains(&self.record.token()),
            "it shows the run's token to anyone"
        );
        let lines = page.lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            ensure!(is_sample(line), "this line is no sample: {line:.200}");
        }
        Ok(())
    }
}

/// Whether `line` has a name, perhaps labels, and then a number.
fn is_sample(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_:".contains(c));
    let starts_with_name = rest.len() < line.len() && !line.starts_with(char::is_numeric);
    let starts_with_number = |text: &str| {
        let first = text.split_whitespace().next();
        first.is_some_and(|word| word.parse::<f64>().is_ok())
    };
    let has_value = match rest.trim_start().strip_prefix('{') {
        // A label's value may hold a brace too.
        Some(labels) => labels.split('}').skip(1).any(starts_with_number),
        None => rest.starts_with([' ', '\t']) && starts_with_number(rest),
    };
    starts_with_name && has_value
}

#[cfg(test)]
mod tests {
    #[test]
    fn samples_are_told_from_other_text() {
        for line in ["up 1", "a:b_c{x=\"} y\"} +Inf 17", "a{} NaN", "a\t1e-3"] {
            assert!(super::is_sample(line), "{line}");
        }
        for line in [
            "up",
            "up one",
            "{\"up\": 1}",
            "a-b 1",
            "1a 1",
            "a{x=\"1\" 1",
        ] {
            assert!(!super::is_sample(line), "{line}");
        }
    }
}
