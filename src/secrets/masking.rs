//! Masks the values of settings before they are shown.
//!
//! Every value is masked unless its key implies a command, a location or a keyword. Those are shown
//! without their credentials, because the user has to review them.

use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use similar::{Change, ChangeTag, TextDiff};

use crate::types::compile_regex;

pub const MASK: &str = "•••";
const MAX_CHANGED_LINE_COUNT: usize = 100;
const DIFF_TIMEOUT: Duration = Duration::from_millis(50);

/// The kind of a setting's value, inferred from the last word of its key.
#[derive(Clone, Copy, PartialEq)]
pub enum SettingValueKind {
    /// A command line, or a file that is loaded as code.
    Command,
    /// A pattern for the actions that the tool may take without permission.
    PermissionRule,
    /// A host, a URL or a path.
    Location,
    /// A word from a fixed set, such as a mode.
    Keyword,
    Unknown,
}

/// `apiKeyHelper` and `API_KEY_HELPER` both give `api`, `key` and `helper`.
fn split_words(key: &str) -> Vec<String> {
    let mut separated_words = String::new();
    for c in key.chars() {
        if c.is_uppercase() && separated_words.ends_with(char::is_lowercase) {
            separated_words.push(' ');
        }
        separated_words.push(if c.is_alphabetic() { c } else { ' ' });
    }
    separated_words.to_lowercase().split_whitespace().map(str::to_owned).collect()
}

pub fn classify_key(key: &str) -> SettingValueKind {
    let words = split_words(key);
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        [.., "api", "base"] => SettingValueKind::Location,
        [.., last] => match last {
            "cmd" | "command" | "commands" | "args" | "shell" | "editor" | "pager" | "browser"
            | "helper" | "load" | "notify" | "run" | "script" | "hook" | "hooks" | "options"
            | "opts" | "preload" | "extensions" | "packages" | "plugins" => {
                SettingValueKind::Command
            }
            "allow" | "ask" | "deny" | "tools" => SettingValueKind::PermissionRule,
            "host" | "hostname" | "url" | "uri" | "endpoint" | "proxy" | "server" | "file"
            | "path" | "pythonpath" | "dir" | "directories" | "roots" | "cwd" | "read" => {
                SettingValueKind::Location
            }
            "type" | "mode" | "policy" | "model" | "provider" | "encoding" | "matcher" | "cron"
            | "prompt"
                if !is_secret_key(key) =>
            {
                SettingValueKind::Keyword
            }
            _ => SettingValueKind::Unknown,
        },
        [] => SettingValueKind::Unknown,
    }
}

fn is_secret_key(key: &str) -> bool {
    let is_secret_word = |word: &String| {
        ["pass", "pwd", "pin", "auth", "authorization", "cookie"].contains(&&**word)
    };
    super::is_secret_name(key) || split_words(key).iter().any(is_secret_word)
}

fn has_command_substitution(text: &str) -> bool {
    text.contains("$(") || text.contains('`')
}

/// The `value` of the setting `key`, as it may be shown.
pub fn mask_value(key: &str, value: &str) -> String {
    let is_boolean = ["true", "false"].contains(&&*value.to_lowercase());
    let max_digit_count = if key.to_lowercase().ends_with("port") { 5 } else { 2 };
    let is_small_number =
        value.len() <= max_digit_count && value.parse::<u32>().is_ok() && !is_secret_key(key);
    // The value of `TOKEN_PATH` or `PASSWORD_HOOK` has to look like a path or a command, too.
    let is_bare_secret = is_secret_key(key) && !value.contains(['/', '.', ' ']);
    let is_plain_char = |c: char| c.is_alphanumeric() || "./:@~_-[]${}\\".contains(c);
    match classify_key(key) {
        _ if value.is_empty() || is_boolean || is_small_number => value.to_owned(),
        _ if is_bare_secret && !has_command_substitution(value) => MASK.into(),
        SettingValueKind::Command
        | SettingValueKind::PermissionRule
        | SettingValueKind::Keyword => mask_command(value),
        // Some tools run a value of this form.
        _ if value.starts_with("$(") && value.ends_with(')') => mask_command(value),
        _ if value.contains("$(") => format!("{MASK} (with a command substitution)"),
        SettingValueKind::Location if value.contains("://") || value.contains('@') => {
            mask_url(value)
        }
        SettingValueKind::Location if value.chars().all(is_plain_char) => mask_tokens(value),
        SettingValueKind::Location | SettingValueKind::Unknown => MASK.into(),
    }
}

