//! Where an object's fields, and those of its metadata, are in its JSON text. The one pass that
//! splits a page into objects finds them, so that nothing is scanned twice to be skipped twice.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

type Pair<'a> = (&'a RawValue, &'a RawValue);

/// An object as deserialized from some larger text.
#[derive(Default)]
pub struct Sketch<'a> {
    /// Without `metadata`.
    fields: Vec<Pair<'a>>,
    metadata: Vec<Pair<'a>>,
    metadata_key: Option<&'a RawValue>,
}

/// A field's name, in its quotes, and its value.
#[derive(Clone)]
pub struct Place {
    pub name: Range<u32>,
    pub value: Range<u32>,
}

#[derive(Clone, Default)]
pub struct Outline {
    pub fields: Box<[Place]>,
    pub metadata: Box<[Place]>,
}

impl<'a> Sketch<'a> {
    /// The JSON text of each field of the metadata, by its name in quotes.
    pub fn metadata(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.metadata.iter().map(|(name, value)| (name.get(), value.get()))
    }

    /// The object's own range in `text`, which it was read from, and its outline within that.
    /// `None` if it has no metadata.
    pub fn locate(&self, text: &str) -> Option<(Range<usize>, Outline)> {
        let start_of = |part: &RawValue| part.get().as_ptr().addr() - text.as_ptr().addr();
        let end_of = |part: &RawValue| start_of(part) + part.get().len();
        let closed_after = |end: usize| text[end..].find('}').map(|brace| end + brace + 1);
        let metadata = start_of(self.metadata_key?)..closed_after(end_of(self.metadata.last()?.1))?;
        let first = self.fields.first().map_or(metadata.start, |(name, _)| start_of(name).min(metadata.start));
        let last = self.fields.last().map_or(metadata.end, |(_, value)| end_of(value).max(metadata.end));
        let whole = text[..first].rfind('{')?..closed_after(last)?;
        let within = |part| (start_of(part) - whole.start) as u32..(end_of(part) - whole.start) as u32;
        // To Kubernetes a null field is an absent one.
        let places = |pairs: &[Pair<'a>]| {
            let present = pairs.iter().filter(|(_, value)| value.get() != "null");
            present.map(|(name, value)| Place { name: within(name), value: within(value) }).collect()
        };
        let outline = Outline { fields: places(&self.fields), metadata: places(&self.metadata) };
        Some((whole, outline))
    }
}

/// The fields of one level; those of `metadata` too where `is_root`.
struct Level {
    is_root: bool,
}

impl<'de> Visitor<'de> for Level {
    type Value = Sketch<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Sketch<'de>, A::Error> {
        let mut sketch = Sketch { fields: Vec::with_capacity(if self.is_root { 4 } else { 10 }), ..Sketch::default() };
        while let Some(name) = map.next_key::<&RawValue>()? {
            if self.is_root && name.get() == r#""metadata""# {
                (sketch.metadata, sketch.metadata_key) = (map.next_value::<Metadata>()?.0, Some(name));
            } else {
                sketch.fields.push((name, map.next_value()?));
            }
        }
        Ok(sketch)
    }
}

struct Metadata<'a>(Vec<Pair<'a>>);

impl<'de> Deserialize<'de> for Metadata<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Level { is_root: false }).map(|level| Self(level.fields))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Sketch<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Level { is_root: true })
    }
}
