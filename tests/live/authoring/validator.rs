//! The part of JSON Schema (draft 7) that the job's schema uses. Any other keyword panics.

use regex::Regex;
use serde_json::Value;

pub fn validate(schema: &Value, document: &Value) -> Result<(), String> {
    check(schema, schema, document, "")
}

fn check(root: &Value, schema: &Value, value: &Value, path: &str) -> Result<(), String> {
    let Some(keywords) = schema.as_object() else {
        return if schema == true { Ok(()) } else { Err(format!("{path} is not allowed")) };
    };
    let (text, fields) = (value.as_str(), value.as_object());
    for (keyword, argument) in keywords {
        let options = || argument.as_array().map_or(std::slice::from_ref(argument), Vec::as_slice).iter();
        let bound = || argument.as_f64().unwrap();
        let holds = match keyword.as_str() {
            "$schema" | "title" | "description" | "definitions" => true,
            // Applied below.
            "properties" | "additionalProperties" | "items" | "then" | "else" => true,
            "$ref" => {
                check(root, root.pointer(&argument.as_str().unwrap()[1..]).unwrap(), value, path).map(|()| true)?
            }
            "if" => {
                let branch = if check(root, argument, value, path).is_ok() { "then" } else { "else" };
                check(root, &schema[branch], value, path).map(|()| true)?
            }
            "anyOf" => options().any(|option| check(root, option, value, path).is_ok()),
            "const" => value == argument,
            "enum" => options().any(|option| option == value),
            "type" => options().any(|name| name == type_of(value) || (name == "number" && value.is_number())),
            "pattern" => text.is_none_or(|text| Regex::new(argument.as_str().unwrap()).unwrap().is_match(text)),
            "maxLength" => text.is_none_or(|text| text.chars().count() as f64 <= bound()),
            "minimum" => value.as_f64().is_none_or(|number| number >= bound()),
            "required" => fields.is_none_or(|fields| options().all(|name| fields.contains_key(name.as_str().unwrap()))),
            "minProperties" => fields.is_none_or(|fields| fields.len() as f64 >= bound()),
            "maxProperties" => fields.is_none_or(|fields| fields.len() as f64 <= bound()),
            _ => panic!("`{keyword}` is not implemented"),
        };
        if !holds {
            return Err(format!("{path} breaks {keyword}: {argument}"));
        }
    }
    let fields = fields.into_iter().flatten().map(|(name, field)| {
        (schema["properties"].get(name).or(schema.get("additionalProperties")), field, format!("{path}.{name}"))
    });
    let items = value.as_array().into_iter().flatten().map(|item| (schema.get("items"), item, format!("{path}[]")));
    fields
        .chain(items)
        .try_for_each(|(schema, value, path)| schema.map_or(Ok(()), |schema| check(root, schema, value, &path)))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
