//! Field paths in JSON messages, and the `match` conditions of `[[json]]` rules.

use std::borrow::Cow;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::profile::template::{parse_single_placeholder, render_template};
use crate::types::Variables;

/// Returns the field at a path such as `item.changes.0.path`.
pub fn get_field<'a>(entry: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(entry, |value, name| match value {
        Value::Array(list) => list.get(name.parse::<usize>().ok()?),
        _ => value.get(name),
    })
}

/// Like [`get_field`], but a wildcard path such as `content.*.text` returns an array of that field
/// of each element.
fn get_field_or_wildcard<'a>(entry: &'a Value, path: &str) -> Option<Cow<'a, Value>> {
    let Some((list, rest)) = path.split_once('*') else {
        return get_field(entry, path).map(Cow::Borrowed);
    };
    let list = list.strip_suffix('.')?;
    let project = |element: &Value| match rest.strip_prefix('.') {
        Some(rest) => get_field_or_wildcard(element, rest).map(Cow::into_owned),
        None => Some(element.clone()),
    };
    Some(Cow::Owned(get_field(entry, list)?.as_array()?.iter().filter_map(project).collect()))
}

pub fn value_to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        _ => value.to_string().into(),
    }
}

/// The fields that a rule can access: those of a JSON message, and of one element of its `each`
/// list if the rule has that key.
#[derive(Clone, Copy)]
pub struct JsonFields<'a> {
    pub message: &'a Value,
    /// The path of the list, and the element.
    pub element: Option<(&'a str, &'a Value)>,
    /// The element's key, if the list is an object.
    pub key: Option<&'a str>,
}

impl<'a> JsonFields<'a> {
    pub fn new(message: &'a Value) -> Self {
        Self { message, element: None, key: None }
    }

    /// In the list `items`, the element's field `id` is both `id` and `items.id`.
    fn get_from_element(self, path: &str) -> Option<Cow<'a, Value>> {
        let (list, element) = self.element?;
        if let Some(key) = self.key.filter(|_| path == "key") {
            return Some(Cow::Owned(key.into()));
        }
        let in_list = path.strip_prefix(list).and_then(|rest| rest.strip_prefix('.'));
        get_field_or_wildcard(element, in_list.unwrap_or(path))
    }

    /// `.id` is the message's field, even if the element has one of that name.
    fn get_from_message(self, path: &str) -> Option<Cow<'a, Value>> {
        get_field_or_wildcard(self.message, path.trim_prefix('.'))
    }

    pub fn get(self, path: &str) -> Option<Cow<'a, Value>> {
        self.get_from_element(path).or_else(|| self.get_from_message(path))
    }

    /// Renders `template`. A missing field is empty, and the values of a wildcard path are joined
    /// by newlines.
    pub fn render(self, template: &str) -> String {
        let text = |path: &str| match self.get(path).as_deref() {
            Some(Value::Array(list)) if path.contains('*') => {
                Vec::from_iter(list.iter().map(value_to_text)).join("\n")
            }
            value => value.map_or_default(value_to_text).into_owned(),
        };
        render_template(template, |path| Some(text(path)))
    }

    /// Like [`Self::render`], but a template that is one placeholder gives a text for each value of
    /// a path with `*`, and none for a field that is missing or null.
    pub fn render_each(self, template: &str) -> Vec<String> {
        let Some(path) = parse_single_placeholder(template) else {
            return vec![self.render(template)];
        };
        match self.get(path).as_deref() {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(list)) if path.contains('*') => {
                list.iter().map(|value| value_to_text(value).into()).collect()
            }
            Some(value) => vec![value_to_text(value).into()],
        }
    }

    pub fn render_optional(self, template: &Option<String>) -> Option<String> {
        template.as_ref().map(|template| self.render(template))
    }
}

/// A rule's `match`: field paths, each with its expected value.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct JsonMatcher(Vec<FieldCondition>);

struct FieldCondition {
    path: String,
    /// The expected value as written in the profile.
    source: String,
    expected: ExpectedValue,
}

