//! JSON text as CEL values. A level is parsed when it is first read, so unread fields cost a scan.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use cel::ExecutionError;
use cel::common::traits::{self, Adder, Container, Indexer, Iterable, Sizer, Zeroer};
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::failure::fail;
use super::value::equal;
use crate::model::{Document, Place};

/// A value that many decisions share; cloning it copies no content.
#[derive(Clone)]
pub struct Data(pub(super) Box<dyn Val>);

impl Data {
    /// `json` must be valid JSON.
    pub fn from_json(json: &Bytes) -> Self {
        Self(decode(&json.slice_ref(json.trim_ascii())))
    }

    pub fn list<'a>(items: impl IntoIterator<Item = &'a Bytes>) -> Self {
        Self(Box::new(List::new(items.into_iter().map(decode).collect())))
    }

    pub(super) fn document(document: &Document) -> Self {
        let Document { json, outline, .. } = document;
        let part = |range: &Range<u32>| json.slice(range.start as usize..range.end as usize);
        let field = |place: &Place| Field {
            name: unquoted(part(&place.name)),
            json: part(&place.value),
            value: OnceLock::new(),
        };
        let given = |name: &'static str, value: Box<dyn Val>| Field {
            name: name.into(),
            json: Bytes::new(),
            value: value.into(),
        };
        let text = |text: &str| Box::new(CelString::from(text.to_owned()));
        let metadata = Map::of(outline.metadata.iter().map(field).collect(), false);
        let own = [
            given("metadata", Box::new(metadata)),
            given("apiVersion", text(document.api_version)),
            given("kind", text(document.kind)),
        ];
        let others = outline.fields.iter().map(field).filter(|field| !matches!(&*field.name, b"apiVersion" | b"kind"));
        let mut fields = Vec::with_capacity(own.len() + outline.fields.len());
        fields.extend(others.chain(own));
        Self(Box::new(Map::of(fields, document.metadata_only)))
    }
}

fn unquoted(mut name: Bytes) -> Bytes {
    if name.contains(&b'\\') {
        return serde_json::from_slice::<String>(&name).unwrap_or_default().into();
    }
    name.truncate(name.len() - 1);
    name.advance(1);
    name
}

fn decode(json: &Bytes) -> Box<dyn Val> {
    let value = || -> Result<Box<dyn Val>, serde_json::Error> {
        Ok(match json.first() {
            Some(b'{') => Box::new(Map(Arc::new(MapInner {
                json: json.clone(),
                fields: OnceLock::new(),
                keys: OnceLock::new(),
                metadata_only: false,
            }))),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_slice(json)?;
                let items = items.iter().map(|item| decode(&json.slice_ref(item.get().as_bytes())));
                Box::new(List::new(items.collect()))
            }
            Some(b'"') => Box::new(CelString::from(serde_json::from_slice::<String>(json)?)),
            Some(b't' | b'f') => Box::new(CelBool::from(json[0] == b't')),
            _ => match serde_json::from_slice::<i64>(json) {
                Ok(integer) => Box::new(CelInt::from(integer)),
                Err(_) => Box::new(CelDouble::from(serde_json::from_slice::<f64>(json)?)),
            },
        })
    };
    value().unwrap_or_else(|_| Box::new(CelNull))
}

struct Field {
    name: Bytes,
    json: Bytes,
    value: OnceLock<Box<dyn Val>>,
}

fn split(json: &Bytes) -> Vec<Field> {
    struct Fields<'a>(&'a Bytes);

    impl<'de> Visitor<'de> for Fields<'de> {
        type Value = Vec<Field>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vec<Field>, A::Error> {
            let mut fields = Vec::with_capacity(8);
            while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                // To Kubernetes a null field is an absent one.
                if value.get() != "null" {
                    let name = unquoted(self.0.slice_ref(name.get().as_bytes()));
                    let json = self.0.slice_ref(value.get().as_bytes());
                    fields.push(Field { name, json, value: OnceLock::new() });
                }
            }
            Ok(fields)
        }
    }

    let text = std::str::from_utf8(json).expect("callers pass valid JSON");
    let fields = serde_json::Deserializer::from_str(text).deserialize_map(Fields(json));
    fields.expect("callers pass valid JSON")
}

struct MapInner {
    json: Bytes,
    fields: OnceLock<Vec<Field>>,
    keys: OnceLock<CelList<'static>>,
    metadata_only: bool,
}

#[derive(Clone)]
struct Map(Arc<MapInner>);