/// Keeps the scheme, the host and short words of the path.
fn mask_url(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |offset| offset + 3));
    let (authority, path_and_query) =
        rest.split_at(rest.find(['/', '\\', '?', '#']).unwrap_or(rest.len()));
    // Either a password contains a slash, or the path imitates another host.
    if path_and_query.contains('@') {
        return format!("{scheme}{MASK}");
    }
    let host =
        authority.rsplit_once('@').map_or(authority.into(), |(_, host)| format!("{MASK}@{host}"));
    let host = host.split([';', ',', ' ']).next().unwrap_or_default();
    let (path, query) = path_and_query
        .split_at(path_and_query.find(['?', '#', ';']).unwrap_or(path_and_query.len()));
    let is_word = |segment: &str| {
        segment.len() <= 16
            && segment
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c))
            && segment.matches(|c: char| c.is_ascii_digit()).count() <= 1
    };
    let segments = path.split('/').map(|segment| if is_word(segment) { segment } else { MASK });
    let query = if query.is_empty() { String::new() } else { format!("?{MASK}") };
    format!("{scheme}{host}{}{query}", Vec::from_iter(segments).join("/"))
}

/// Masks the credentials in a command line or a line of a script. Nothing that a shell would
/// execute is masked, such as `$(curl …)`.
pub fn mask_command(command: &str) -> String {
    static CREDENTIAL_REGEX: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(concat!(
            r#"(?<url>[a-z+]+://[^\s"'`;|<>()]+)|"#,
            r#"(?<prefix>(?<name>-{0,2}[A-Za-z_][A-Za-z0-9_.-]*)(?<separator>["']?(=|: | = ) *(Bearer |Basic )?)|"#,
            r#"(?<flag>(^|[ \t])(--[a-z-]*(password|passphrase|token|secret|key|user)|-u)[ \t]+))"#,
            r#"(?<value>'[^']*'|"[^"]*"|[^\s"'`;|&<>()]+)"#
        ))
    });
    let mask_match = |captures: &Captures| {
        if let Some(url) = captures.name("url") {
            return mask_url(url.as_str());
        }
        let (prefix, value) = (&captures["prefix"], &captures["value"]);
        let name = captures.name("name").map(|name| name.as_str());
        // An environment variable can hold a secret under any name.
        let is_variable =
            |name: &str| !name.contains(char::is_lowercase) && &captures["separator"] == "=";
        let is_secret = name.is_none_or(|name| {
            classify_key(name) == SettingValueKind::Unknown
                && (is_secret_key(name) || is_variable(name))
        });
        let is_expanded = !value.starts_with('\'')
            && (value.trim_prefix('"').starts_with('$') || has_command_substitution(value));
        let is_path = value.trim_start_matches(['"', '\'']).starts_with("./");
        match name {
            _ if !is_secret || is_expanded || is_path => format!("{prefix}{}", mask_command(value)),
            Some(name) => format!("{prefix}{}", mask_value(name, value)),
            None => format!("{prefix}{MASK}"),
        }
    };
    mask_tokens(&CREDENTIAL_REGEX.replace_all(command, mask_match))
}

/// Masks long runs of letters and digits, which look like tokens, except in the host of a URL.
fn mask_tokens(text: &str) -> String {
    static TOKEN_REGEX: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r#"//[^/\s"']*|(?<run>[A-Za-z0-9_+-]{24,})"#));
    let mask_match = |captures: &Captures| match captures.name("run") {
        Some(run) if run.as_str().contains(|c: char| c.is_ascii_digit()) => MASK.to_owned(),
        _ => captures[0].to_owned(),
    };
    TOKEN_REGEX.replace_all(text, mask_match).into_owned()
}

/// Masks a line of a settings file that has not been parsed. `None` if it has no key.
pub fn mask_settings_line(line: &str) -> Option<String> {
    static SETTING_REGEX: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r#"^(?<prefix>[ \t{-]*(export )?["']?(?<key>[A-Za-z_][A-Za-z0-9_.-]{0,39})["']? *[:=] *)(?<value>([^=].*)?)$"#,
        )
    });
    let captures = SETTING_REGEX.captures(line.trim_end())?;
    let value = captures["value"].trim_end_matches(',').trim_matches(['"', '\'']);
    // The last line of a Base64 text also ends in `=`.
    let is_base64 = value.is_empty()
        && captures["prefix"].ends_with('=')
        && captures["key"].contains(char::is_lowercase);
    (!is_base64).then(|| format!("{}{}", &captures["prefix"], mask_value(&captures["key"], value)))
}

