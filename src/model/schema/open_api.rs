//! Reads the types of resources from OpenAPI: the API server's documents, CRDs, and the schemas in the binary.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Fields, Type, built_in};
use crate::model::resource::{BUILT_IN, Resource};

/// The parts of a schema that give a type.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Schema>,
    one_of: Vec<Schema>,
    #[serde(rename = "type")]
    type_: String,
    format: String,
    #[serde(rename = "enum")]
    values: Vec<Value>,
    properties: BTreeMap<String, Schema>,
    additional_properties: Option<Others>,
    items: Option<Box<Schema>>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    keeps_unknown_fields: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    is_embedded: bool,
    #[serde(rename = "x-kubernetes-int-or-string")]
    is_int_or_string: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<Kind>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Others {
    Allowed(bool),
    Typed(Box<Schema>),
}

#[derive(Deserialize)]
struct Kind {
    group: String,
    version: String,
    kind: String,
}

/// By name. Each stays text until it is needed, since all of them together take megabytes once parsed.
pub type Definitions<'a> = BTreeMap<String, &'a RawValue>;

pub struct Reader<'a> {
    definitions: &'a Definitions<'a>,
    read: HashMap<&'a str, Type>,
}

impl<'a> Reader<'a> {
    /// The definitions must be valid.
    pub fn new(definitions: &'a Definitions) -> Self {
        Self { definitions, read: HashMap::new() }
    }

    pub fn definition(&mut self, name: &str) -> Type {
        let Some((name, text)) = self.definitions.get_key_value(name) else { return Type::Dyn };
        if !self.read.contains_key(name.as_str()) {
            // Within itself, a definition that refers to itself is not checked.
            self.read.insert(name, Type::Dyn);
            let schema = serde_json::from_str(text.get()).expect("the definitions are valid");
            let read = self.type_of(&schema, name.rsplit('.').next().unwrap_or_default());
            self.read.insert(name, read);
        }
        self.read[name.as_str()].clone()
    }

    fn type_of(&mut self, schema: &Schema, name: &str) -> Type {
        if let Some(reference) = &schema.reference {
            return self.definition(reference.rsplit('/').next().unwrap_or_default());
        }
        match (schema.type_.as_str(), &schema.additional_properties) {
            _ if name == "Quantity" && schema.properties.is_empty() => {
                Type::union([Type::Int, Type::Double, Type::QuantityText])
            }
            _ if schema.is_int_or_string => Type::union([Type::Int, Type::String]),
            ("boolean", _) => Type::Bool,
            ("integer", _) => Type::Int,
            // JSON does not tell 1.0 from 1.
            ("number", _) => Type::union([Type::Int, Type::Double]),
            ("string", _) if schema.format == "date-time" => Type::TimeText,
            ("string", _) if schema.values.is_empty() => Type::String,
            ("string", _) => Type::Enum(schema.values.iter().filter_map(Value::as_str).map(str::to_owned).collect()),
            ("array", _) => Type::list(schema.items.as_ref().map_or(Type::Dyn, |items| self.type_of(items, name))),
            ("object", Some(Others::Typed(values))) => Type::map(Type::String, self.type_of(values, name)),
            ("object", others) => {
                let typed =
                    |(field, schema): (&String, _)| (field.clone(), self.type_of(schema, &format!("{name}.{field}")));
                let mut known: BTreeMap<_, _> = schema.properties.iter().map(typed).collect();
                add_conventions(name, &mut known);
                let allows_others = schema.keeps_unknown_fields || matches!(others, Some(Others::Allowed(true)));
                let is_open = allows_others || schema.is_embedded || known.is_empty();
                Type::Object(Arc::new(Fields { name: Some(name.to_owned()), known, is_open }))
            }
            _ if schema.all_of.is_empty() && schema.one_of.is_empty() => Type::Dyn,
            _ => Type::union(schema.all_of.iter().chain(&schema.one_of).map(|option| self.type_of(option, name))),
        }
    }
}

