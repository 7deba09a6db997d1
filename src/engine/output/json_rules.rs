//! Applies the profile's `[[json]]` rules to a JSON message: one line from the tool's stdout or its
//! journal.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::captures::RuleCaptures;
use crate::engine::detect::text::escape_control_chars;
use crate::engine::detect::tool_call::ToolCall;
use crate::engine::event::EngineEvent;
use crate::engine::trace::LineDisposition;
use crate::engine::transcript::{ReportedStatus, TextKind, ToolCallUpdate, Transcript};
use crate::profile::{
    JsonFields, JsonRule, MessageTemplates, Profile, RuleAction, RuleMatch, list_elements,
    match_json_rules,
};
use crate::types::{
    AvailableItem, AvailableItemKind, ConfigOption, EditContent, FileEdit, Replacement,
    ReportedEdit, ToolKind, Variables, compile_regex,
};

/// A longer line is truncated when a notice quotes it.
const MAX_QUOTED_LINE_BYTES: usize = 4096;

/// Parses `line`. A line that is not JSON becomes a notice, because it may be an error message.
pub fn parse_message(profile: &Profile, line: &str, transcript: &mut Transcript) -> Option<Value> {
    let line = line.trim_prefix('\u{feff}').trim_end();
    let parser = &profile.json_parser;
    let message = parser.parse(line).or_else(|| parser.parse(&replace_lone_surrogates(line)));
    if message.is_none() {
        transcript.trace_line(line, LineDisposition::Notice);
        transcript.append_notice_line(&truncate_line(line));
    }
    message
}

/// Replaces each lone surrogate, such as `\ud83d`, by U+FFFD. JavaScript writes one where it has
/// truncated a text inside an emoji, and serde_json rejects it.
fn replace_lone_surrogates(line: &str) -> String {
    static ESCAPE_SEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"(?i-u)\\ud[89ab]\w\w\\ud[c-f]\w\w|(?<lone>\\ud[89a-f]\w\w)|\\\\")
    });
    let replace_escape =
        |captures: &Captures| captures.name("lone").map_or(&captures[0], |_| r"\ufffd").to_owned();
    ESCAPE_SEQUENCE.replace_all(line, replace_escape).into_owned()
}

pub fn truncate_line(line: &str) -> String {
    let (prefix, rest) = line.split_at(line.floor_char_boundary(MAX_QUOTED_LINE_BYTES));
    format!("{}{}", prefix.trim_end(), if rest.is_empty() { "" } else { "…" })
}

/// Applies the rules to `message`, which was parsed from `line`. Returns their matches and
/// captures. The caller handles `ready`, `send` and requests.
pub fn apply<'a>(
    profile: &'a Profile,
    line: &str,
    message: &'a Value,
    variables: &Variables,
    transcript: &mut Transcript,
) -> (Vec<RuleMatch<'a>>, RuleCaptures) {
    let mut captures = RuleCaptures::default();
    let matches = match_json_rules(&profile.json_rules, message, variables);
    if transcript.is_tracing() {
        trace_matches(profile, line.trim_end(), message, &matches, transcript);
    }
    let mut plan_entries = None;
    for &RuleMatch { rule_index, fields, .. } in &matches {
        let rule_index = &profile.json_rules[rule_index];
        let is_empty_list = rule_index.each.is_some() && fields.element.is_none();
        if rule_index.action == RuleAction::Plan && rule_index.id.is_none() {
            let entries = plan_entries.get_or_insert_with(Vec::new);
            if !is_empty_list && let Some(title) = fields.render_optional(&rule_index.title) {
                let status = parse_status(profile, rule_index, fields, ReportedStatus::Pending)
                    .to_plan_status()
                    .unwrap_or_default();
                entries.push((title, status));
            }
        } else if !is_empty_list {
            apply_rule(profile, rule_index, fields, &mut captures, transcript);
        }
        if !is_empty_list {
            let values =
                rule_index.values.iter().map(|(name, value)| (name.clone(), fields.render(value)));
            captures.variables.extend(values);
        }
        transcript.set_stop_reason(rule_index.stop);
    }
    if let Some(entries) = plan_entries {
        transcript.flush_notice();
        transcript.replace_plan(entries);
    }
    (matches, captures)
}

