//! Classifies files and names as likely secrets.
//!
//! Diffs omit the text of these files, and recordings mask the values with these names. `masking`
//! decides which parts of a settings file may be shown.

pub mod masking;

use std::path::Path;
use std::sync::LazyLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::Regex;

use crate::types::compile_regex;

/// Patterns in `.gitignore` syntax. They match case-insensitively and in any directory.
const SECRET_FILE_PATTERNS: &[&str] = &[
    // Keys.
    ".ssh/",
    ".gnupg/",
    ".password-store/",
    "keyrings/",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "*.p8",
    "*.ppk",
    "*.jks",
    "*.keystore",
    "*.kdbx",
    "*.ovpn",
    // Credentials.
    ".aws/",
    ".azure/",
    ".kube/",
    ".oci/",
    "**/.docker/config.json",
    "**/.config/gcloud/",
    "**/gh/hosts.yml",
    "credentials",
    ".credentials*",
    "*credentials.json",
    "credentials.toml",
    "credentials.y*ml",
    "credentials.csv",
    "credentials.tfrc.json",
    ".git-credentials",
    ".secrets",
    "secrets.json",
    "secrets.toml",
    "secrets.y*ml",
    "auth.json",
    "keys.json",
    "token",
    "*.token",
    ".vault-token",
    "kubeconfig",
    "rclone.conf",
    "*.tfvars",
    "*.tfstate",
    "*.tfstate.backup",
    ".netrc",
    "_netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".s3cfg",
    ".htpasswd",
    ".authinfo",
    // Environment variables.
    ".env*",
    "*.env",
    // Command history.
    ".*history",
    "fish_history",
    ".zsh_sessions/",
    ".bash_sessions/",
    "ConsoleHost_history.txt",
    ".lesshst",
    ".viminfo",
];

/// A variable or setting is secret if its name contains one of these, as `OPENAI_API_KEY` does.
const SECRET_NAME_PARTS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH_"];

pub fn is_secret_file(path: &Path) -> bool {
    static PATTERNS: LazyLock<Gitignore> = LazyLock::new(|| {
        let mut builder = GitignoreBuilder::new("");
        builder.case_insensitive(true).expect("case_insensitive never fails");
        for pattern in SECRET_FILE_PATTERNS {
            builder.add_line(None, pattern).expect("a valid pattern");
        }
        builder.build().expect("valid patterns")
    });
    // An ancestor directory counts only for a pattern that ends in a slash, such as `.ssh/`. The
    // pattern `credentials` must not match `credentials/mod.rs`, which is source code.
    let is_secret_directory = |directory: &Path| {
        let result = PATTERNS.matched(directory, true);
        result.inner().is_some_and(|pattern| pattern.is_only_dir())
    };
    PATTERNS.matched(path, false).is_ignore() || path.ancestors().skip(1).any(is_secret_directory)
}

/// Whether `text` contains a private key in PEM format.
pub fn contains_private_key(text: &str) -> bool {
    static PRIVATE_KEY_REGEX: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"PRIVATE KEY( BLOCK)?-----(\s|\\n)+[A-Za-z0-9+/]{4}"));
    text.contains("PRIVATE KEY") && PRIVATE_KEY_REGEX.is_match(text)
}

/// Whether the file at `path` must not be shown, given its current and previous `texts`.
pub fn may_contain_secrets<'a>(path: &Path, mut texts: impl Iterator<Item = &'a str>) -> bool {
    is_secret_file(path) || texts.any(contains_private_key)
}

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    SECRET_NAME_PARTS.iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_secret_file_matches_credentials_but_not_source_code() {
        for path in [
            ".aws/config",
            ".ssh/id_x",
            ".bash_history",
            "app/.env.local",
            "a/Server.PEM",
            ".config/gh/hosts.yml",
        ] {
            assert!(is_secret_file(&Path::new("/home/me").join(path)), "{path}");
        }
        for path in [
            "src/credentials.rs",
            "credentials/mod.rs",
            "token/lexer.go",
            "history.md",
            "environment.yml",
        ] {
            assert!(!is_secret_file(&Path::new("/home/me").join(path)), "{path}");
        }
    }
}
