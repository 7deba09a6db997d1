//! Reads the settings of the tool that acp-wrap depends on, such as the encoding of its log. The
//! profile's `[settings]` table lists the sources, and gives a regex for each setting.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use super::settings_file::{find_format, parse_env_line, parse_settings, read_file_prefix};
use crate::profile::{Profile, SettingsFormat, find_placeholders, render_template};
use crate::workspace::Workspace;

/// The path of a source can come from a second source, whose path can come from a third.
const MAX_PASS_COUNT: usize = 3;

#[derive(Default)]
pub struct ToolSettings {
    /// The captures of the profile's regexes, by group name. The last match takes precedence, and a
    /// setting that is not found is empty.
    pub values: BTreeMap<String, String>,
    /// Every value that any source gives for `encoding`, whether or not it is overridden.
    pub encodings: Vec<String>,
}

pub fn read_settings(profile: &Profile, cwd: &Path, args: &[String]) -> ToolSettings {
    let mut tool_settings = ToolSettings::default();
    let Some(config) = &profile.settings else { return tool_settings };
    let mut workspace = Workspace::new(cwd.to_owned());
    workspace.detect_repository();
    let get_patterns = || config.patterns.iter().map(|pattern| &pattern.0);
    for _ in 0..MAX_PASS_COUNT {
        let names = get_patterns().flat_map(|pattern| pattern.capture_names().flatten());
        let mut values: BTreeMap<_, _> =
            names.map(|name| (name.to_owned(), String::new())).collect();
        let read_source =
            |source: &String| read_texts(source, profile, &workspace, args, &tool_settings.values);
        for text in Vec::from_iter(config.from.iter().flat_map(read_source)) {
            for pattern in get_patterns() {
                let Some(captures) = pattern.captures_iter(&text).last() else { continue };
                tool_settings
                    .encodings
                    .extend(captures.name("encoding").map(|name| name.as_str().to_owned()));
                for name in pattern.capture_names().flatten() {
                    values.extend(
                        captures.name(name).map(|value| (name.into(), value.as_str().into())),
                    );
                }
            }
        }
        let get_paths = |values| {
            Vec::from_iter(config.from.iter().map(|source| expand_path(source, &workspace, values)))
        };
        let is_stable = get_paths(&values) == get_paths(&tool_settings.values);
        tool_settings.values = values;
        if is_stable {
            break;
        }
    }
    tool_settings
}

/// Expands a `template` such as `{config}` to a path. `None` if it has no placeholder, or one
/// without a value.
pub fn expand_path(
    template: &str,
    workspace: &Workspace,
    values: &BTreeMap<String, String>,
) -> Option<PathBuf> {
    let get_value = |name: &str| match name {
        "root" => workspace.root.to_str(),
        _ => values.get(name).map(String::as_str).filter(|value| !value.is_empty()),
    };
    let mut names = find_placeholders(template).peekable();
    let is_complete = names.peek().is_some() && names.all(|name| get_value(name).is_some());
    is_complete.then(|| workspace.cwd.join(render_template(template, get_value)))
}

/// The texts to search for one `source` of `settings.from`: the arguments, each environment
/// variable, or a file. A file is read from the home directory, the repository's root and `cwd`, in
/// this order.
fn read_texts(
    source: &str,
    profile: &Profile,
    workspace: &Workspace,
    args: &[String],
    values: &BTreeMap<String, String>,
) -> Vec<String> {
    let paths = match source {
        "{args}" => return vec![args.join("\n")],
        "{env}" => {
            return std::env::vars_os()
                .map(|(name, value)| format!("{}={}", name.display(), value.display()))
                .collect();
        }
        _ if find_placeholders(source).next().is_some() => {
            Vec::from_iter(expand_path(source, workspace, values))
        }
        _ => {
            let directories =
                dirs::home_dir().into_iter().chain([workspace.root.clone(), workspace.cwd.clone()]);
            directories.map(|directory| directory.join(source)).collect()
        }
    };
    let trust_config = profile
        .trust
        .iter()
        .find(|trust_config| trust_config.files.iter().any(|name| name == source));
    let read_text = |path: PathBuf| {
        let text = encoding_rs::UTF_8.decode(&read_file_prefix(&path)?).0.replace('\r', "");
        let format = trust_config
            .and_then(|trust_config| trust_config.format)
            .or_else(|| find_format(&path));
        Some(format.and_then(|format| normalize_settings(&text, format)).unwrap_or(text))
    };
    paths.into_iter().filter_map(read_text).collect()
}

/// Reformats a YAML or `.env` file canonically, so that one regex matches every spelling.
fn normalize_settings(text: &str, format: SettingsFormat) -> Option<String> {
    let normalize_line = |line: &str| match parse_env_line(line) {
        Some(pairs) => pairs.iter().map(|(key, value)| format!("{key}={value}\n")).collect(),
        None => format!("{line}\n"),
    };
    match format {
        SettingsFormat::Yaml => yaml_serde::to_string(&parse_settings(text, format)?).ok(),
        SettingsFormat::Env => Some(text.lines().map(normalize_line).collect()),
        SettingsFormat::Json | SettingsFormat::Toml => None,
    }
}

/// The encoding with this name, as browsers or Python spell it (`gbk`, `cp936`). `None` if it is
/// unknown.
pub fn find_encoding(name: &str) -> Option<&'static Encoding> {
    let name = name.to_lowercase();
    let label = match name.replace(['-', '_'], "").as_str() {
        "" | "utf8" | "utf8sig" => "utf-8",
        "latin1" => "latin1",
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        _ => &name.replace('_', "-"),
    };
    Encoding::for_label(label.as_bytes())
}
