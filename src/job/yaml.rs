//! YAML and JSON files as values that remember their lines.

mod kubectl;

use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::{Error, size};
use crate::model::nearest;

pub const MAX_JOB_FILE_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 64;
/// Events that all aliases of a document together may stand for.
const MAX_ALIASED_EVENTS: usize = 500_000;
const MAX_ALIASED_BYTES: usize = 8 << 20;

/// One document of a file, or one item of a `List`.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub file: String,
    pub value: Value,
    lines: Lines,
}

/// The line of a value, and those of its fields or items.
#[derive(Clone, Debug, Default)]
struct Lines {
    line: Option<u64>,
    children: Vec<(String, Lines)>,
}

/// The non-empty documents of a file, with each `List` replaced by its items.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    Ok(whole_documents(file, bytes, true)?.into_iter().flat_map(Document::into_items).collect())
}

/// For files of objects. The parser's own words could quote a Secret, so only their kind is told.
pub fn parse_quietly(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    let mended = kubectl::mend_characters(bytes);
    let documents = whole_documents(file, mended.as_ref().map_or(bytes, String::as_bytes), true).map_err(|error| {
        let kinds = [
            ("duplicate", "a key is repeated"),
            ("alias", "an alias is unknown, or the aliases stand for too much"),
            ("Depth", "it nests too deeply"),
        ];
        let kind = kinds.iter().find(|(word, _)| error.message.contains(word));
        Error { message: kind.map_or("this is not valid YAML or JSON", |(_, kind)| kind).into(), ..error }
    })?;
    if documents.is_empty() {
        return Err(Error::in_file(file, "the dump is empty; check that the command that wrote it succeeded"));
    }
    Ok(documents.into_iter().flat_map(Document::into_items).collect())
}

fn whole_documents(file: &str, bytes: &[u8], may_quote: bool) -> Result<Vec<Document>, Error> {
    let unreadable = |error: serde_saphyr::Error| Error {
        line: error.location().map(|location| location.line()),
        ..Error::in_file(file, error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter))
    };
    // The library's limits begin anew with each document.
    let mut room = MAX_ALIASED_BYTES + size::VALUE_BYTES * bytes.len();
    let mut documents = Vec::new();
    for node in serde_saphyr::read_with_options(&mut &*bytes, options(bytes.len())) {
        if let Err(error) = &node
            && may_quote
            && matches!(error.without_snippet(), serde_saphyr::Error::NonFiniteFloat { .. })
            && let Some(quoted) = kubectl::quote_huge_numbers(bytes)
        {
            drop(documents);
            return whole_documents(file, quoted.as_bytes(), false);
        }
        let (value, lines) = Node::placed(node.map_err(unreadable)?);
        room = room.checked_sub(size::bytes(&value)).ok_or_else(|| Error {
            line: lines.line,
            ..Error::in_file(file, "the file's aliases stand for too much")
        })?;
        if !value.is_null() {
            documents.push(Document { file: file.to_owned(), value, lines });
        }
    }
    Ok(documents)
}

fn options(file_bytes: usize) -> serde_saphyr::Options {
    let mut options =
        serde_saphyr::options! { strict_booleans: true, emit_comments: false, leading_zero_numbers_as_strings: true };
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_EVENTS;
    // Callers bound the size of the file, which bounds these.
    options.budget = serde_saphyr::budget! {
        max_depth: MAX_DEPTH,
        max_events: usize::MAX,
        max_nodes: usize::MAX,
        max_documents: usize::MAX,
        max_reader_input_bytes: None,
        // Decoding can make text half as long again.
        max_total_scalar_bytes: MAX_ALIASED_BYTES + file_bytes + file_bytes / 2,
        enforce_alias_anchor_ratio: false,
    };
    options
}

impl Document {
    pub fn unplaced(value: Value) -> Self {
        Self { value, ..Self::default() }
    }

