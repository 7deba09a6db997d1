//! Distinguishes a tool's status messages from its model's reply, by the tool's log.
//!
//! On the terminal they look alike, and a reply can imitate any status message. But the tool logs a
//! status message before it prints it. So a printed line is one only if it is the next in the log.
//!
//! In the log, a status message has the profile's `prefix` and `suffix`. With `> ` and two spaces,
//! the printed line `Saved a.py` is logged as `> Saved a.py` and two spaces. Consecutive status
//! messages form a run.
//!
//! The log also contains replies, between blank lines, and a Markdown quote in a reply looks like a
//! status message there. But a quote is printed with its prefix, so it never matches, and it is
//! skipped when a later run begins.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

use crate::emulator::StreamDecoder;
use crate::engine::detect::text::escape_control_chars;
use crate::profile::LogConfig;
use crate::types::compile_regex;

static SGR_SEQUENCE: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"\x1b\[[0-9;]*m"));

/// A line of a status message that has been logged and not yet printed.
struct LoggedLine {
    raw: String,
    /// Where the text starts in `raw`, after the prefix.
    text_start: usize,
    /// The text without whitespace, which printing can change. It shrinks as the rows of a wrapped
    /// line are printed.
    unprinted: String,
    is_partly_printed: bool,
    /// Whether it is the first line of a run. When it is printed, earlier pending lines are
    /// skipped.
    starts_run: bool,
    preceding_blank_line_count: usize,
}

/// A printed line that is a status message from `offset` on.
pub struct LogMatch {
    pub offset: usize,
    /// The logged text, which is not wrapped. `None` for the later rows of a wrapped line.
    pub text: Option<String>,
    pub preceding_blank_line_count: usize,
    /// Whether it is a later line of a multiline status message.
    pub is_continuation: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum LogLineKind {
    #[default]
    Suffixed,
    Blank,
    Other,
}

#[derive(Default)]
pub struct LogMatcher {
    /// Whether acp-wrap has written an answer, which the tool will log without printing it.
    pub expects_answer: bool,
    /// Questions that the tool has logged as answered without asking the user.
    pub auto_answered_questions: Vec<String>,
    decoder: StreamDecoder,
    partial_line: String,
    pending_lines: VecDeque<LoggedLine>,
    previous_line: LogLineKind,
    is_in_run: bool,
    /// The length of a run that began after a blank line and has no line with the suffix yet. If
    /// another blank line comes first, the run was a quote in a reply, and is dropped.
    possible_quote_line_count: Option<usize>,
    starts_run: bool,
    blank_line_count: usize,
    /// Whether the last printed line was a status message.
    did_last_line_match: bool,
}

impl LogMatcher {
    pub fn feed(&mut self, config: &LogConfig, bytes: &[u8]) {
        let mut text = std::mem::take(&mut self.partial_line);
        let decoded = self.decoder.decode(bytes);
        let complete_length = decoded.rfind('\n').map_or(0, |offset| text.len() + offset + 1);
        text.push_str(decoded);
        text[..complete_length].lines().for_each(|line| self.parse_line(config, line));
        text.drain(..complete_length);
        self.partial_line = text;
    }

    fn parse_line(&mut self, config: &LogConfig, line: &str) {
        let previous_line = self.previous_line;
        let has_suffix = line.ends_with(&config.suffix);
        self.previous_line = match line {
            "" => LogLineKind::Blank,
            _ if has_suffix => LogLineKind::Suffixed,
            _ => LogLineKind::Other,
        };
        if line.is_empty() {
            let quote_line_count = self.possible_quote_line_count.take();
            self.pending_lines
                .truncate(self.pending_lines.len().saturating_sub(quote_line_count.unwrap_or(0)));
            self.is_in_run &= quote_line_count.is_none() && previous_line != LogLineKind::Suffixed;
            return;
        }
        let has_prefix = line.starts_with(&config.prefix) && previous_line != LogLineKind::Other;
        if has_prefix && config.answered.as_ref().is_some_and(|pattern| pattern.0.is_match(line)) {
            if !std::mem::take(&mut self.expects_answer) {
                self.auto_answered_questions
                    .push(escape_control_chars(line[config.prefix.len()..].trim_end()));
            }
            self.is_in_run = false;
            return;
        }
        if has_prefix && (!self.is_in_run || previous_line == LogLineKind::Blank) {
            self.possible_quote_line_count =
                (!self.is_in_run && previous_line == LogLineKind::Blank).then_some(0);
            self.is_in_run = true;
            self.starts_run = true;
            self.blank_line_count = 0;
        }
        if !self.is_in_run {
            return;
        }
        if has_suffix {
            self.possible_quote_line_count = None;
        }
        let text_start = if has_prefix { config.prefix.len() } else { 0 };
        let unprinted = strip_whitespace(&line[text_start..]);
        if unprinted.is_empty() {
            self.blank_line_count += 1;
            return;
        }
        self.possible_quote_line_count = self.possible_quote_line_count.map(|count| count + 1);
        self.pending_lines.push_back(LoggedLine {
            raw: line.to_owned(),
            text_start,
            unprinted,
            is_partly_printed: false,
            starts_run: std::mem::take(&mut self.starts_run),
            preceding_blank_line_count: std::mem::take(&mut self.blank_line_count),
        });
    }

    /// Whether a status message is about to be printed. It may start in the middle of a line.
    pub fn has_pending_lines(&self) -> bool {
        !self.pending_lines.is_empty()
    }

