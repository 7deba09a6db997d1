//! Converts the editor's MCP servers to the format of a JSON tool, and finds the secrets in them,
//! which recordings have to mask.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::profile::JsonTemplate;
use crate::secrets::is_secret_name;

/// Fills the profile's `template` for each of `servers`, which have the `mcpServers` format. `my
/// notes` becomes `my_notes`, since tools derive function names from a server's name.
pub fn format_servers(template: &JsonTemplate, servers: &Map<String, Value>) -> Value {
    let mut table = Map::new();
    for (name, server) in servers {
        let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        while table.contains_key(&name) {
            name.push('_');
        }
        table.insert(name, template.render(|field| server.get(field).map(Cow::Borrowed)));
    }
    table.into()
}

/// The strings in `servers` that may be secret: the value of each variable and header, each URL,
/// and the arguments that are named like a secret or contain a URL.
pub fn find_secrets(servers: &Map<String, Value>) -> Vec<String> {
    let mut secret_texts = Vec::new();
    for server in servers.values() {
        let tables = ["env", "headers"].into_iter().filter_map(|name| server[name].as_object());
        secret_texts
            .extend(tables.flat_map(Map::values).chain([&server["url"]]).filter_map(Value::as_str));
        let mut previous_arg = "";
        for arg in server["args"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if is_secret_name(previous_arg) || is_secret_name(arg) || arg.contains("://") {
                secret_texts.push(arg);
            }
            previous_arg = arg;
        }
    }
    // A tool may print only the token of `Bearer TOKEN` or `--key=TOKEN`.
    let last_words = secret_texts.iter().filter_map(|text| text.rsplit_once([' ', '=']));
    secret_texts
        .iter()
        .copied()
        .chain(last_words.map(|(_, word)| word))
        .map(str::to_owned)
        .collect()
}