    /// The items of a `List`, or else the document itself.
    fn into_items(mut self) -> Vec<Self> {
        let is_list = self.value["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        let Some(items) = self.value.get_mut("items").and_then(Value::as_array_mut).filter(|_| is_list) else {
            return vec![self];
        };
        let lines = self.lines.children.into_iter().filter(|(key, _)| key == "items").flat_map(|(_, all)| all.children);
        items.drain(..).zip(lines).map(|(value, (_, lines))| Self { file: self.file.clone(), value, lines }).collect()
    }

    /// A value from within this document, which knows its line.
    pub fn part(&self, path: &str, value: Value) -> Self {
        let line = self.locate(Error::at(path, "")).line;
        Self { file: self.file.clone(), value, lines: Lines { line, children: Vec::new() } }
    }

    /// Adds the file, and the line of the error's path or of its nearest parent.
    pub fn locate(&self, error: Error) -> Error {
        let (mut lines, mut rest) = (&self.lines, error.path.as_str());
        // Keys may hold dots, so match whole keys instead of splitting the path.
        while let Some((child, tail)) = lines.children.iter().find_map(|(key, child)| {
            let tail = rest.strip_prefix(key.as_str())?;
            (tail.is_empty() || tail.starts_with(['.', '['])).then_some((child, tail))
        }) {
            (lines, rest) = (child, tail.trim_start_matches('.'));
        }
        Error { file: self.file.clone(), line: lines.line, ..error }
    }
}

/// Reads a value as `T`; an unknown key is named with the nearest known one.
pub fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let (path, message) = (error.path().to_string(), error.inner().to_string());
        let mut quoted = message.split('`').skip(1).step_by(2);
        let message = match quoted.next() {
            Some(unknown) if message.starts_with("unknown ") => {
                let known: Vec<_> = quoted.collect();
                let noun =
                    if message.starts_with("unknown field") || path.ends_with("action") { "key" } else { "value" };
                match nearest(unknown, known.iter().copied()) {
                    hint if hint.is_empty() && !known.is_empty() => {
                        format!("unknown {noun} `{unknown}`; expected one of {}", known.join(", "))
                    }
                    hint => format!("unknown {noun} `{unknown}`{hint}"),
                }
            }
            _ if message.ends_with("map with a single key")
                && (path.ends_with("urlFrom") || path.ends_with("Token")) =>
            {
                "give either `secret` or `file`".into()
            }
            _ => message.replace("expected a sequence", "expected a list"),
        };
        Error::at(path.trim_start_matches('.'), message)
    })
}

struct Node {
    value: Value,
    children: Vec<(String, Lines)>,
}

impl Node {
    fn scalar<E>(value: impl Into<Value>) -> Result<Self, E> {
        Ok(Self { value: value.into(), children: Vec::new() })
    }

    fn placed(node: Spanned<Self>) -> (Value, Lines) {
        (node.value.value, Lines { line: Some(node.referenced.line()), children: node.value.children })
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> de::Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }
    fn visit_unit<E>(self) -> Result<Node, E> {
        Node::scalar(())
    }
    fn visit_none<E>(self) -> Result<Node, E> {
        Node::scalar(())
    }
    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Node::scalar(value)
    }
    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Node::scalar(value)
    }
    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Node::scalar(value)
    }
    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Node::scalar(value)
    }
    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Node, A::Error> {
        let (mut items, mut children) = (Vec::new(), Vec::new());
        while let Some((value, lines)) = sequence.next_element()?.map(Node::placed) {
            children.push((format!("[{}]", items.len()), lines));
            items.push(value);
        }
        Ok(Node { value: items.into(), children })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (mut fields, mut children) = (serde_json::Map::new(), Vec::new());
        while let Some((key, node)) = map.next_entry::<Spanned<String>, Node>()? {
            children.push((key.value.clone(), Lines { line: Some(key.referenced.line()), children: node.children }));
            fields.insert(key.value, node.value);
        }
        Ok(Node { value: fields.into(), children })
    }
}