    /// Whether the status message that is being printed has more lines.
    pub fn is_mid_message(&self) -> bool {
        self.did_last_line_match
            && self
                .pending_lines
                .front()
                .is_some_and(|next| next.text_start == 0 || next.is_partly_printed)
    }

    /// Matches a printed `line` with the log. Returns `None` if it is not a status message.
    pub fn match_line(&mut self, line: &str, column_count: usize) -> Option<LogMatch> {
        if line.trim().is_empty() {
            return None;
        }
        let did_last_line_match = std::mem::take(&mut self.did_last_line_match);
        if self.pending_lines.is_empty() {
            return None;
        }
        let stripped_line = strip_whitespace(line);
        for index in 0..self.pending_lines.len() {
            let logged_line = &mut self.pending_lines[index];
            if index > 0 && !logged_line.starts_run {
                continue;
            }
            if logged_line.text_start > 0 && logged_line.raw.trim_end() == line.trim_end() {
                // It is printed with its prefix, so it is a quote in a status message or in the
                // reply.
                if !(did_last_line_match && index == 0) {
                    let run = self
                        .pending_lines
                        .iter()
                        .skip(index + 1)
                        .take_while(|next| !next.starts_run);
                    self.pending_lines.drain(index..=index + run.count());
                    return None;
                }
                logged_line.text_start = 0;
                logged_line.unprinted = stripped_line.clone();
            }
            let Some((offset, printed_length)) =
                logged_line.find_in(line, &stripped_line, column_count)
            else {
                continue;
            };
            logged_line.unprinted.drain(..printed_length);
            let text =
                if logged_line.is_partly_printed { None } else { Some(logged_line.display_text()) };
            logged_line.is_partly_printed = true;
            let (preceding_blank_line_count, is_fully_printed) =
                (logged_line.preceding_blank_line_count, logged_line.unprinted.is_empty());
            let is_continuation = logged_line.text_start == 0;
            self.pending_lines.drain(..index + usize::from(is_fully_printed));
            self.did_last_line_match = true;
            return Some(LogMatch { offset, text, preceding_blank_line_count, is_continuation });
        }
        None
    }

    /// Removes and returns the lines that were logged and never printed. Called when the tool
    /// waits.
    pub fn take_unprinted(&mut self) -> Vec<String> {
        self.is_in_run = false;
        self.possible_quote_line_count = None;
        self.did_last_line_match = false;
        self.expects_answer = false;
        self.pending_lines
            .drain(..)
            .filter(|logged_line| !logged_line.is_partly_printed)
            .map(|logged_line| logged_line.display_text())
            .collect()
    }
}

impl LoggedLine {
    fn display_text(&self) -> String {
        escape_control_chars(SGR_SEQUENCE.replace_all(&self.raw[self.text_start..], "").trim_end())
    }

    /// Returns the offset of this logged line in `line`, and how many bytes of `unprinted` match
    /// there.
    fn find_in(
        &self,
        line: &str,
        stripped_line: &str,
        column_count: usize,
    ) -> Option<(usize, usize)> {
        let may_wrap = self.raw.len() > column_count / 2;
        let is_match =
            |part: &str| self.unprinted == part || may_wrap && self.unprinted.starts_with(part);
        if is_match(stripped_line) {
            return Some((0, stripped_line.len()));
        }
        // An error can follow a reply that was cut off in the middle of a line.
        if !self.starts_run {
            return None;
        }
        let text = self.raw[self.text_start..].trim();
        let offset = line.rfind(&text[..text.floor_char_boundary(32)])?;
        let part = strip_whitespace(&line[offset..]);
        is_match(&part).then_some((offset, part.len()))
    }
}

/// Tools expand tabs, pad and wrap when they print, so whitespace, control characters and colours
/// are ignored.
fn strip_whitespace(text: &str) -> String {
    SGR_SEQUENCE.replace_all(text, "").replace(|c: char| c.is_whitespace() || c.is_control(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the status messages in `printed`, with all of `logged` fed before the first line.
    fn find_status_messages(logged: &str, printed: &str) -> Vec<String> {
        let config = toml::from_str("file = ''\nprefix = '> '\nsuffix = '  '").unwrap();
        let mut log = LogMatcher::default();
        log.feed(&config, logged.as_bytes());
        printed.lines().filter_map(|line| log.match_line(line, 40)?.text).collect()
    }

    #[test]
    fn reply_that_quotes_or_predicts_a_status_message_does_not_match() {
        let reply = "Saved a\nhi\n\n> hi\n\n> one  \n> two\n\nend";
        let logged = format!("\n{reply}\n\n> Done  \n> Saved a  \n");
        let printed = format!("{reply}\nDone\nSaved a\n");
        assert_eq!(find_status_messages(&logged, &printed), ["Done", "Saved a"]);
    }

    #[test]
    fn multiline_status_message_ends_at_the_next_reply() {
        let logged = "> Failed:\n\n> quoted\n\tlast  \n\nreply\n\n> Done  \n";
        let printed = "Failed:\n\n> quoted\n        last\nreply\nDone\n";
        assert_eq!(
            find_status_messages(logged, printed),
            ["Failed:", "> quoted", "\tlast", "Done"]
        );
    }

    #[test]
    fn wrapped_or_mid_line_status_message_is_returned_complete() {
        let error = "Error: the connection was lost before the end";
        let printed = "half a reError: the connection was lost before\nthe end\nDone\n";
        let logged = format!("\nhalf a re\n\n> {error}  \n> Done  \n");
        assert_eq!(find_status_messages(&logged, printed), [error, "Done"]);
    }
}
