//! Puts the content of each file that a manifest names in the place of its name, so that a plan
//! needs no file afterwards.

use std::{io, path::Path};

use serde_json::{Value, json};

use super::{Finding, Layer};
use crate::files::{self, MAX_FILE_BYTES};

/// Gives the bytes of the file that a manifest names so. It may stop one byte beyond
/// [`MAX_FILE_BYTES`].
pub type ReadFile<'a> = &'a dyn Fn(&str) -> io::Result<Vec<u8>>;

const COMMITTEE_FILE: &str = "committee.file";
const ROUND_TRIPS: &str = "network.roundTrips";
const TRACE: &str = "load.trace";
/// Cases that each name a large file must not fill the memory.
const MAX_BYTES_IN_ALL: usize = 4 * MAX_FILE_BYTES;

pub(super) struct Inliner<'a> {
    /// `None` on a cluster, which never opens a path from a manifest.
    read: Option<ReadFile<'a>>,
    bytes_read: usize,
    /// What the last layer's files left out.
    pub warnings: Vec<Finding>,
}

impl<'a> Inliner<'a> {
    pub fn new(read: Option<ReadFile<'a>>) -> Self {
        Self {
            read,
            bytes_read: 0,
            warnings: Vec::new(),
        }
    }

    pub fn inline(&mut self, layer: &mut Layer) -> Result<(), Finding> {
        let before = self.bytes_read;
        self.committee(layer)?;
        if let Some(field) = layer.partial.pointer_mut("/network/roundTrips")
            && let Some(name) = field.as_str().filter(|text| !text.contains('\n'))
        {
            let text = self.text(ROUND_TRIPS, name)?;
            // Parsed here too, so that a message can name the file.
            files::round_trips::parse(&text).map_err(about(ROUND_TRIPS, name))?;
            *field = text.into();
        }
        if let Some(field) = layer.partial.pointer_mut("/load/trace")
            && let Some(name) = field.as_str()
        {
            let rates =
                files::trace::parse(&self.text(TRACE, name)?).map_err(about(TRACE, name))?;
            *field = rates.into();
        }
        layer.file_bytes = self.bytes_read - before;
        Ok(())
    }

    fn committee(&mut self, layer: &mut Layer) -> Result<(), Finding> {
        let Some(Value::Object(committee)) = layer.partial.get_mut("committee") else {
            return Ok(());
        };
        let name = match committee.get("file") {
            Some(Value::String(name)) => name.clone(),
            // This resets what an earlier layer has read.
            Some(Value::Null) => {
                committee.entry("members").or_insert(Value::Null);
                committee.entry("name").or_insert(Value::Null);
                return Ok(());
            }
            _ => return Ok(()),
        };
        if committee.get("members").is_some_and(|it| !it.is_null()) {
            return Err(Finding::new(
                COMMITTEE_FILE,
                "`members` also lists the committee; remove one of the two",
            ));
        }
        let text = self.text(COMMITTEE_FILE, &name)?;
        let parsed = files::members::parse(&text).map_err(about(COMMITTEE_FILE, &name))?;
        self.warnings.extend(
            parsed
                .warnings
                .into_iter()
                .map(about(COMMITTEE_FILE, &name)),
        );
        let stem = Path::new(&name).file_stem().unwrap_or_default();
        committee.shift_remove("file");
        committee
            .entry("name")
            .or_insert(json!(stem.to_string_lossy()));
        committee.insert("members".into(), json!(parsed.content));
        layer.has_members_from_file = true;
        Ok(())
    }

    fn text(&mut self, field: &str, name: &str) -> Result<String, Finding> {
        let refuse = about(field, name);
        let read = self.read.ok_or_else(|| {
            refuse(
                "a cluster cannot read your files; apply what `quorumbench render MANIFEST` prints"
                    .into(),
            )
        })?;
        let bytes = read(name).map_err(|error| refuse(error.to_string()))?;
        self.bytes_read += bytes.len();
        if bytes.len() > MAX_FILE_BYTES {
            return Err(refuse(format!(
                "it is over {} MiB; shorten it",
                MAX_FILE_BYTES >> 20
            )));
        }
        if self.bytes_read > MAX_BYTES_IN_ALL {
            return Err(refuse(format!(
                "the files come to over {} MiB; split the experiment",
                MAX_BYTES_IN_ALL >> 20
            )));
        }
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(text.into_owned()),
            (_, _, true) => Err(refuse(
                "it is not UTF-8 text; save it as \"CSV UTF-8\"".into(),
            )),
        }
    }
}

fn about(field: &str, file: &str) -> impl Fn(String) -> Finding {
    move |message| Finding::new(field, format!("{file:.200}: {message}"))
}
