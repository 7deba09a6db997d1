//! The requests of a JSON tool: their questions, and the messages that answer them.
//!
//! An answer carries the id of its request, so unlike a key it cannot reach another question. Every
//! request that is not allowed gets the profile's `reject`, because the tool may be waiting for it.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde_json::Value;

use crate::engine::detect::secret_prompt::has_secret_subject;
use crate::engine::detect::text::escape_control_chars;
use crate::engine::detect::tool_call::ToolCall;
use crate::engine::detect::widgets::choice_list::{ChoiceItem, ChoiceList};
use crate::engine::interaction::{
    Answer, PermissionQuestion, Question, QuestionKind, ReportedPermission,
};
use crate::engine::output::json_rules::{describe_call, describe_edit};
use crate::engine::trace::InputKindSummary;
use crate::profile::{
    JsonFields, JsonRule, MessageTemplates, RuleAction, RuleMatch, SendConfig, value_to_text,
};

/// A question with more options than this accepts free text instead.
const MAX_OPTION_COUNT: usize = 1000;
/// Requests beyond this number of unanswered ones are rejected.
const MAX_PENDING_REQUEST_COUNT: usize = 256;

/// The unanswered requests, the oldest first. The first question of the first is the current one.
#[derive(Default)]
pub struct ToolRequestQueue {
    requests: VecDeque<ToolRequest>,
    /// The current question is deferred, so the user's next message is its answer.
    pub is_deferred: bool,
    /// The user's message and the permission requests since, for the key of the permission cache.
    permission_context: String,
}

impl ToolRequestQueue {
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    pub fn can_accept(&self, request: &ToolRequest) -> bool {
        !request.questions.is_empty() && self.requests.len() < MAX_PENDING_REQUEST_COUNT
    }

    pub fn push(&mut self, request: ToolRequest) {
        self.requests.push_back(request);
    }

    /// Discards all requests without a response.
    pub fn clear(&mut self) {
        self.requests.clear();
    }

    pub fn reset_permission_context(&mut self, user_message: &str) {
        user_message.clone_into(&mut self.permission_context);
    }

    pub fn question(&mut self) -> Option<Question<'_>> {
        let (text, kind) = match &self.requests.front()?.questions.front()?.content {
            QuestionContent::Permission(permission) => {
                let context = &mut self.permission_context;
                let question = PermissionQuestion::Reported { permission, context };
                (&permission.text, QuestionKind::Permission(question))
            }
            QuestionContent::Text(text) => (text, QuestionKind::Text),
            QuestionContent::Secret(text) => (text, QuestionKind::Secret),
            QuestionContent::Choice(text, choices) => (text, QuestionKind::Choice(choices)),
        };
        Some(Question { text, kind })
    }

    pub fn input_kind(&self) -> Option<InputKindSummary> {
        Some(match self.requests.front()?.questions.front()?.content {
            QuestionContent::Permission(_) => {
                InputKindSummary::Permission { allow: String::new(), reject: String::new() }
            }
            QuestionContent::Text(_) | QuestionContent::Secret(_) => InputKindSummary::Text,
            QuestionContent::Choice(..) => InputKindSummary::Choice(Vec::new()),
        })
    }

    /// Applies `answer` to the current question. Returns the messages for the tool, which are empty
    /// until the request is rejected or its last question is answered.
    pub fn apply_answer(&mut self, answer: Answer) -> Vec<Value> {
        let Some(request) = self.requests.front_mut() else { return Vec::new() };
        match answer {
            Answer::Reject => {
                return self.requests.pop_front().map_or_default(ToolRequest::into_rejection);
            }
            Answer::Allow(_) => request.accept_question(None),
            Answer::Text(text) => request.accept_question(Some(text)),
            Answer::Select { indices, .. } => request.accept_question(request.find_label(&indices)),
        }
        let answered_request = self.requests.pop_front_if(|request| request.questions.is_empty());
        answered_request.map_or_default(|request| request.response)
    }
}

/// A message in which the tool asks something. It has several questions if a rule with `each` has
/// matched a list of them.
pub struct ToolRequest {
    /// The questions that have no answer yet.
    questions: VecDeque<JsonQuestion>,
    /// The answers so far, merged into the messages that are sent after the last one.
    response: Vec<Value>,
    /// The messages that reject the whole request.
    rejection: Vec<Value>,
}

struct JsonQuestion {
    content: QuestionContent,
    /// The profile's `allow`.
    templates: MessageTemplates,
    /// The values of the placeholders in `templates`.
    values: Vec<(String, Value)>,
}

enum QuestionContent {
    Permission(ReportedPermission),
    Text(String),
    Secret(String),
    Choice(String, ChoiceList),
}

