//! An engine in any language, which speaks in lines on its standard input and output.
//! `docs/engines.md` describes the lines.

use std::{ffi::OsString, process::Stdio, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;
use parking_lot::Mutex;
use quorumbench_contract::{Hex, ValidatorStatus};
use serde::Deserialize;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout, Command},
    sync::mpsc,
    time::timeout,
};

use crate::{
    Engine, Failures, child,
    engine::{Description, Setup, Started},
    ledger::{Ledger, Tag},
};

const DESCRIPTION_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_LINE_BYTES: u64 = 256 << 20;
/// So many characters of base64 hold a [`Tag`].
const TAG_CHARACTERS: usize = 16;

pub struct Piped {
    description: Description,
    process: u32,
    /// Until the engine has its assignment.
    pipes: Option<(ChildStdin, BufReader<ChildStdout>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum Line {
    Status(Box<ValidatorStatus>),
    Commit {
        height: u64,
        hash: Hex,
        transactions: Vec<String>,
    },
}

impl Piped {
    /// Starts the program, and waits for its first line.
    pub async fn start(command: &[OsString], failures: &Failures) -> anyhow::Result<Self> {
        let (program, arguments) = command.split_first().context("no program")?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let spawned = child::spawn(&mut command, failures)?;
        let (input, output) = spawned.input.zip(spawned.output).context("no pipes")?;
        let mut output = BufReader::new(output);
        let line = tokio::select! {
            line = timeout(DESCRIPTION_TIMEOUT, next_line(&mut output)) => line,
            failure = failures.first() => return Err(failure),
        };
        let advice =
            r#"it must first print a line like {"version": "1.0", "honours": []}, and flush it"#;
        let line = line
            .ok()
            .with_context(|| format!("the engine is silent; {advice}"))??;
        Ok(Self {
            description: serde_json::from_slice(&line)
                .with_context(|| format!("{}; {advice}", quote(&line)))?,
            process: spawned.process,
            pipes: Some((input, output)),
        })
    }
}

impl Engine for Piped {
    fn describe(&self) -> Description {
        self.description.clone()
    }

    fn start(&mut self, setup: Setup) -> anyhow::Result<Started> {
        let (input, output) = self
            .pipes
            .take()
            .context("the engine has started already")?;
        let stakes = setup.assignment.parameters.topology().stakes();
        let mut assignment = json!(setup.assignment);
        assignment["data"] = serde_json::to_value(&setup.data)?;
        assignment["spareAddresses"] = json!(setup.spare_addresses);
        // As text, since a stake may have more digits than a number of JSON keeps.
        assignment["stakes"] = stakes.iter().map(u128::to_string).collect();
        tokio::spawn(submit(input, format!("{assignment}\n"), setup.submissions));
        setup
            .failures
            .watch(listen(output, setup.ledger, setup.status));
        Ok(Started {
            process: self.process,
            metrics: None,
        })
    }
}

/// At the end of the output it waits for ever, since the engine's own end gives a better reason.
async fn next_line(output: &mut BufReader<ChildStdout>) -> anyhow::Result<Vec<u8>> {
    let mut line = Vec::new();
    let length = output
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .await?;
    ensure!(
        (length as u64) < MAX_LINE_BYTES,
        "the engine printed a line of over 256 MiB"
    );
    if !line.ends_with(b"\n") {
        std::future::pending::<()>().await;
    }
    Ok(line)
}

fn quote(line: &[u8]) -> String {
    format!(
        "the engine printed `{:.200}`",
        String::from_utf8_lossy(line).trim()
    )
}

async fn submit(
    mut input: ChildStdin,
    assignment: String,
    mut submissions: mpsc::Receiver<Vec<Bytes>>,
) -> std::io::Result<()> {
    input.write_all(assignment.as_bytes()).await?;
    let mut lines = String::new();
    while let Some(transactions) = submissions.recv().await {
        lines.clear();
        for transaction in transactions {
            BASE64_STANDARD.encode_string(transaction, &mut lines);
            lines.push('\n');
        }
        input.write_all(lines.as_bytes()).await?;
    }
    Ok(())
}

async fn listen(
    mut output: BufReader<ChildStdout>,
    ledger: Arc<Ledger>,
    status: Arc<Mutex<ValidatorStatus>>,
) -> anyhow::Result<()> {
    loop {
        let line = next_line(&mut output).await?;
        let handled = handle(&line, &ledger, &status);
        handled
            .with_context(|| format!("{}, and only its standard error is a log", quote(&line)))?;
    }
}

fn handle(line: &[u8], ledger: &Ledger, status: &Mutex<ValidatorStatus>) -> anyhow::Result<()> {
    match serde_json::from_slice(line)? {
        Line::Status(counters) => *status.lock() = *counters,
        Line::Commit {
            height,
            hash,
            transactions,
        } => {
            ensure!(height > 0, "heights start at 1");
            let tags: Option<Vec<_>> = transactions.iter().map(|it| tag(it)).collect();
            let tags =
                tags.context("give at least the first 10 bytes of each transaction, in base64")?;
            ledger.commit(height, hash.0, &tags);
        }
    }
    Ok(())
}

fn tag(transaction: &str) -> Option<Tag> {
    let mut bytes = [0; TAG_CHARACTERS];
    let length = BASE64_STANDARD
        .decode_slice(transaction.get(..TAG_CHARACTERS)?, &mut bytes)
        .ok()?;
    Tag::of(&bytes[..length])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transaction_may_be_given_whole_or_by_its_start() {
        let whole = [&[0, 3][..], &258u64.to_be_bytes(), &[9; 100]].concat();
        for length in [10, 11, 12, 110] {
            let found = tag(&BASE64_STANDARD.encode(&whole[..length]));
            assert_eq!(found, Some(Tag { origin: 3, id: 258 }));
        }
        assert_eq!(tag(&BASE64_STANDARD.encode(&whole[..9])), None);
        assert_eq!(tag("not base64 at all!"), None);
    }

    async fn refusal(script: &str) -> String {
        let command = ["sh", "-c", script].map(OsString::from);
        let started = Piped::start(&command, &Failures::default()).await;
        format!("{:#}", started.err().unwrap())
    }

    #[tokio::test]
    async fn an_engine_that_starts_badly_is_quoted() {
        let ended = refusal("echo no licence >&2; exit 3").await;
        assert_eq!(ended, "the engine ended (exit status: 3): no licence");
        let chatty = refusal("echo Welcome; read x").await;
        assert!(
            chatty.starts_with("the engine printed `Welcome`; it must first print"),
            "{chatty}"
        );
    }
}
