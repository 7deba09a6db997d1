//! Checks that the JSON Schema and the reference in docs/ match the profile types. `UPDATE=1 cargo
//! test` regenerates them.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const REFERENCE_INTRODUCTION: &str = r#"# Profile reference

[Write a profile](profiles.md) explains how the keys work together. This page and [the JSON Schema](profile.schema.json) are generated from
the source by `UPDATE=1 cargo test reference_docs`.

## The keys that most profiles need

Only the first two are required.

| Key | Example | Use it to |
| --- | --- | --- |
| `command` | `["opsctl", "shell"]` | start the tool |
| `ready` | `'^ops>$'` | recognise its prompt |
| `plain` | `true` | show output that is not Markdown in a code block |
| `model-replies` | `true` | say that a language model writes the replies |
| `env` | `{ NO_COLOR = "1" }` | set environment variables |
| `spinner` | `'^Loading'` | leave a progress line out of the reply |
| `extends` | `"aider"` | start from another profile |
| [`[[question]]`](#question) | `match`, `title`, `kind` | turn a question into a permission request |
| [`[[rule]]`](#rule) | `match`, `emit`, `title`, `until` | turn lines into a tool call, an edit, a warning or an error |
| [`cancel.keys`](#cancel) | `"\u001b"` | interrupt the tool with a key other than Ctrl-C |
| [`restore.args`](#restore) | `["--resume", "{id}"]` | continue a conversation after a restart |
| [`[[trust]]`](#trust) | `files = [".opsrc"]` | ask the user before the tool reads a project's settings |

The rest of this page lists every key. A variable is a named value that a rule has captured earlier; see
[Modes, models and usage](profiles.md#modes-models-and-usage).

## Top-level keys
"#;

struct ReferenceGenerator<'a> {
    root: &'a Value,
    /// The enums whose values are documented one by one, with their type names.
    enums: Vec<(&'a str, &'a Value)>,
}

impl<'a> ReferenceGenerator<'a> {
    /// Returns a key's type name and schema, following references and ignoring `null`.
    fn resolve_type(&self, schema: &'a Value) -> (&'a str, &'a Value) {
        let inner = schema.get("allOf").or(schema.get("anyOf")).map_or(schema, |list| &list[0]);
        match inner["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
            Some(name) => (name, &self.root["definitions"][name]),
            None => ("", inner),
        }
    }

    fn format_type(&mut self, schema: &'a Value) -> String {
        let (name, schema) = self.resolve_type(schema);
        if let Some(values) = schema["enum"].as_array() {
            return Vec::from_iter(values.iter().map(|value| format!("`{}`", as_text(value))))
                .join(", ");
        } else if schema.get("oneOf").is_some() {
            if self.enums.iter().all(|(known, _)| *known != name) {
                self.enums.push((name, schema));
            }
            return format!("[{name}](#{})", name.to_lowercase());
        }
        match as_text(schema["type"].get(0).unwrap_or(&schema["type"])) {
            _ if schema["x-regex"] == true => "regex".into(),
            _ if schema["x-json"] == true => "JSON".into(),
            "array" => format!("list of {}", self.format_type(&schema["items"])),
            "object" => "table".into(),
            other => other.into(),
        }
    }

    /// Returns the TOML header and the schema of a key that is a table.
    fn find_table(&self, path: &str, schema: &'a Value) -> Option<(String, &'a Value)> {
        let schema = self.resolve_type(schema).1;
        let candidates = [
            (format!("[{path}]"), schema),
            (format!("[[{path}]]"), self.resolve_type(&schema["items"]).1),
            (format!("[{path}.NAME]"), self.resolve_type(&schema["additionalProperties"]).1),
        ];
        candidates.into_iter().find(|(_, table)| table.get("properties").is_some())
    }

    fn format_section(&mut self, prefix: &str, table: &'a Value) -> String {
        let (mut rows, mut inner) = (Vec::new(), String::new());
        for (key, schema) in table["properties"].as_object().unwrap() {
            let description = get_description(schema);
            assert!(!description.is_empty(), "{prefix}{key} has no comment");
            if let Some((heading, table)) = self.find_table(&format!("{prefix}{key}"), schema) {
                let keys = match (prefix, key.as_str()) {
                    ("", "model") => "It has the same keys as `[mode]`.\n".into(),
                    _ => self.format_section(&format!("{prefix}{key}."), table),
                };
                inner += &format!("\n## `{heading}`\n\n{description}\n\n{keys}");
                continue;
            }
            let required = table["required"]
                .as_array()
                .is_some_and(|keys| keys.contains(&key.as_str().into()));
            let default = match schema["default"].to_string().as_str() {
                _ if required => "required".into(),
                "null" | "[]" | "{}" | "\"\"" | "false" | "0" => String::new(),
                value => format!("`{value}`"),
            };
            rows.push(format!(
                "| `{key}` | {} | {default} | {description} |\n",
                self.format_type(schema)
            ));
        }
        format!(
            "| Key | Type | Default | Meaning |\n| --- | --- | --- | --- |\n{}{inner}",
            rows.concat()
        )
    }
}

fn as_text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns a key's doc comment as the text of one table cell.
fn get_description(schema: &Value) -> String {
    as_text(&schema["description"]).replace('\n', " ").replace('|', "\\|")
}

fn assert_doc_is_current(name: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, expected).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == expected,
        "docs/{name} is out of date: run `UPDATE=1 cargo test`"
    );
}

#[test]
fn schema_and_reference_match_the_profile_types() {
    let output = Command::new(env!("CARGO_BIN_EXE_acp-wrap")).arg("schema").output().unwrap();
    let schema = String::from_utf8(output.stdout).unwrap();
    assert_doc_is_current("profile.schema.json", &schema);
    let root = serde_json::from_str(&schema).unwrap();
    let mut generator = ReferenceGenerator { root: &root, enums: Vec::new() };
    let mut reference =
        format!("{REFERENCE_INTRODUCTION}\n{}", generator.format_section("", &root));
    for (name, enum_schema) in generator.enums {
        reference += &format!("\n## {name}\n\n| Value | Meaning |\n| --- | --- |\n");
        for value in enum_schema["oneOf"].as_array().unwrap() {
            reference +=
                &format!("| `{}` | {} |\n", as_text(&value["const"]), get_description(value));
        }
    }
    assert_doc_is_current("reference.md", &reference);
}