/// Traces the rule that has matched `message`, and each element of its lists, for `replay
/// --explain`.
fn trace_matches(
    profile: &Profile,
    line: &str,
    message: &Value,
    matches: &[RuleMatch],
    transcript: &mut Transcript,
) {
    const UNMATCHED: LineDisposition = LineDisposition::Dropped("no rule fits");
    let get_list_path =
        |rule_match: &RuleMatch| profile.json_rules[rule_match.rule_index].each.as_deref();
    transcript.trace_line(
        line,
        matches
            .first()
            .map_or(UNMATCHED, |rule_match| LineDisposition::JsonRule(rule_match.rule_index)),
    );
    for list_matches in matches.chunk_by(|left, right| get_list_path(left) == get_list_path(right))
    {
        let Some(list_path) = get_list_path(&list_matches[0]) else { continue };
        for (index, (_, element)) in list_elements(message, list_path).into_iter().enumerate() {
            let rule_match =
                list_matches.iter().find(|rule_match| rule_match.element_index == index);
            let disposition = rule_match
                .map_or(UNMATCHED, |rule_match| LineDisposition::JsonRule(rule_match.rule_index));
            transcript.trace_line(&format!("  {list_path}.{index}: {element}"), disposition);
        }
    }
}

/// Returns the status of a tool call or a plan entry, or `default` if `rule` has no `status`. An
/// unknown word means failure.
fn parse_status(
    profile: &Profile,
    rule: &JsonRule,
    fields: JsonFields,
    default: ReportedStatus,
) -> ReportedStatus {
    let Some(word) = fields.render_optional(&rule.status) else { return default };
    profile.statuses.parse_status(&word).map_or(ReportedStatus::Failed, ReportedStatus::from)
}

fn apply_rule(
    profile: &Profile,
    rule: &JsonRule,
    fields: JsonFields,
    captures: &mut RuleCaptures,
    transcript: &mut Transcript,
) {
    if matches!(rule.action, RuleAction::Ignore | RuleAction::SetVariables)
        || rule.is_user_request()
    {
        return;
    }
    transcript.flush_notice();
    let text = fields.render_optional(&rule.text).unwrap_or_default();
    let text_kind =
        if rule.action == RuleAction::Thought { TextKind::Thought } else { TextKind::Message };
    match (rule.action, fields.render_optional(&rule.id)) {
        (RuleAction::Edit | RuleAction::ToolCall, id) => {
            transcript.update_reported_call(ToolCallUpdate {
                external_id: id,
                call: describe_call(rule, fields),
                status: parse_status(profile, rule, fields, ReportedStatus::Completed),
                output: text,
                exit_status: fields
                    .render_optional(&rule.exit_status)
                    .and_then(|text| text.parse().ok()),
                preview: describe_edit(rule, fields),
                reported_edit: describe_reported_edit(rule, fields),
                directory: fields
                    .render_optional(&rule.directory)
                    .filter(|path| !path.is_empty())
                    .map(|path| escape_control_chars(&path)),
            })
        }
        (RuleAction::EditText, _) => {
            if let Some((path, reported_edit)) =
                fields.render_optional(&rule.path).zip(describe_reported_edit(rule, fields))
            {
                transcript.push_event(EngineEvent::EditText {
                    path: path.into(),
                    reported: reported_edit.into(),
                });
            }
        }
        (RuleAction::Output, Some(id)) => transcript.append_reported_output(&id, &text),
        (RuleAction::Plan, Some(id)) => {
            let title = fields.render_optional(&rule.title).unwrap_or_default();
            transcript.update_plan_by_id(
                id,
                title,
                parse_status(profile, rule, fields, ReportedStatus::Pending),
            );
        }
        (RuleAction::Model | RuleAction::Command, id) => {
            if let Some(id) = id
                && !id.is_empty()
            {
                captures
                    .available_items
                    .push(describe_available_item(profile, rule, fields, id, text));
            }
        }
        _ if text.is_empty() => {}
        (RuleAction::Message | RuleAction::Thought, Some(id)) => {
            transcript.write_chunk(text_kind, id, &text)
        }
        (RuleAction::Message | RuleAction::Thought, None) => {
            transcript.write_complete_text(text_kind, &text)
        }
        (action, _) => {
            transcript.emit_text(action, &text);
            transcript.flush_notice();
        }
    }
}

