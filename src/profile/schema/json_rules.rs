//! The `[[json]]` rules of a profile, and how they are matched with a JSON message.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::deserialize_case_insensitive;
use super::rules::RuleAction;
use crate::profile::json::matcher::{JsonFields, JsonMatcher, get_field};
use crate::profile::json::message_template::MessageTemplates;
use crate::profile::template::find_placeholders;
use crate::types::{PlanEntryStatus, StopReason, ToolKind, Variables};

/// A rule for a JSON message. Its texts are templates of the JSON message's fields.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct JsonRule {
    /// The fields that the JSON message must have, as in `{ type = "edit|write" }`. Each value is a
    /// regex for the whole field. With `[send]`, a value `"{NAME}"` means that the field must equal
    /// that variable.
    #[serde(rename = "match")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub matcher: JsonMatcher,
    /// What the JSON message becomes.
    #[serde(default = "default_action", deserialize_with = "deserialize_case_insensitive")]
    #[serde(rename = "emit")]
    pub action: RuleAction,
    /// The path of a list in the JSON message. The rule is then applied to each element that
    /// matches `match`, and can use the fields of both the element and the JSON message. For
    /// `plan`, those elements are the whole plan. The list can also be an object, and `{key}` is
    /// then each element's key.
    pub each: Option<String>,
    /// JSON messages with the same id belong to one tool call, plan step or message. For
    /// `permission`, it names the tool call that the request is about.
    pub id: Option<String>,
    /// The title of a tool call, plan step or question, or the name of a model. Without it, the
    /// rule only updates the call or step with this `id`.
    pub title: Option<String>,
    /// The text of a message, thought, notice or error. For a tool call, all of its output so far.
    /// For a question, model or command, a description.
    pub text: Option<String>,
    /// What kind of tool call it is.
    #[serde(default, deserialize_with = "deserialize_case_insensitive")]
    pub kind: ToolKind,
    /// The file that the JSON message is about.
    pub path: Option<String>,
    /// `pending`, `in_progress`, `completed`, or a word listed in `[statuses]`. Any other word
    /// means that it failed. Without this key, a tool call is completed.
    pub status: Option<String>,
    /// A command's exit status.
    pub exit_status: Option<String>,
    /// Variables to set, as in `thread = "{result.id}"`. An empty value clears the variable.
    #[serde(default)]
    pub values: BTreeMap<String, String>,
    /// The reason that the editor is given for the end of the turn.
    #[serde(default, deserialize_with = "deserialize_case_insensitive")]
    pub stop: StopReason,
    /// With `[send]`: `true` means that the tool now waits for a message, which ends the handshake
    /// or the turn. `false` means that it is working, even if no message was sent.
    pub ready: Option<bool>,
    /// The text that an edit replaces. A permission request shows the edit, and a review reverts
    /// exactly this edit. Without `old`, `new` replaces the whole file. Without `new`, the file is
    /// deleted. For several replacements, use a path with `*` in both, as in `"{edits.*.old}"`.
    pub old: Option<String>,
    /// The text that an edit writes.
    pub new: Option<String>,
    /// The edit as a unified diff, instead of `old` and `new`.
    pub diff: Option<String>,
    /// The file's new path, if the edit in `diff` also moves it.
    pub moved_to: Option<String>,
    /// The directory in which a command runs. A permission request shows it, and an "always" for
    /// that request holds only there. It can also come from an earlier JSON message with the same
    /// `id`.
    pub directory: Option<String>,
    /// For `permission`: if this is not empty, the tool wants a person to decide, so
    /// `--approvals edits` does not. An example is `"{request.reason}"`.
    pub needs_user: Option<String>,
    /// For `question`: the path of a list of answers that the user selects from.
    pub options: Option<String>,
    /// The message to send for this question instead of `send.allow`.
    pub allow: Option<MessageTemplates>,
    /// The message to send for this question instead of `send.reject`.
    pub reject: Option<MessageTemplates>,
    /// With `[send]`: a message to send as soon as the rule matches. Use it to refuse a request, or
    /// for a message that must follow this reply.
    pub send: Option<MessageTemplates>,
}

fn default_action() -> RuleAction {
    RuleAction::SetVariables
}

