//! YAML as a JSON value that remembers the line of each part.

use std::{collections::HashMap, fmt};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::problem::{Place, Problem};
use crate::settings::join;

pub(crate) struct Source {
    pub value: Value,
    pub lines: Lines,
    pub warnings: Vec<Problem>,
}

#[derive(Default)]
pub(crate) struct Lines(HashMap<String, u64>);

impl Lines {
    /// The line of `path`, or of the nearest thing around it that the file has.
    pub fn of(&self, path: &str) -> Place {
        let mut path = path;
        loop {
            if let Some(line) = self.0.get(path) {
                return Place::Line(*line);
            }
            match path.rfind(['.', '[']) {
                Some(end) => path = &path[..end],
                None => return Place::Line(1),
            }
        }
    }
}

pub(crate) fn parse(text: &str) -> Result<Source, Problem> {
    let mut options = serde_saphyr::Options::default();
    options.with_snippet = false;
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    let node: Node =
        serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), options).map_err(|error| Problem {
            place: Place::Line(error.location().map_or(1, |at| at.line().max(1))),
            field: String::new(),
            message: format!("not valid YAML: {}", error.render_with_formatter(&serde_saphyr::UserMessageFormatter)),
        })?;
    let mut source = Source { value: Value::Null, lines: Lines::default(), warnings: Vec::new() };
    source.value = source.absorb("", node)?;
    Ok(source)
}

impl Source {
    fn absorb(&mut self, path: &str, node: Node) -> Result<Value, Problem> {
        match node {
            Node::Scalar(value) => Ok(value),
            Node::List(items) => {
                for pair in items.windows(2) {
                    self.check_separator(path, &pair[0], &pair[1])?;
                }
                let mut list = Vec::new();
                for (index, item) in items.into_iter().enumerate() {
                    let path = format!("{path}[{index}]");
                    self.lines.0.insert(path.clone(), item.referenced.line());
                    list.push(self.absorb(&path, item.value)?);
                }
                Ok(Value::Array(list))
            }
            Node::Map(entries) => {
                let mut map = Map::new();
                for (key, value) in entries {
                    let path = join(path, &key.value);
                    self.lines.0.insert(path.clone(), key.referenced.line());
                    map.insert(key.value, self.absorb(&path, value)?);
                }
                Ok(Value::Object(map))
            }
        }
    }

    /// Catches a thousands separator in a list, which YAML takes for the end of an item.
    fn check_separator(&mut self, path: &str, left: &Spanned<Node>, right: &Spanned<Node>) -> Result<(), Problem> {
        let (Some(high), Some(low)) = (left.value.digits(), right.value.digits()) else {
            return Ok(());
        };
        let touching = left.referenced.line() == right.referenced.line()
            && left.referenced.column() + high.len() as u64 + 1 == right.referenced.column();
        if !touching || high.len() > 3 || low.len() != 3 {
            return Ok(());
        }
        let problem = Problem {
            place: Place::Line(left.referenced.line()),
            field: path.to_owned(),
            message: format!(
                "YAML reads `{high},{low}` in a list as two numbers; write `{high}{low}` for one, \
                 or put a space after the comma for two"
            ),
        };
        if low.starts_with('0') {
            return Err(problem);
        }
        self.warnings.push(problem);
        Ok(())
    }
}

enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Node)>),
}

impl Node {
    fn digits(&self) -> Option<String> {
        let text = match self {
            Self::Scalar(Value::Number(number)) => number.to_string(),
            Self::Scalar(Value::String(text)) => text.clone(),
            _ => return None,
        };
        text.bytes().all(|byte| byte.is_ascii_digit()).then_some(text)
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

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        // JSON turns infinity into null, which would quietly reset the field.
        match value.is_finite() {
            true => Ok(Node::Scalar(value.into())),
            false => self.visit_str(&value.to_string()),
        }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
