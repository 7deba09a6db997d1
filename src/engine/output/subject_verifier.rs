//! Verifies that a question hides nothing of its `{subject}`, such as the command above `Run this?
//! [y/n]`.
//!
//! A tool may print a model's command unescaped, with escape sequences that erase a part of it or
//! that imitate the tool's own lines. So a subject from a rule's `body` is trusted only if the tool
//! printed exactly that text. Otherwise the user is shown the raw output, with control characters
//! escaped.

use std::sync::LazyLock;

use regex::Regex;

use crate::engine::detect::text::escape_control_chars;
use crate::types::compile_regex;

/// This exceeds the maximum size of a rule's body.
const MAX_RAW_OUTPUT_BYTES: usize = 8 * 1024 * 1024;
const RAW_SUBJECT_WARNING: &str =
    "This is shown as it was printed, since a terminal could hide a part of it:";
/// A line editor begins its drawing with this.
const ENABLE_BRACKETED_PASTE: &str = "\x1b[?2004h";

/// The body of a rule, in which it has captured a subject.
pub struct SubjectBody {
    pub text: String,
    pub subject_start: usize,
}

impl SubjectBody {
    fn is_prefix_of(&self, raw_text: &str) -> bool {
        // The tool's own spinner may have been erased from the first line.
        match (self.text.split_once('\n'), raw_text.split_once('\n')) {
            (Some((first_line, rest)), Some((_, raw_text)))
                if first_line.len() < self.subject_start =>
            {
                raw_text.starts_with(rest)
            }
            _ => raw_text.starts_with(&self.text),
        }
    }
}

/// The bytes that the tool has printed since it last waited.
#[derive(Default)]
pub struct RawOutputBuffer {
    bytes: Vec<u8>,
    is_truncated: bool,
}

impl RawOutputBuffer {
    pub fn append(&mut self, bytes: &[u8]) {
        self.is_truncated |= self.bytes.len() + bytes.len() > MAX_RAW_OUTPUT_BYTES;
        if !self.is_truncated {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// Returns the text to show in place of the subject, or `None` if the subject can be trusted.
    ///
    /// It can be trusted if `last_body`, in which it was captured, is exactly what was printed
    /// after the first line that matches `is_heading`. `last_body` is `None` if other text has
    /// followed it.
    pub fn verify_subject(
        &self,
        is_heading: impl Fn(&str) -> bool,
        last_body: Option<&SubjectBody>,
    ) -> Option<String> {
        static CSI_OR_NEWLINE: LazyLock<Regex> =
            LazyLock::new(|| compile_regex(r"\x1b\[[0-?]*[@-~]|[\r\n]"));
        let raw_output = String::from_utf8_lossy(&self.bytes).replace("\r\n", "\n");
        let mut heading_end = 0;
        let has_heading = raw_output.split_inclusive('\n').any(|line| {
            heading_end += line.len();
            is_heading(&CSI_OR_NEWLINE.replace_all(line, ""))
        });
        let text = if has_heading { &raw_output[heading_end..] } else { &raw_output };
        let is_verbatim = last_body.map_or(!has_heading, |body| body.is_prefix_of(text));
        if is_verbatim && !self.is_truncated {
            return None;
        }
        let (text, truncation_note) = match text.rsplit_once(ENABLE_BRACKETED_PASTE) {
            _ if self.is_truncated => (text, "\n[too long: the rest is not shown]"),
            Some((before_prompt, _)) => (before_prompt, ""),
            None => (text, ""),
        };
        Some(format!(
            "{RAW_SUBJECT_WARNING}\n{}{truncation_note}",
            escape_control_chars(text.trim_end())
        ))
    }
}
