//! Keeps secrets out of a recording, even if the tool prints one. These are the values of
//! environment variables such as `OPENAI_API_KEY`, and the keys of MCP servers.

use crate::engine::find_overlap_start;
use crate::secrets::is_secret_name;

/// A shorter value is too likely to occur in ordinary text.
const MIN_SECRET_BYTES: usize = 8;

pub struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    pub fn from_environment() -> Self {
        let values = std::env::vars_os().filter_map(|(name, value)| {
            value.into_string().ok().filter(|_| is_secret_name(&name.to_string_lossy()))
        });
        let mut redactor = Self { secrets: Vec::new() };
        redactor.add_secrets(values.collect());
        redactor
    }

    pub fn add_secrets(&mut self, secrets: Vec<String>) {
        // A terminal changes line endings, so each line is a separate secret.
        let lines = secrets.iter().flat_map(|secret| secret.lines());
        for line in lines.filter(|line| line.len() >= MIN_SECRET_BYTES) {
            // In a JSON message, a quote or a backslash in the secret is escaped.
            let json_string = serde_json::json!(line).to_string();
            let escaped_line = &json_string[1..json_string.len() - 1];
            if escaped_line != line {
                self.secrets.push(escaped_line.to_owned());
            }
            self.secrets.push(line.to_owned());
        }
    }

    /// Each mask has as many characters as its secret, so that the screen keeps its layout.
    pub fn mask_secrets(&self, mut text: String) -> String {
        for secret in &self.secrets {
            if text.contains(secret) {
                text = text.replace(secret, &"*".repeat(secret.chars().count()));
            }
        }
        text
    }

    /// Returns the byte count of the longest suffix of `text` that is a prefix of a secret, which
    /// the next chunk could complete.
    pub fn measure_secret_prefix(&self, text: &str) -> usize {
        let measure = |secret: &String| text.len() - find_overlap_start(text, secret);
        self.secrets.iter().map(measure).max().unwrap_or(0)
    }
}
