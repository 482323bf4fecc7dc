//! YAML as a JSON value that remembers the line of each part.

use std::{collections::HashMap, fmt};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{Location, Spanned};

use super::{
    problem::{Finding, Place, Problem},
    separators::{self, Comma, Doubt},
};
use crate::settings::join;

/// Every value keeps its whole path, so one long name would multiply. An annotation's may have 317
/// bytes.
const MAX_PATH_BYTES: usize = 512;

#[derive(Default)]
pub(crate) struct Source {
    pub value: Value,
    pub lines: Lines,
    pub warnings: Vec<Problem>,
}

/// The line of each path. The empty path is the document's start.
#[derive(Default)]
pub(crate) struct Lines(HashMap<String, u64>);

impl Lines {
    /// Places a finding about a path of the manifest.
    pub fn problem(&self, from_command_line: bool, finding: Finding) -> Problem {
        Problem {
            place: if from_command_line {
                Place::CommandLine
            } else {
                self.of(&finding.path)
            },
            field: finding.path,
            message: finding.message,
        }
    }

    /// The line of `path`, or of the nearest thing around it that the file has.
    fn of(&self, path: &str) -> Place {
        let mut path = path;
        while !path.is_empty() && !self.0.contains_key(path) {
            path = &path[..path.rfind(['.', '[']).unwrap_or(0)];
        }
        Place::Line(self.0.get(path).copied().unwrap_or(1))
    }
}

/// Every document in `text` that is not empty, and in place of a Kubernetes `List` each of its
/// items.
pub(crate) fn documents(text: &str) -> Result<Vec<Source>, Problem> {
    let text = text.trim_start_matches('\u{feff}');
    let nodes: Vec<Spanned<Node>> =
        serde_saphyr::from_multiple_with_options(text, options()).map_err(syntax_problem)?;
    let nodes = nodes
        .into_iter()
        .flat_map(items)
        .filter(|node| !matches!(node.value, Node::Scalar(Value::Null)));
    nodes.map(|node| Source::read(text, "", node)).collect()
}

/// The value that `--set` gives to `path`.
pub(crate) fn value(text: &str, path: &str) -> Result<Source, Problem> {
    Source::read(
        text,
        path,
        serde_saphyr::from_str_with_options(text, options()).map_err(syntax_problem)?,
    )
}

fn options() -> serde_saphyr::Options {
    let mut options = serde_saphyr::Options::default();
    options.with_snippet = false;
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    // Many cases may well merge one anchor. The limits on nodes and bytes still stop an alias bomb.
    if let Some(budget) = &mut options.budget {
        budget.enforce_alias_anchor_ratio = false;
    }
    options
}

fn syntax_problem(error: serde_saphyr::Error) -> Problem {
    Problem {
        place: Place::Line(error.location().map_or(1, |at| at.line().max(1))),
        field: String::new(),
        message: format!(
            "not valid YAML: {}",
            error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
        ),
    }
}

/// The items of a `List`, or else the document itself.
fn items(mut document: Spanned<Node>) -> Vec<Spanned<Node>> {
    let Node::Map(entries) = &mut document.value else {
        return vec![document];
    };
    let is_list = entries.iter().any(|(key, node)| match &node.value {
        Node::Scalar(Value::String(kind)) => key.value == "kind" && kind.ends_with("List"),
        _ => false,
    });
    if is_list
        && let Some((_, node)) = entries.iter_mut().find(|(key, _)| key.value == "items")
        && let Node::List(items) = &mut node.value
    {
        return std::mem::take(items);
    }
    vec![document]
}

impl Source {
    fn read(text: &str, path: &str, node: Spanned<Node>) -> Result<Self, Problem> {
        let mut source = Self::default();
        source
            .lines
            .0
            .insert(String::new(), node.referenced.line().max(1));
        source.value = source.convert(text, path, node)?;
        Ok(source)
    }

    /// Turns `node` into JSON, and records the line of every path below `path`.
    fn convert(&mut self, text: &str, path: &str, node: Spanned<Node>) -> Result<Value, Problem> {
        let problem = |message| Problem {
            place: Place::Line(node.referenced.line()),
            field: format!("{path:.80}"),
            message,
        };
        if path.len() > MAX_PATH_BYTES {
            return Err(problem(format!(
                "this name is too long; with those around it, a name may have {MAX_PATH_BYTES} bytes"
            )));
        }
        match node.value {
            Node::Scalar(value) => {
                let written = value
                    .as_str()
                    .or(written_at(text, &node.defined))
                    .unwrap_or_default();
                match separators::dotted_thousands(path, written) {
                    Some(message) => Err(problem(message)),
                    // A float would round a stake in base units.
                    None if value.is_f64() && is_stake(path) => Ok(written.into()),
                    None => Ok(value),
                }
            }
            Node::List(items) => {
                self.check_commas(path, &items)?;
                let mut list = Vec::new();
                for (index, item) in items.into_iter().enumerate() {
                    let path = format!("{path}[{index}]");
                    self.lines.0.insert(path.clone(), item.referenced.line());
                    list.push(self.convert(text, &path, item)?);
                }
                Ok(Value::Array(list))
            }
            Node::Map(entries) => {
                let mut map = Map::new();
                for (key, value) in entries {
                    let path = join(path, &key.value);
                    self.lines.0.insert(path.clone(), key.referenced.line());
                    map.insert(key.value, self.convert(text, &path, value)?);
                }
                Ok(Value::Object(map))
            }
        }
    }

    /// Catches a thousands separator in a list, which YAML takes for the end of an item.
    fn check_commas(&mut self, path: &str, items: &[Spanned<Node>]) -> Result<(), Problem> {
        let commas: Vec<_> = items
            .windows(2)
            .filter_map(|pair| comma_between(&pair[0], &pair[1]))
            .collect();
        for comma in &commas {
            let problem = || Problem {
                place: Place::Line(comma.line),
                field: path.into(),
                message: comma.advice(),
            };
            match comma.doubt(path, &commas) {
                Doubt::None => {}
                Doubt::Possible => self.warnings.push(problem()),
                Doubt::Certain => return Err(problem()),
            }
        }
        Ok(())
    }
}

fn is_stake(path: &str) -> bool {
    let field = path.rsplit('.').next().unwrap_or_default();
    field.split('[').next() == Some("stake") && !separators::is_free_form(path)
}

fn written_at<'a>(text: &'a str, location: &Location) -> Option<&'a str> {
    let start = location.span().byte_offset()? as usize;
    text.get(start..start + location.span().byte_len()? as usize)
}

/// `None` unless both are whole numbers.
fn comma_between(left: &Spanned<Node>, right: &Spanned<Node>) -> Option<Comma> {
    let before = left.value.digits()?;
    let after = right.value.digits()?;
    let line = left.referenced.line();
    let is_tight = line == right.referenced.line()
        && left.referenced.column() + before.len() as u64 + 1 == right.referenced.column();
    Some(Comma {
        before,
        after,
        is_tight,
        line,
    })
}

/// A YAML value whose parts know where they were written.
enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Spanned<Node>)>),
}

impl Node {
    fn digits(&self) -> Option<String> {
        let text = match self {
            Self::Scalar(Value::Number(number)) => number.to_string(),
            Self::Scalar(Value::String(text)) => text.clone(),
            _ => return None,
        };
        text.bytes()
            .all(|byte| byte.is_ascii_digit())
            .then_some(text)
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Node, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        // JSON turns infinity into null, which would quietly reset the field.
        if value.is_finite() {
            Ok(Node::Scalar(value.into()))
        } else {
            self.visit_str(&value.to_string())
        }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Node::Map)
    }
}
