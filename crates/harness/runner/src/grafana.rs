//! Builds links to the live dashboard in Grafana.

use std::str::FromStr;

use quorumbench_results::time::unix_seconds;
use reqwest::Url;

const MAX_URL_BYTES: usize = 256;
/// Ends the dashboard's time after the run's results have been scraped, which is every 15 seconds.
const MARGIN_SECONDS: i64 = 20;

/// Where users reach Grafana.
#[derive(Clone, Debug)]
pub struct Grafana(Url);

impl FromStr for Grafana {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |url: &Url| {
            ["http", "https"].contains(&url.scheme())
                && url.password().is_none()
                && text.len() <= MAX_URL_BYTES
        };
        let advice = "use an address like http://localhost:3000, of up to 256 characters and without a password";
        Url::parse(text)
            .ok()
            .filter(is_plain)
            .map(Self)
            .ok_or(advice.into())
    }
}

impl Grafana {
    /// The address of the live dashboard over the time of one run. For a run that has not ended,
    /// the range ends at `now`.
    pub fn link(
        &self,
        results: &str,
        run: &str,
        started_at: &str,
        finished_at: Option<&str>,
    ) -> String {
        let millis = |time: &str, margin: i64| {
            unix_seconds(time).map(|time| (1_000 * (time + margin)).to_string())
        };
        let mut url = self.0.clone();
        url.set_path(&format!(
            "{}/d/quorumbench-live",
            self.0.path().trim_end_matches('/')
        ));
        url.query_pairs_mut()
            .append_pair("var-results", results)
            .append_pair("var-run", run)
            .append_pair("from", &millis(started_at, 0).unwrap_or("now-5m".into()))
            .append_pair(
                "to",
                &finished_at
                    .and_then(|time| millis(time, MARGIN_SECONDS))
                    .unwrap_or("now".into()),
            );
        url.into()
    }
}

#[cfg(test)]
mod tests {
    use super::Grafana;

    #[test]
    fn a_link_keeps_the_prefix_and_names_stay_text() {
        let grafana: Grafana = "https://example.org/grafana/?orgId=2".parse().unwrap();
        assert_eq!(
            grafana.link(
                "a&b #",
                "c-0",
                "1970-01-01T00:01:00Z",
                Some("1970-01-01T00:02:00Z")
            ),
            "https://example.org/grafana/d/quorumbench-live?orgId=2&var-results=a%26b+%23&var-run=c-0&from=60000&to=140000"
        );
        for refused in [
            "localhost:3000",
            "javascript:alert(1)",
            "http://me:secret@example.org",
        ] {
            assert!(refused.parse::<Grafana>().is_err(), "{refused}");
        }
    }
}
