//! Applies the profile's `[[rule]]` tables to lines of text.
//!
//! A rule can also consume the lines after the one that it matches. With `until` or `while`, they
//! form a region, and are forwarded as they arrive. With `body`, they are buffered until the body
//! is complete, because they decide whether the rule applies.

use std::sync::Arc;

use regex::Captures;

use super::captures::RuleCaptures;
use super::subject_verifier::{RawOutputBuffer, SubjectBody};
use crate::emulator::Line;
use crate::engine::detect::tool_call::ToolCall;
use crate::engine::event::EngineEvent;
use crate::engine::trace::LineDisposition;
use crate::engine::transcript::{OutputFormat, Transcript};
use crate::profile::{LineRule, Profile, RuleAction};

/// A longer body is not buffered, and goes to the reply.
const MAX_BODY_BYTES: usize = 4 * 1024 * 1024;

/// What the tool's log says about a line.
#[derive(Clone, Copy, PartialEq)]
pub enum LineOrigin {
    NoLog,
    /// The line is a status message of the tool.
    Logged {
        preceding_blank_line_count: usize,
    },
    /// The tool has a log, which does not have the line as a status message.
    Unlogged,
}

impl LineOrigin {
    fn preceding_blank_line_count(self) -> usize {
        if let Self::Logged { preceding_blank_line_count } = self {
            preceding_blank_line_count
        } else {
            0
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum RuleRegion {
    None,
    /// Only the `until` pattern of the rule with this index applies.
    Until(usize),
    /// Lines belong to the rule with this index while they match its `while`.
    While(usize),
}

/// A line whose rule applies only if a matching `body`, or the tool's exit, follows it.
struct PendingMatch {
    /// The first rule that matches `line`.
    rule_index: usize,
    line: String,
    origin: LineOrigin,
    body: String,
}

pub struct LineRules {
    profile: Arc<Profile>,
    region: RuleRegion,
    pending_match: Option<PendingMatch>,
    /// The rule that has matched the latest logged status message.
    status_rule_index: Option<usize>,
    /// What a rule has captured as the subject of the next question or call.
    pub subject: Option<String>,
    /// The body in which `subject` was captured, while only ignored lines have followed it.
    subject_body: Option<SubjectBody>,
    /// What the rules have captured since the engine last took it.
    pub captures: RuleCaptures,
}

impl LineRules {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            profile,
            region: RuleRegion::None,
            pending_match: None,
            status_rule_index: None,
            subject: None,
            subject_body: None,
            captures: RuleCaptures::default(),
        }
    }

    /// Replaces the subject by the escaped `raw_output` if it is not exactly what was printed.
    /// Called when the tool begins to wait.
    pub fn verify_subject(&mut self, raw_output: &RawOutputBuffer) {
        let is_heading =
            |line: &str| self.profile.find_rule(line, LineRule::body_has_subject).is_some();
        let body = self.subject_body.take();
        if let Some(replacement) = raw_output.verify_subject(is_heading, body.as_ref()) {
            self.subject = Some(replacement);
        }
    }

    /// Records that text which is not ignored has followed the subject's body.
    pub fn invalidate_subject_body(&mut self) {
        self.subject_body = None;
    }

    pub fn end_region(&mut self) {
        self.region = RuleRegion::None;
    }

    pub fn is_in_region(&self) -> bool {
        self.region != RuleRegion::None
    }

    /// Whether a line has to be complete before it can be routed.
    pub fn needs_complete_line(&self) -> bool {
        matches!(self.region, RuleRegion::While(_)) || self.is_in_body()
    }

    /// Returns where [`Self::write_text`] puts its text.
    pub fn classify_text(&self, transcript: &Transcript) -> LineDisposition {
        match self.region {
            _ if transcript.is_capturing_call_output() => LineDisposition::CallOutput,
            RuleRegion::Until(index) | RuleRegion::While(index) => LineDisposition::Rule(index),
            RuleRegion::None => LineDisposition::Reply,
        }
    }

    /// Writes `text`, which is not a status message.
    pub fn write_text(&self, text: &str, transcript: &mut Transcript) {
        match self.classify_text(transcript) {
            LineDisposition::CallOutput => transcript.write_call_output(text),
            LineDisposition::Reply => transcript.write_reply(text),
            _ => {}
        }
    }

    /// Writes a `line` of a status message that no rule has consumed.
    pub fn write_status_line(&self, line: &str, origin: LineOrigin, transcript: &mut Transcript) {
        let (output_format, is_startup) =
            (transcript.output_format(), transcript.is_collecting_startup_output());
        if self.region != RuleRegion::None
            || output_format == OutputFormat::CodeBlock && !is_startup
        {
            self.write_text(line, transcript);
            self.write_text("\n", transcript);
        } else if origin != LineOrigin::NoLog {
            transcript.begin_status_message(origin.preceding_blank_line_count());
            if is_startup || output_format != OutputFormat::Hidden || transcript.has_open_notice() {
                transcript.append_notice_line(line);
            }
        }
    }

    /// Handles a `line` that the log has as a status message. `is_continuation` is false for the
    /// first line of the message.
    pub fn handle_logged_line(
        &mut self,
        line: &str,
        is_continuation: bool,
        origin: LineOrigin,
        transcript: &mut Transcript,
    ) {
        // Only the first line selects the rule, because the others may quote anything.
        if !is_continuation {
            // A warning or an error may continue in further status messages, but a notice does not.
            if self
                .status_rule_index
                .is_some_and(|index| self.profile.rules[index].action == RuleAction::Notice)
            {
                transcript.flush_notice();
            }
            self.status_rule_index = self.match_line(Line::new(line, ""), origin, transcript);
        }
        transcript.trace_line(
            line,
            self.status_rule_index.map_or(LineDisposition::Notice, LineDisposition::Rule),
        );
        let rules = &self.profile.rules;
        let action = self.status_rule_index.map(|index| rules[index].action);
        let is_shown = match action {
            None => true,
            Some(RuleAction::Ignore | RuleAction::SetVariables) => {
                is_command_output(origin, transcript)
            }
            Some(_) => is_continuation,
        };
        if is_shown {
            self.write_status_line(line, origin, transcript);
        }
        if is_continuation
            && action == Some(RuleAction::SetVariables)
            && let Some(index) = self.profile.find_rule(line, |rule| !rule.unlogged)
            && rules[index].action == RuleAction::SetVariables
        {
            self.captures.variables.extend(rules[index].pattern.named_captures(line));
        }
    }

    /// Returns the index of the rule that consumes `line`, if any.
    pub fn match_line(
        &mut self,
        line: Line,
        origin: LineOrigin,
        transcript: &mut Transcript,
    ) -> Option<usize> {
        match self.region {
            RuleRegion::Until(index) => {
                let until = self.profile.rules[index].until.as_ref()?;
                transcript.finish_running_call(until.captures(line.text, parse_exit_status)?);
                self.region = RuleRegion::None;
                return Some(index);
            }
            RuleRegion::While(index)
                if self.continue_while_region(index, line.text, transcript) =>
            {
                return Some(index);
            }
            RuleRegion::While(_) => {
                self.region = RuleRegion::None;
                transcript.finish_running_call(None);
                transcript.flush_notice();
            }
            RuleRegion::None => {}
        }
        let is_unlogged = origin == LineOrigin::Unlogged;
        let is_command_output = is_command_output(origin, transcript);
        let is_applicable = |rule: &LineRule| {
            rule.unlogged == is_unlogged
                && (line.is_styled || !rule.styled)
                && !(is_command_output && rule.action == RuleAction::Notice)
        };
        let index = self.profile.find_rule(line.text, is_applicable)?;
        let rule = &self.profile.rules[index];
        if rule.fatal || !rule.body.is_empty() {
            self.resolve_pending_match(transcript);
            let line = line.text.to_owned();
            self.pending_match =
                Some(PendingMatch { rule_index: index, line, origin, body: String::new() });
        } else {
            if rule.action != RuleAction::Ignore {
                self.invalidate_subject_body();
            }
            self.apply_rule(index, line.text, None, origin, transcript);
        }
        Some(index)
    }

    /// Consumes `line` if it matches the `while` pattern of the rule at `index`, and returns
    /// whether it did.
    fn continue_while_region(&self, index: usize, line: &str, transcript: &mut Transcript) -> bool {
        let Some(pattern) = &self.profile.rules[index].while_pattern else { return false };
        let read_captures = |captures: &Captures| {
            let text = if pattern.has_capture("text") {
                captures.name("text").map(|text| text.as_str().to_owned())
            } else {
                Some(line.to_owned())
            };
            (text, parse_exit_status(captures))
        };
        let Some((text, status)) = pattern.captures(line, read_captures) else { return false };
        if let Some(status) = status {
            transcript.set_exit_status(status);
        }
        match text {
            Some(text) if transcript.has_open_notice() => transcript.append_notice_line(&text),
            Some(text) => self.write_text(&(text + "\n"), transcript),
            None => {}
        }
        true
    }

    /// Executes the rule at `index`, which matches `line`. `body` is the text that it consumed
    /// after the line.
    fn apply_rule(
        &mut self,
        index: usize,
        line: &str,
        body: Option<&str>,
        origin: LineOrigin,
        transcript: &mut Transcript,
    ) {
        let rule = &self.profile.rules[index];
        let capture_subject =
            |captures: &Captures| Some(captures.name("subject")?.as_str().to_owned());
        if let Some(subject) = rule.pattern.captures(line, capture_subject).flatten() {
            self.subject = Some(subject);
        }
        let subject = self.subject.as_deref().unwrap_or_default();
        let describe_match = |captures: &Captures| describe_call(rule, captures, line, subject);
        let Some(call) = rule.pattern.captures(line, describe_match) else { return };
        if rule.action == RuleAction::Thought && body.is_none() {
            return transcript.write_thought_line(line);
        }
        let is_silent = matches!(rule.action, RuleAction::Ignore | RuleAction::SetVariables);
        if !is_silent || origin != LineOrigin::NoLog && !is_command_output(origin, transcript) {
            transcript.begin_status_message(origin.preceding_blank_line_count());
        }
        if !is_silent || rule.while_pattern.is_some() {
            transcript.flush_notice();
        }
        if rule.failed && rule.action != RuleAction::ToolCall {
            transcript.mark_proposed_edits_unverified();
        }
        match rule.action {
            RuleAction::SetVariables => {
                self.captures.variables.extend(rule.pattern.named_captures(line));
            }
            RuleAction::Edit => transcript.complete_edit(call),
            RuleAction::ToolCall => {
                transcript.run_call(call, rule.failed);
                if transcript.is_capturing_call_output() {
                    transcript.write_call_output(body.unwrap_or_default());
                }
            }
            RuleAction::Plan => transcript.update_plan_by_title(call.title, rule.status),
            action => transcript.emit_text(action, body.unwrap_or(&call.title)),
        }
        // Only the log or a `while` can tell that the next line belongs to this status message.
        let may_continue =
            matches!(origin, LineOrigin::Logged { .. }) || rule.while_pattern.is_some();
        if !is_silent && !may_continue {
            transcript.flush_notice();
        }
        let keeps_program =
            is_silent || rule.action == RuleAction::Notice || origin == LineOrigin::Unlogged;
        if rule.then_runs.is_some() || !keeps_program {
            transcript.set_program(rule.then_runs.clone());
        }
        let capture_commit =
            |captures: &Captures| Some(captures.name("commit")?.as_str().to_owned());
        if let Some(id) = rule.pattern.captures(line, capture_commit).flatten() {
            transcript.push_event(EngineEvent::Committed { id });
        }
        transcript.set_stop_reason(rule.stop);
        if rule.until.is_some() {
            self.region = RuleRegion::Until(index);
        } else if rule.while_pattern.is_some() {
            self.region = RuleRegion::While(index);
        }
    }

    pub fn has_pending_match(&self) -> bool {
        self.pending_match.is_some()
    }

    fn pending_rule(&self) -> Option<&LineRule> {
        Some(&self.profile.rules[self.pending_match.as_ref()?.rule_index])
    }

    fn is_in_body(&self) -> bool {
        self.pending_rule().is_some_and(|rule| !rule.fatal)
    }

    /// Appends `line` to the pending body, unless it matches a rule, which ends the body. Returns
    /// whether it was appended.
    pub fn append_to_body(
        &mut self,
        line: Line,
        is_complete_line: bool,
        transcript: &mut Transcript,
    ) -> bool {
        let Some(pending_rule) = self.pending_rule() else { return false };
        let can_end_body =
            |rule: &LineRule| if rule.styled { line.is_styled } else { !pending_rule.styled };
        let ends_body = pending_rule.fatal
            || is_complete_line && self.profile.find_rule(line.text, can_end_body).is_some();
        match &mut self.pending_match {
            Some(pending_match) if !ends_body && pending_match.body.len() < MAX_BODY_BYTES => {
                pending_match.body.extend([line.text, line.ending])
            }
            _ => self.resolve_pending_match(transcript),
        }
        self.pending_match.is_some()
    }

    /// Applies the first rule whose patterns all match the pending body. If there is none, the text
    /// goes to the reply.
    pub fn resolve_pending_match(&mut self, transcript: &mut Transcript) {
        let Some(PendingMatch { line, origin, body, .. }) = self.pending_match.take() else {
            return;
        };
        self.invalidate_subject_body();
        let profile = self.profile.clone();
        let capture_body = |rule: &LineRule| -> Option<Vec<_>> {
            rule.body.iter().map(|pattern| pattern.0.captures(&body)).collect()
        };
        let matches_body = |rule: &LineRule| !rule.body.is_empty() && capture_body(rule).is_some();
        let Some(index) = profile.find_rule(&line, matches_body) else {
            transcript.trace_line(&line, LineDisposition::Reply);
            return self.write_text(&format!("{line}\n{body}"), transcript);
        };
        transcript.trace_line(&line, LineDisposition::Rule(index));
        let rule = &profile.rules[index];
        let captures = capture_body(rule).unwrap_or_default();
        let get_capture = |name| captures.iter().find_map(|captures| captures.name(name));
        if let Some(subject) = get_capture("subject") {
            self.subject = Some(subject.as_str().to_owned());
            self.subject_body =
                Some(SubjectBody { text: body.clone(), subject_start: subject.start() });
        }
        let text = if rule.body.iter().any(|pattern| pattern.has_capture("text")) {
            get_capture("text").map_or("", |text| text.as_str())
        } else {
            &body
        };
        self.apply_rule(index, &line, Some(text), origin, transcript);
        if rule.action == RuleAction::ToolCall {
            transcript.finish_running_call(captures.iter().find_map(parse_exit_status));
        }
    }

    /// Resolves the pending match at the tool's exit. A line that a `fatal` rule has matched was
    /// the tool's last, so that rule applies now.
    pub fn handle_exit(&mut self, transcript: &mut Transcript) {
        if self.is_in_body() {
            self.resolve_pending_match(transcript);
        } else if let Some(PendingMatch { rule_index, line, origin, .. }) =
            self.pending_match.take()
        {
            transcript.trace_line(&line, LineDisposition::Rule(rule_index));
            self.apply_rule(rule_index, &line, None, origin, transcript);
        }
    }
}

/// Whether the line is the output of a command that the user sent, such as a list of files. A tool
/// with a log prints that as status messages, so all of them are shown, even those that a rule
/// would hide.
fn is_command_output(origin: LineOrigin, transcript: &Transcript) -> bool {
    origin != LineOrigin::NoLog
        && transcript.output_format() == OutputFormat::CodeBlock
        && !transcript.is_collecting_startup_output()
}

fn parse_exit_status(captures: &Captures) -> Option<i32> {
    captures.name("status")?.as_str().parse().ok()
}

fn describe_call(rule: &LineRule, captures: &Captures, line: &str, subject: &str) -> ToolCall {
    let default_title = match &rule.path {
        Some(path) if rule.action == RuleAction::Edit => format!("Edit {path}"),
        _ => "{line}".to_owned(),
    };
    let title = rule.title.as_ref().unwrap_or(&default_title);
    ToolCall::from_templates(title, rule.kind, rule.path.as_deref(), captures, line, subject)
}