/// The tool call that a rule describes. `None` if the rule only refers to one by its id.
pub fn describe_call(rule: &JsonRule, fields: JsonFields) -> Option<ToolCall> {
    let kind = if rule.action == RuleAction::Edit { ToolKind::Edit } else { rule.kind };
    let path = fields.render_optional(&rule.path);
    let title = match (fields.render_optional(&rule.title), &path) {
        (Some(title), _) => title,
        (None, Some(path)) if kind == ToolKind::Edit => format!("Edit {path}"),
        (None, _) => return None,
    };
    Some(ToolCall { title, kind, path: path.filter(|path| !path.is_empty()).map(Into::into) })
}

pub fn describe_edit(rule: &JsonRule, fields: JsonFields) -> Option<FileEdit> {
    let path = fields.render_optional(&rule.path)?.into();
    let (old, new) = match fields.render_optional(&rule.diff) {
        Some(diff) => (Some(extract_diff_side(&diff, '+')), Some(extract_diff_side(&diff, '-'))),
        None => (fields.render_optional(&rule.old), fields.render_optional(&rule.new)),
    };
    (old.is_some() || new.is_some()).then_some(FileEdit { path, old, new })
}

/// What an edit writes. `None` if `rule` does not describe that, or the message lacks the fields.
fn describe_reported_edit(rule: &JsonRule, fields: JsonFields) -> Option<ReportedEdit> {
    let get_texts = |template: &Option<String>| {
        template.as_ref().map_or_default(|text| fields.render_each(text))
    };
    let content =
        match (&get_texts(&rule.diff)[..], &get_texts(&rule.old)[..], &get_texts(&rule.new)[..]) {
            ([diff], ..) => EditContent::Replace(Replacement::parse_diff(diff)),
            (_, [], [new]) => EditContent::Write(new.clone()),
            (_, [old], []) => EditContent::Delete(old.clone()),
            (_, old_texts @ [_, ..], new_texts) if old_texts.len() == new_texts.len() => {
                EditContent::Replace(
                    old_texts
                        .iter()
                        .zip(new_texts)
                        .map(|(old, new)| Replacement::new(old, new))
                        .collect(),
                )
            }
            _ => return None,
        };
    let moved_to = fields.render_optional(&rule.moved_to).filter(|path| !path.is_empty());
    Some(ReportedEdit { content, moved_to: moved_to.map(Into::into) })
}

/// Returns one side of a unified `diff`: the old text if `excluded_marker` is `+`, and the new text
/// if it is `-`. The `@@` lines stay.
fn extract_diff_side(diff: &str, excluded_marker: char) -> String {
    let has_header = diff.starts_with("--- ") || diff.starts_with("diff ");
    let has_hunks = diff.contains("\n@@");
    let is_header = |line: &&str| has_header && has_hunks && !line.starts_with("@@");
    let lines = diff.split_inclusive('\n').skip_while(is_header);
    // A line that starts with a backslash says "No newline at end of file".
    let side_lines = lines.filter(|line| !line.starts_with([excluded_marker, '\\']));
    side_lines.map(|line| line.strip_prefix([' ', '+', '-']).unwrap_or(line)).collect()
}

fn describe_available_item(
    profile: &Profile,
    rule: &JsonRule,
    fields: JsonFields,
    id: String,
    text: String,
) -> AvailableItem {
    let kind = if rule.action == RuleAction::Model {
        AvailableItemKind::Model
    } else {
        AvailableItemKind::Command
    };
    let set_command = match profile.config_option(ConfigOption::Model) {
        Some(option) if kind == AvailableItemKind::Model => option.json_command(),
        _ => None,
    };

    let read_field = |name: &str| Some((name.to_owned(), fields.get(name)?.into_owned()));
    AvailableItem {
        kind,
        id,
        title: fields.render_optional(&rule.title).unwrap_or_default(),
        description: text,
        fields: set_command
            .into_iter()
            .flat_map(MessageTemplates::placeholders)
            .filter_map(read_field)
            .collect(),
    }
}
