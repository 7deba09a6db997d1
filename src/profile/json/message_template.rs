//! Templates of the JSON messages that are sent to a tool. A message is built as a JSON value
//! and never as text, so nothing that the user writes can become a part of its structure.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::matcher::value_to_text;
use crate::profile::template::{find_placeholders, parse_single_placeholder, render_template};

/// A JSON value with placeholders in its strings and keys.
#[derive(Clone, Deserialize, JsonSchema, PartialEq)]
#[schemars(inline, description = "", extend("x-json" = true))]
pub struct JsonTemplate(#[schemars(with = "serde_json::Map<String, Value>")] Value);

/// One template or a list of them. Each is sent as one line.
#[derive(Clone, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(try_from = "Value")]
#[schemars(inline, description = "", with = "Value", extend("x-json" = true, "type" = ["object", "array"]))]
pub struct MessageTemplates(pub Vec<JsonTemplate>);

impl TryFrom<Value> for MessageTemplates {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let list = if let Value::Array(list) = value { list } else { vec![value] };
        match list.iter().find(|message| !message.is_object()) {
            None => Ok(Self(list.into_iter().map(JsonTemplate).collect())),
            Some(other) => Err(format!(
                "{other} is not a message. Write it as a TOML table, such as {{ type = \"abort\" }}"
            )),
        }
    }
}

impl MessageTemplates {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(JsonTemplate::placeholders)
    }

    pub fn uses_placeholder(&self, name: &str) -> bool {
        self.placeholders().any(|used| used == name)
    }

    pub fn render<'a>(&self, value: impl Fn(&str) -> Option<Cow<'a, Value>>) -> Vec<Value> {
        self.0.iter().map(|template| template.render(&value)).collect()
    }
}

impl JsonTemplate {
    pub fn placeholders(&self) -> Vec<&str> {
        collect_placeholders(&self.0)
    }

    /// A string that is exactly one placeholder becomes that value, with its JSON type. If the
    /// value is missing, its key or element is omitted. An array value inside an array is spliced
    /// into it.
    pub fn render<'a>(&self, value: impl Fn(&str) -> Option<Cow<'a, Value>>) -> Value {
        render_value(&self.0, &value).unwrap_or_default()
    }
}

fn collect_placeholders(template: &Value) -> Vec<&str> {
    match template {
        Value::String(text) => find_placeholders(text).collect(),
        Value::Array(list) => list.iter().flat_map(collect_placeholders).collect(),
        Value::Object(table) => table
            .iter()
            .flat_map(|(key, inner)| find_placeholders(key).chain(collect_placeholders(inner)))
            .collect(),
        _ => Vec::new(),
    }
}

fn render_value<'a>(
    template: &Value,
    value: &dyn Fn(&str) -> Option<Cow<'a, Value>>,
) -> Option<Value> {
    let get_text =
        |name: &str| value(name).map_or_default(|value| value_to_text(&value).into_owned());
    let render_text = |text: &str| render_template(text, |name| Some(get_text(name)));
    Some(match template {
        Value::String(text) if let Some(name) = parse_single_placeholder(text) => {
            value(name)?.into_owned()
        }
        Value::String(text) => render_text(text).into(),
        Value::Array(list) => {
            let mut rendered = Vec::new();
            for element in list {
                match render_value(element, value) {
                    Some(Value::Array(elements)) if element.is_string() => {
                        rendered.extend(elements)
                    }
                    other => rendered.extend(other),
                }
            }
            rendered.into()
        }
        Value::Object(table) => table
            .iter()
            .filter_map(|(key, inner)| Some((render_text(key), render_value(inner, value)?)))
            .collect(),
        other => other.clone(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_keep_their_types_and_are_never_read_as_templates() {
        let template = JsonTemplate(json!({
            "id": "{id}",
            "parts": [{ "text": "{text}" }, "{images}", "{missing}", ["kept"]],
            "{text}": "no. {id}{missing}",
            "gone": "{missing}",
        }));
        let text = "\"}\n{id}";
        let values = json!({ "id": 7, "text": text, "images": [1, 2] });
        assert_eq!(
            template.render(|name| values.get(name).map(Cow::Borrowed)),
            json!({ "id": 7, "parts": [{ "text": text }, 1, 2, ["kept"]], text: "no. 7" })
        );
    }
}