impl JsonRule {
    /// Returns the path of each field that the rule reads. `Self` is destructured, so that a new
    /// key cannot be missed.
    pub fn list_field_paths(&self) -> Vec<&str> {
        let Self {
            matcher,
            each,
            options,
            values,
            id,
            title,
            text,
            path,
            status,
            exit_status,
            old,
            new,
            diff,
            moved_to,
            directory,
            needs_user,
            allow,
            reject,
            send,
            action: _,
            kind: _,
            stop: _,
            ready: _,
        } = self;
        let templates = [
            id,
            title,
            text,
            path,
            status,
            exit_status,
            old,
            new,
            diff,
            moved_to,
            directory,
            needs_user,
        ];
        let templates = templates.into_iter().flatten().chain(values.values());
        let mut paths = Vec::from_iter(matcher.paths());
        paths.extend([each, options].into_iter().flatten().map(String::as_str));
        paths.extend(templates.flat_map(|template| find_placeholders(template)));
        paths.extend(
            [allow, reject, send].into_iter().flatten().flat_map(MessageTemplates::placeholders),
        );
        paths
    }

    pub fn is_user_request(&self) -> bool {
        matches!(self.action, RuleAction::Permission | RuleAction::Question)
    }
}

/// A rule that matches a JSON message, or an element of it.
pub struct RuleMatch<'a> {
    /// The index of the rule.
    pub rule_index: usize,
    /// There is no element if the rule has no `each`, or if its list is empty.
    pub fields: JsonFields<'a>,
    /// The index of the element.
    pub element_index: usize,
}

/// The elements of the array at the path `list`, or the values of the object there with their keys.
pub fn list_elements<'a>(entry: &'a Value, list: &str) -> Vec<(Option<&'a str>, &'a Value)> {
    match get_field(entry, list) {
        Some(Value::Array(elements)) => elements.iter().map(|element| (None, element)).collect(),
        Some(Value::Object(table)) => {
            table.iter().map(|(key, value)| (Some(&**key), value)).collect()
        }
        _ => Vec::new(),
    }
}

/// The first matching rule consumes `message`. If that rule has `each`, it consumes only the
/// matching elements, and later rules with `each` get the others. The result is in the elements'
/// order.
pub fn match_json_rules<'a>(
    rules: &'a [JsonRule],
    message: &'a Value,
    variables: &Variables,
) -> Vec<RuleMatch<'a>> {
    let (mut rule_matches, mut consumed) = (Vec::new(), HashSet::new());
    let message_fields = JsonFields::new(message);
    for (index, rule) in rules.iter().enumerate() {
        let Some(list) = rule.each.as_deref() else {
            if rule_matches.is_empty() && rule.matcher.matches(message_fields, variables) {
                return vec![RuleMatch {
                    rule_index: index,
                    fields: message_fields,
                    element_index: 0,
                }];
            }
            continue;
        };
        let elements = list_elements(message, list);
        let each = elements.iter().map(|&(key, element)| JsonFields {
            message,
            element: Some((list, element)),
            key,
        });
        for (element_index, fields) in
            each.chain(elements.is_empty().then_some(message_fields)).enumerate()
        {
            if rule.matcher.matches(fields, variables) && consumed.insert((list, element_index)) {
                rule_matches.push(RuleMatch { rule_index: index, fields, element_index });
            }
        }
    }
    rule_matches
        .sort_by_key(|rule_match| (&rules[rule_match.rule_index].each, rule_match.element_index));
    rule_matches
}

/// The words that a tool has for each status of a call or a step.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct StatusNames {
    /// Words that mean that it has not started.
    pending: Vec<String>,
    /// Words that mean that it is running.
    in_progress: Vec<String>,
    /// Words that mean that it has succeeded.
    completed: Vec<String>,
}

impl StatusNames {
    /// Returns `None` for an unknown `word`, which means failure.
    pub fn parse_status(&self, word: &str) -> Option<PlanEntryStatus> {
        let word = word.to_lowercase();
        let known = [
            (PlanEntryStatus::Pending, "pending", &self.pending),
            (PlanEntryStatus::InProgress, "in-progress", &self.in_progress),
            (PlanEntryStatus::Completed, "completed", &self.completed),
        ];
        let is_named = |name: &str, words: &[String]| {
            word.replace('_', "-") == name
                || words.iter().any(|custom| custom.to_lowercase() == word)
        };
        known.into_iter().find(|(_, name, words)| is_named(name, words)).map(|(status, ..)| status)
    }
}