enum ExpectedValue {
    /// An alternation of literal words. Most regexes have this form, which needs no compilation and
    /// is faster to compare.
    LiteralAlternatives,
    Regex(Regex),
    /// The value of the variable with this name.
    Variable(String),
}

impl FieldCondition {
    fn new(path: String, source: String) -> Result<Self, String> {
        let expected = if let Some(name) = parse_single_placeholder(&source) {
            ExpectedValue::Variable(name.to_owned())
        } else if source.chars().all(|c| c.is_alphanumeric() || "|_/- ".contains(c)) {
            ExpectedValue::LiteralAlternatives
        } else {
            let anchored = Regex::new(&format!(r"\A(?s:{source})\z"));
            ExpectedValue::Regex(anchored.map_err(|error| error.to_string())?)
        };
        Ok(Self { path, source, expected })
    }

    fn matches(&self, fields: JsonFields, variables: &Variables) -> bool {
        let is_expected = |value: Cow<Value>| {
            let text = value_to_text(&value);
            match &self.expected {
                ExpectedValue::LiteralAlternatives => {
                    self.source.split('|').any(|word| word == text)
                }
                ExpectedValue::Regex(regex) => regex.is_match(&text),
                ExpectedValue::Variable(name) => {
                    variables.get(name).is_some_and(|value| value == text)
                }
            }
        };
        fields.get_from_element(&self.path).is_some_and(is_expected)
            || fields.get_from_message(&self.path).is_some_and(is_expected)
    }
}

impl TryFrom<Value> for JsonMatcher {
    type Error = String;

    fn try_from(table: Value) -> Result<Self, String> {
        let Value::Object(table) = table else {
            return Err(format!("{table} is not a table of fields, such as {{ type = \"text\" }}"));
        };
        let mut conditions = Vec::new();
        for (name, value) in table {
            if value.is_object() {
                for inner in Self::try_from(value)?.0 {
                    conditions
                        .push(FieldCondition { path: format!("{name}.{}", inner.path), ..inner });
                }
            } else {
                conditions.push(FieldCondition::new(name, value_to_text(&value).into_owned())?);
            }
        }
        Ok(Self(conditions))
    }
}

impl JsonMatcher {
    pub fn matches(&self, fields: JsonFields, variables: &Variables) -> bool {
        self.0.iter().all(|condition| condition.matches(fields, variables))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|condition| condition.path.as_str())
    }

    /// The names of the variables that the conditions compare with.
    pub fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|condition| match &condition.expected {
            ExpectedValue::Variable(name) => Some(name.as_str()),
            ExpectedValue::LiteralAlternatives | ExpectedValue::Regex(_) => None,
        })
    }
}

impl std::fmt::Display for JsonMatcher {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let format_condition =
            |FieldCondition { path, source, .. }: &FieldCondition| format!("{path} = '{source}'");
        write!(
            formatter,
            "{{ {} }}",
            Vec::from_iter(self.0.iter().map(format_condition)).join(", ")
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_condition_must_match_its_whole_field() {
        let matcher: JsonMatcher =
            toml::from_str("type = 'a|b'\nitem.list.0 = 1\nitem.done = true").unwrap();
        let entry =
            |kind, first| json!({ "type": kind, "item": { "list": [first], "done": true } });
        let fits = |entry: Value| matcher.matches(JsonFields::new(&entry), &Variables::default());
        assert!(fits(entry("b", 1)));
        assert!(!fits(entry("ab", 1)) && !fits(entry("a", 12)));
        assert!(!fits(json!({ "type": "a" })));
    }

    #[test]
    fn template_resolves_element_message_and_wildcard_paths() {
        let entry = json!({ "id": 1, "items": [{ "id": 2, "text": "a" }, {}, { "text": "b" }] });
        let fields =
            JsonFields { element: Some(("items", &entry["items"][0])), ..JsonFields::new(&entry) };
        assert_eq!(fields.render("{id} {items.id} {.id} {items.2.text}{none}"), "2 2 1 b");
        assert_eq!(fields.render("{items.*.text}"), "a\nb");
    }
}
