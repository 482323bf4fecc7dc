//! The file that holds a user's choice of Terraform's variables.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, bail, ensure};
use ipnet::Ipv4Net;

use crate::{
    Options,
    bucket::{self, Bucket},
    program, terraform,
};

const ADDRESSES: &str = "api_allowed_cidrs";
const EMAILS: &str = "budget_emails";
/// The name of a testbed that is chosen with `TESTBED` alone.
const DEFAULT_NAME: &str = "quorumbench";

/// Fetches the settings of a testbed that another checkout has made, unless this one has its own.
/// `is_choosing` says that the user gave `TESTBED`, so that only a testbed of the default name is
/// looked for.
pub fn restore(
    options: &Options,
    bucket: Option<&Bucket>,
    is_choosing: bool,
) -> anyhow::Result<()> {
    if options.settings.exists() {
        return Ok(());
    }
    let known = match bucket {
        Some(bucket) => bucket.testbeds()?,
        None => Vec::new(),
    };
    let name = match (options.name.as_deref(), known.as_slice()) {
        (Some(name), _) => name,
        (None, _) if is_choosing => DEFAULT_NAME,
        (None, [only]) => only,
        (None, []) => return Ok(()),
        (None, _) => bail!(
            "TESTBED_NAME: the account has several testbeds; name one of: {}",
            known.join(", ")
        ),
    };
    if let Some(bucket) = bucket
        && known.iter().any(|it| it == name)
    {
        fs::write(&options.settings, bucket.read(name, bucket::SETTINGS)?)?;
        eprintln!(
            "Took the settings of testbed {name} from the account, into {}.",
            options.settings.display()
        );
    } else {
        ensure!(
            options.name.is_none(),
            "TESTBED_NAME: the account has no {name}; it has: {}",
            known.join(", ")
        );
    }
    Ok(())
}

/// Writes the user's choices, and changes nothing when one is refused.
pub fn choose(
    options: &Options,
    testbed: Option<&str>,
    emails: Option<&str>,
) -> anyhow::Result<()> {
    let file = &options.settings;
    let stored = if file.exists() {
        Some(fs::read_to_string(file)?)
    } else {
        None
    };
    let mut text = match (testbed.map(read_testbed).transpose()?, stored) {
        (Some(chosen), Some(stored)) => {
            let is_same = infrastructure_lines(&chosen) == infrastructure_lines(&stored);
            ensure!(
                is_same,
                "TESTBED: {} holds another choice; leave TESTBED out to keep that, or edit or remove the file",
                file.display()
            );
            stored
        }
        (Some(text), None) | (None, Some(text)) => text,
        (None, None) => {
            bail!("choose a testbed, as in: make cloud-up TESTBED=jumbo ALLOW=203.0.113.5/32")
        }
    };
    if let Some(allow) = &options.allow {
        text = set(&text, ADDRESSES, &ranges(allow)?)?;
    }
    ensure!(has(&text, ADDRESSES), "{}", ALLOW_ADVICE);
    if let Some(emails) = emails {
        text = set(&text, EMAILS, &addresses(emails)?)?;
    } else if !has(&text, EMAILS) {
        let email = git_email()
            .context("EMAIL: say where budget alerts should go, as in EMAIL=you@example.org")?;
        eprintln!("Budget alerts go to {email}, which is git's; EMAIL= names another address.");
        text = set(&text, EMAILS, &addresses(&email)?)?;
    }
    Ok(fs::write(file, text)?)
}

const ALLOW_ADVICE: &str =
    "ALLOW: give the public addresses that may reach the clusters, as in ALLOW=203.0.113.5/32";

/// Parses a list of address ranges. A single address stands for its own /32.
pub fn ranges(allow: &str) -> anyhow::Result<Vec<String>> {
    let range = |text: &str| {
        text.parse::<Ipv4Net>()
            .ok()
            .or(text.parse::<std::net::Ipv4Addr>().ok().map(Ipv4Net::from))
    };
    let ranges: Option<Vec<_>> = items(allow)
        .map(|text| Some(range(text)?.to_string()))
        .collect();
    ranges
        .filter(|ranges| !ranges.is_empty())
        .context(ALLOW_ADVICE)
}

fn addresses(emails: &str) -> anyhow::Result<Vec<String>> {
    // Terraform would expand some other characters.
    let is_plain = |email: &str| {
        email
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "@.+-_'".contains(c))
    };
    ensure!(
        items(emails).all(|it| is_plain(it) && it.contains('@')),
        "EMAIL: write it like you@example.org"
    );
    Ok(items(emails).map(String::from).collect())
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';', ' ']).filter(|item| !item.is_empty())
}

fn git_email() -> Option<String> {
    let email = program::output(Command::new("git").args(["config", "user.email"])).ok()?;
    Some(email.trim().to_owned()).filter(|email| email.contains('@') && !email.contains("noreply"))
}

fn read_testbed(name: &str) -> anyhow::Result<String> {
    let folder = Path::new(terraform::FOLDER).join("testbeds");
    let mut known = Vec::new();
    for entry in fs::read_dir(&folder)? {
        let file = entry?.file_name();
        if let Some(stem) = file.to_string_lossy().strip_suffix(".tfvars") {
            known.push(stem.to_owned());
        }
    }
    known.sort();
    ensure!(
        known.iter().any(|it| it == name),
        "TESTBED: use one of: {}",
        known.join(", ")
    );
    Ok(fs::read_to_string(folder.join(format!("{name}.tfvars")))?)
}

fn assigns(line: &str, variable: &str) -> bool {
    line.split_once('=')
        .is_some_and(|(name, _)| name.trim() == variable)
}

fn has(text: &str, variable: &str) -> bool {
    text.lines().any(|line| assigns(line, variable))
}

/// The lines that say what is made, without white space, comments, allowed addresses and emails.
fn infrastructure_lines(text: &str) -> Vec<String> {
    let lines = text
        .lines()
        .filter(|line| !assigns(line, ADDRESSES) && !assigns(line, EMAILS));
    let bare = lines.map(|line| line.split_whitespace().collect::<String>());
    bare.filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect()
}

/// Returns `text` with `variable` set to `list`.
fn set(text: &str, variable: &str, list: &[String]) -> anyhow::Result<String> {
    let (old, kept): (Vec<_>, Vec<_>) = text.lines().partition(|line| assigns(line, variable));
    ensure!(
        old.iter().all(|line| line.contains(']')),
        "{variable} takes several lines of the settings; edit it there"
    );
    Ok(format!(
        "{}\n{variable} = {}\n",
        kept.join("\n"),
        serde_json::to_string(list)?
    ))
}
