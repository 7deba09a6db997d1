//! acp-wrap's flags in `_meta` fields, as in `{"acp-wrap": {"unsent": true}}`.

use serde_json::{Map, Value, json};

const NAMESPACE: &str = "acp-wrap";
/// On the tool call of a permission request: the request asks whether to keep the turn's edits.
pub const REVIEW_FLAG: &str = "review";
/// On a prompt response: the message was not sent to the tool.
pub const UNSENT_FLAG: &str = "unsent";

pub fn create_meta_flag(name: &str) -> Map<String, Value> {
    Map::from_iter([(NAMESPACE.to_owned(), json!({ name: true }))])
}

pub fn has_meta_flag(meta: Option<&Map<String, Value>>, name: &str) -> bool {
    meta.and_then(|meta| meta.get(NAMESPACE)).is_some_and(|flags| flags[name] == true)
}