impl ToolRequest {
    /// Builds the request in the message on `line`. `None` if none of the rules in `matches` asks
    /// anything. `resolve_placeholder` gives the values that the message does not contain.
    pub fn from_matches<'a>(
        rules: &[JsonRule],
        send_config: &SendConfig,
        line: &str,
        matches: &[RuleMatch<'a>],
        resolve_placeholder: impl Fn(&str) -> Option<Cow<'a, Value>>,
    ) -> Option<Self> {
        let first =
            matches.iter().find(|rule_match| rules[rule_match.rule_index].is_user_request())?;
        let reject = rules[first.rule_index].reject.as_ref().unwrap_or(&send_config.reject);
        let rejection =
            reject.render(|name| first.fields.get(name).or_else(|| resolve_placeholder(name)));
        let mut questions = VecDeque::new();
        for &RuleMatch { rule_index, fields, .. } in matches {
            let rule = &rules[rule_index];
            if !rule.is_user_request() || rule.each.is_some() && fields.element.is_none() {
                continue;
            }
            let templates = rule.allow.as_ref().unwrap_or(&send_config.allow).clone();
            let capture_value = |name: &str| {
                let value = fields.get(name).or_else(|| resolve_placeholder(name))?;
                Some((name.to_owned(), value.into_owned()))
            };
            questions.push_back(JsonQuestion {
                content: QuestionContent::from_rule(rule_index, rule, fields, line),
                values: templates.placeholders().filter_map(capture_value).collect(),
                templates,
            });
        }
        Some(Self { questions, response: Vec::new(), rejection })
    }

    pub fn into_rejection(self) -> Vec<Value> {
        self.rejection
    }

    /// The label of the first of `indices` among the choices of the first question.
    fn find_label(&self, indices: &[usize]) -> Option<String> {
        let QuestionContent::Choice(_, choices) = &self.questions.front()?.content else {
            return None;
        };
        Some(choices.items[*indices.first()?].label.clone())
    }

    /// Removes the first question, and merges its `allow` into the response. `answer_text` is the
    /// value of `{answer}`.
    fn accept_question(&mut self, answer_text: Option<String>) {
        let Some(JsonQuestion { templates, values, .. }) = self.questions.pop_front() else {
            return;
        };
        let resolve = |name: &str| match name {
            "answer" => answer_text.clone().map(|text| Cow::Owned(text.into())),
            _ => values.iter().find(|(key, _)| key == name).map(|(_, value)| Cow::Borrowed(value)),
        };
        for (index, message) in templates.render(resolve).into_iter().enumerate() {
            match self.response.get_mut(index) {
                Some(earlier) => merge_json(earlier, message),
                None => self.response.push(message),
            }
        }
    }
}

/// Merges objects key by key, so `{"a": 1}` and `{"b": 2}` give one object with both. Any other
/// `target` is replaced by `source`.
fn merge_json(target: &mut Value, source: Value) {
    match (target, source) {
        (Value::Object(target), Value::Object(source)) => {
            for (key, value) in source {
                merge_json(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, source) => *target = source,
    }
}

impl QuestionContent {
    /// Control characters are escaped, so that they cannot hide a part of the question.
    fn from_rule(rule_index: usize, rule: &JsonRule, fields: JsonFields, line: &str) -> Self {
        let render = |template| {
            escape_control_chars(fields.render_optional(template).unwrap_or_default().trim())
        };
        if rule.action == RuleAction::Permission {
            let call = describe_call(rule, fields).filter(|call| !call.title.trim().is_empty());
            return Self::Permission(ReportedPermission {
                rule_index,
                call_id: fields.render_optional(&rule.id).filter(|id| !id.is_empty()),
                call: call
                    .map(|call| ToolCall { title: escape_control_chars(&call.title), ..call }),
                text: render(&rule.text),
                edit: describe_edit(rule, fields),
                directory: Some(render(&rule.directory)).filter(|path| !path.is_empty()),
                needs_user: !["", "false"].contains(&&*render(&rule.needs_user)),
                raw_message: escape_control_chars(line.trim()),
            });
        }
        let text = format!("{}\n{}", render(&rule.title), render(&rule.text)).trim().to_owned();
        let options = rule.options.as_ref().and_then(|path| fields.get(path));
        let options = options.as_deref().and_then(Value::as_array).map_or_default(Vec::as_slice);
        if (1..=MAX_OPTION_COUNT).contains(&options.len()) {
            let items = options.iter().map(|option| ChoiceItem::new(&value_to_text(option), ""));
            Self::Choice(text, ChoiceList::from_single_select(items.collect()))
        } else if text.lines().any(has_secret_subject) {
            Self::Secret(text)
        } else {
            Self::Text(text)
        }
    }
}