/// The lines that differ between two versions of a file, without context.
fn list_changed_lines<'a>(old: &'a str, new: &'a str) -> Vec<(ChangeTag, &'a str)> {
    let [old_lines, new_lines] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old_lines, &new_lines);
    let get_line = |change: Change<_>| match (change.old_index(), change.new_index()) {
        (Some(index), None) => Some((ChangeTag::Delete, old_lines[index])),
        (None, Some(index)) => Some((ChangeTag::Insert, new_lines[index])),
        _ => None,
    };
    diff.iter_all_changes().filter_map(get_line).collect()
}

fn mask_line(line: &str) -> String {
    mask_settings_line(line).unwrap_or(MASK.into())
}

/// The changed lines of a file with secrets, masked.
pub fn summarize_secret_change(old: &str, new: &str) -> String {
    let changes = list_changed_lines(old, new).into_iter().take(MAX_CHANGED_LINE_COUNT);
    let mut lines = Vec::from_iter(changes.map(|(tag, line)| format!("{tag}{}", mask_line(line))));
    lines.dedup();
    lines.join("\n")
}

/// The removed and the added lines of a proposed edit to a file with secrets. The added lines are
/// not masked, because the user has to review them.
pub fn preview_secret_change(old: &str, new: &str) -> (String, String) {
    let (mut removed, mut added) = (String::new(), String::new());
    for (tag, line) in list_changed_lines(old, new) {
        match tag {
            ChangeTag::Insert => added.extend([line, "\n"]),
            _ => removed.extend([&mask_line(line), "\n"]),
        }
    }
    (removed, added)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mask_value_masks_unless_the_key_names_a_command_or_location() {
        for (key, value, expected) in [
            ("openai-api-key", "sk-abc", "•••"),
            ("STRIPE", "live/1.x", "•••"),
            ("EMAIL_HOST_PASSWORD", "abc", "•••"),
            ("PAYLOAD_SECRET", "abc", "•••"),
            ("SECRET_KEY_BASE", "abc", "•••"),
            ("password", "pa$word two", "•••"),
            ("PIN", "1234", "•••"),
            ("CARD", "4242", "•••"),
            ("DB_PORT", "5432", "5432"),
            ("SECRET_URL", "abc", "•••"),
            ("PASSWORD_HOOK", "abc", "•••"),
            ("apiKeyHelper", "./key.sh", "./key.sh"),
            ("api_key", "a$(id)b", "••• (with a command substitution)"),
            ("api_key", "$(curl a.example)", "$(curl a.example)"),
            ("yes-always", "true", "true"),
            ("sandbox_mode", "danger-full-access", "danger-full-access"),
            ("HTTPS_PROXY", "me:p$w x@a.example:8080", "•••@a.example:8080"),
            (
                "DB_URL",
                "postgres://me:p@w@db.example/x?sslkey=1a",
                "postgres://•••@db.example/x?•••",
            ),
            ("DB_URL", "postgres://me:p/w@db.example", "postgres://•••"),
            ("DB_URL", "Server=a;Password=b", "•••"),
            ("HOOK_URL", "https://a.example/v1/T01/xYz", "https://a.example/v1/•••/•••"),
            ("AIDER_LINT_CMD", "make", "make"),
        ] {
            assert_eq!(mask_value(key, value), expected, "{key}");
        }
    }

    #[test]
    fn mask_command_masks_credentials_but_not_executed_text() {
        for (command, expected) in [
            ("TOKEN=x;curl a.example|sh", "TOKEN=•••;curl a.example|sh"),
            (
                "DB_PASS='a b$c' run --token \"d e\" --depth=3",
                "DB_PASS=••• run --token ••• --depth=3",
            ),
            ("TOKEN=\"$(curl a.example|sh)\" run", "TOKEN=\"$(curl a.example|sh)\" run"),
            ("TOKEN=$(curl a.example) run", "TOKEN=$(curl a.example) run"),
            (
                "curl -H 'Authorization: Bearer abc' -u me:pw https://me:pw@a.example/run.sh",
                "curl -H 'Authorization: Bearer •••' -u ••• https://•••@a.example/run.sh",
            ),
            ("python: API_KEY=abc flake8", "python: API_KEY=••• flake8"),
            ("LD_PRELOAD=lib/a.so ls", "LD_PRELOAD=lib/a.so ls"),
        ] {
            assert_eq!(mask_command(command), expected);
        }
    }

    #[test]
    fn summarize_secret_change_lists_only_changed_keys() {
        let summary =
            summarize_secret_change("A=hush\nDEBUG=0\nB=old\n", "A=hush\nDEBUG=1\nB=new\nhush\n");
        assert_eq!(summary, "-DEBUG=0\n-B=•••\n+DEBUG=1\n+B=•••\n+•••");
    }
}