impl Map {
    fn of(fields: Vec<Field>, metadata_only: bool) -> Self {
        Self(Arc::new(MapInner { json: Bytes::new(), fields: fields.into(), keys: OnceLock::new(), metadata_only }))
    }

    fn fields(&self) -> &[Field] {
        self.0.fields.get_or_init(|| split(&self.0.json))
    }

    fn field(&self, key: &dyn Val) -> Result<Option<&Field>, ExecutionError> {
        let name = key.downcast_ref::<CelString>().ok_or_else(|| fail("a field's name is a string"))?;
        let field = self.fields().iter().find(|field| field.name == name.as_bytes());
        if field.is_none() && self.0.metadata_only {
            return Err(fail("only metadata was listed (metadataOnly), but another field is read"));
        }
        Ok(field)
    }
}

#[derive(Clone)]
struct List(Arc<CelList<'static>>);

impl List {
    fn new(items: Vec<Box<dyn Val>>) -> Self {
        Self(Arc::new(items.into()))
    }
}

/// What maps and lists have in common.
macro_rules! collection {
    ($name:ident, $builtin:ident $(, $extra:item)?) => {
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(stringify!($name))
            }
        }

        impl Val for $name {
            fn get_type(&self) -> &Type {
                Self::cel_type()
            }
            fn cel_type() -> &'static Type {
                $builtin::cel_type()
            }
            fn as_container(&self) -> Option<&dyn Container> {
                Some(self)
            }
            fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> where Self: 'v {
                Some(self)
            }
            fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)> where Self: 'v {
                Some(self)
            }
            fn as_sizer(&self) -> Option<&dyn Sizer> {
                Some(self)
            }
            fn as_zeroer(&self) -> Option<&dyn Zeroer> {
                Some(self)
            }
            fn equals(&self, other: &dyn Val) -> bool {
                equal(self, other).unwrap_or(false)
            }
            fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
                Box::new(self.clone())
            }
            fn as_any(&self) -> Option<&dyn Any> {
                Some(self)
            }
            $($extra)?
        }

        impl StaticVal for $name {}

        impl Zeroer for $name {
            fn is_zero_value(&self) -> bool {
                *self.size().inner() == 0
            }
        }
    };
}

collection!(Map, CelMap);
collection!(
    List,
    CelList,
    fn as_adder<'b, 'v>(&'b self) -> Option<&'b (dyn Adder + 'v)>
    where
        Self: 'v,
    {
        self.0.as_adder()
    }
);

impl Container for Map {
    fn contains(&self, key: &dyn Val) -> Result<bool, ExecutionError> {
        Ok(self.field(key)?.is_some())
    }
}

impl Indexer for Map {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        match self.field(key)? {
            Some(field) => Ok(CowVal::Borrowed(field.value.get_or_init(|| decode(&field.json)).as_ref())),
            None => {
                let name = key.downcast_ref::<CelString>().map_or("", |name| name.inner());
                Err(ExecutionError::NoSuchKey(Arc::new(name.to_owned())))
            }
        }
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(key).map(CowVal::into_owned)
    }
}

impl Iterable for Map {
    fn iter<'b, 'v>(&'b self) -> Box<dyn traits::Iterator<'b, 'v> + 'b>
    where
        Self: 'v,
    {
        let key = |field: &Field| -> Box<dyn Val> {
            Box::new(CelString::from(String::from_utf8_lossy(&field.name).into_owned()))
        };
        Iterable::iter(self.0.keys.get_or_init(|| self.fields().iter().map(key).collect::<Vec<_>>().into()))
    }
}

impl Sizer for Map {
    fn size(&self) -> CelInt {
        (self.fields().len() as i64).into()
    }
}

impl Container for List {
    fn contains(&self, value: &dyn Val) -> Result<bool, ExecutionError> {
        Container::contains(&*self.0, value)
    }
}

impl Indexer for List {
    fn get<'b, 'v>(&'b self, index: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Indexer::get(&*self.0, index)
    }

    fn steal<'v>(self: Box<Self>, index: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(index).map(CowVal::into_owned)
    }
}

impl Iterable for List {
    fn iter<'b, 'v>(&'b self) -> Box<dyn traits::Iterator<'b, 'v> + 'b>
    where
        Self: 'v,
    {
        Iterable::iter(&*self.0)
    }
}

impl Sizer for List {
    fn size(&self) -> CelInt {
        self.0.size()
    }
}
