//! Parses a JSON message, skipping the top-level fields that no rule or template reads.
//!
//! Some tools repeat a usage object with each token. Building it would dominate the processing
//! time.

use std::collections::BTreeSet;

use serde::Deserializer as _;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

/// The fields by which a request or an error is recognised when no rule matches it.
const ALWAYS_RETAINED_FIELDS: [&str; 8] =
    ["id", "request_id", "requestId", "type", "method", "error", "success", "message"];

/// Contains the names of the top-level fields to retain.
pub struct JsonMessageParser(BTreeSet<String>);

impl JsonMessageParser {
    /// Creates a parser that keeps the top-level field of each of `paths`.
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let get_top_level_name =
            |path: &str| path.trim_prefix('.').split('.').next().map(str::to_owned);
        Self(
            paths
                .into_iter()
                .chain(ALWAYS_RETAINED_FIELDS)
                .filter_map(get_top_level_name)
                .collect(),
        )
    }

    /// Returns `None` unless `line` is exactly one JSON object or array.
    pub fn parse(&self, line: &str) -> Option<Value> {
        if line.trim_start().starts_with('[') {
            return serde_json::from_str(line).ok();
        }
        let mut deserializer = serde_json::Deserializer::from_str(line);
        let message = deserializer.deserialize_map(self).ok()?;
        deserializer.end().ok().map(|()| message)
    }
}

impl<'de> Visitor<'de> for &JsonMessageParser {
    type Value = Value;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut retained = Map::new();
        while let Some(name) = fields.next_key::<String>()? {
            if self.0.contains(&name) {
                retained.insert(name, fields.next_value()?);
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(retained.into())
    }
}