/// Kubernetes' API conventions say more about these strings than their schemas do.
fn add_conventions(owner: &str, fields: &mut BTreeMap<String, Type>) {
    let strings = |values: &[&str]| values.iter().map(ToString::to_string).collect();
    for (field, own) in fields.iter_mut().filter(|(_, own)| **own == Type::String) {
        *own = match (field.as_str(), owner.ends_with("Condition") && !owner.contains('.')) {
            ("status", true) => Type::Enum(strings(&["False", "True", "Unknown"])),
            ("type", true) => Type::Usually(strings(&["Available", "Complete", "Failed", "Progressing", "Ready"])),
            ("kind", _) if owner == "OwnerReference" => {
                Type::Usually(BUILT_IN.resources.iter().map(|resource| resource.kind.clone()).collect())
            }
            _ => continue,
        };
    }
}

/// A resource has a kind and metadata, whatever its schema says of them.
pub fn as_resource(read: &Type, name: &str, kind: Option<&str>) -> Type {
    let mut fields = match read {
        Type::Object(fields) => Fields::clone(fields),
        _ => Fields { name: Some(name.to_owned()), known: BTreeMap::new(), is_open: true },
    };
    fields.known.insert("apiVersion".into(), Type::String);
    fields.known.insert("kind".into(), kind.map_or(Type::String, |kind| Type::Usually([kind.to_owned()].into())));
    if !matches!(fields.known.get("metadata"), Some(Type::Object(own)) if own.name.as_deref() == Some("ObjectMeta")) {
        fields.known.insert("metadata".into(), built_in::METADATA.clone());
    }
    Type::Object(fields.into())
}

/// The types by kind, from the API server's document about the group and version of `resource`.
pub fn of_open_api(document: &[u8], resource: &Resource) -> Result<BTreeMap<String, Type>, serde_json::Error> {
    #[derive(Deserialize)]
    struct Document<'a> {
        #[serde(borrow)]
        components: Components<'a>,
    }
    #[derive(Deserialize)]
    struct Components<'a> {
        #[serde(default, borrow)]
        schemas: Definitions<'a>,
    }

    let definitions = serde_json::from_slice::<Document>(document)?.components.schemas;
    let mut kinds = Vec::new();
    for (name, text) in &definitions {
        kinds.extend(serde_json::from_str::<Schema>(text.get())?.kinds.into_iter().map(|kind| (name, kind)));
    }
    kinds.retain(|(_, own)| own.group == resource.group && own.version == resource.version());
    let mut reader = Reader::new(&definitions);
    let typed = |(name, Kind { kind, .. }): (&String, _)| {
        (kind.clone(), as_resource(&reader.definition(name), &kind, Some(&kind)))
    };
    Ok(kinds.into_iter().map(typed).collect())
}

/// Each version that a CustomResourceDefinition serves, the preferred one first, with its type.
pub fn of_crd(crd: &Value) -> Result<Vec<(Resource, Type)>, serde_path_to_error::Error<serde_json::Error>> {
    #[derive(Deserialize)]
    struct Crd {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        group: String,
        names: Names,
        scope: String,
        versions: Vec<Version>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Names {
        kind: String,
        plural: String,
        short_names: Option<Vec<String>>,
    }
    #[derive(Deserialize)]
    struct Version {
        name: String,
        served: bool,
        schema: Validation,
    }
    #[derive(Deserialize)]
    struct Validation {
        #[serde(rename = "openAPIV3Schema")]
        root: Schema,
    }

    let Crd { spec: Spec { group, names, scope, mut versions } } = serde_path_to_error::deserialize(crd)?;
    versions.retain(|version| version.served);
    versions.sort_by_cached_key(|version| std::cmp::Reverse(kube::core::Version::parse(&version.name).priority()));
    let typed = |version: &Version| {
        let api_version = format!("{group}/{}", version.name);
        let resource = Resource::new(&api_version, &names.kind, &names.plural, scope == "Namespaced");
        let read = Reader::new(&BTreeMap::new()).type_of(&version.schema.root, &names.kind);
        (
            Resource { aliases: names.short_names.clone().unwrap_or_default(), ..resource },
            as_resource(&read, &names.kind, Some(&names.kind)),
        )
    };
    Ok(versions.iter().map(typed).collect())
}
