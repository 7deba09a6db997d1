//! Renders the profile's `[send]` templates: the handshake, selections, prompts and cancels.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::engine::keys::encode::escape_commands;
use crate::engine::tool_state::ToolStateStore;
use crate::profile::{
    JsonTemplate, MessageTemplates, Profile, RuleMatch, SendConfig, parse_command_name,
};
use crate::types::{AvailableItemKind, CONVERSATION, ConfigOption, ConfigSelection, Prompt};

pub struct OutgoingMessages {
    profile: Arc<Profile>,
    send_config: Arc<SendConfig>,
    /// The session's own placeholder values: `cwd` and `servers`.
    session_values: Map<String, Value>,
    /// The messages of the handshake that have yet to be sent.
    handshake: VecDeque<JsonTemplate>,
    /// The ids of the requests that the tool has to answer before it is ready again. An error
    /// response to one of them means that it will not become ready otherwise.
    pending_request_ids: Vec<Value>,
}

impl OutgoingMessages {
    pub fn new(profile: Arc<Profile>, send_config: Arc<SendConfig>) -> Self {
        Self {
            profile,
            send_config,
            session_values: Map::new(),
            handshake: VecDeque::new(),
            pending_request_ids: Vec::new(),
        }
    }

    pub fn send_config(&self) -> &SendConfig {
        &self.send_config
    }

    /// Discards the state that belongs to one process.
    pub fn reset(&mut self) {
        self.session_values.clear();
        self.handshake.clear();
        self.pending_request_ids.clear();
    }

    pub fn is_pending_request_id(&self, id: &Value) -> bool {
        self.pending_request_ids.contains(id)
    }

    fn replace_pending_requests(&mut self, messages: &[Value]) {
        self.pending_request_ids.clear();
        self.pending_request_ids
            .extend(messages.iter().filter_map(|message| message.get("id").cloned()));
    }

    // Placeholders.

    /// Resolves a placeholder that is valid in every template.
    pub fn resolve_placeholder(
        &self,
        name: &str,
        tool_state: &ToolStateStore,
    ) -> Option<Cow<'_, Value>> {
        if let Some(value) = self.session_values.get(name) {
            return Some(Cow::Borrowed(value));
        }
        let (profile, variables) = (&self.profile, tool_state.variables());
        let text = match self.find_config_option(name) {
            Some(option) => {
                let id = variables.get(name)?;
                profile.resolve_option_value(option, id, &tool_state.state().variables)
            }
            None => profile.resolve_variable(name, variables)?.to_owned(),
        };
        Some(Cow::Owned(text.into()))
    }

    fn find_config_option(&self, name: &str) -> Option<ConfigOption> {
        ConfigOption::from_name(name).filter(|&option| self.profile.config_option(option).is_some())
    }

    /// Finds the first of the placeholder `names` whose value a rule has yet to capture, such as
    /// the id of a conversation. The placeholder of a config option may stay empty.
    fn find_missing_placeholder<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        tool_state: &ToolStateStore,
    ) -> Option<&'a str> {
        let rules = &self.profile.json_rules;
        let is_captured = |name| rules.iter().any(|rule| rule.values.contains_key(name));
        let is_required = |name| is_captured(name) && self.find_config_option(name).is_none();
        names
            .into_iter()
            .find(|name| self.resolve_placeholder(name, tool_state).is_none() && is_required(name))
    }

    /// Renders `templates`. `local_values` take precedence over the other placeholder values.
    fn render_templates(
        &self,
        templates: &MessageTemplates,
        local_values: &Map<String, Value>,
        tool_state: &ToolStateStore,
    ) -> Vec<Value> {
        templates.render(|name| match local_values.get(name) {
            Some(value) => Some(Cow::Borrowed(value)),
            None => self.resolve_placeholder(name, tool_state),
        })
    }

    /// Renders the first `send` among the rules that have matched a message.
    pub fn render_follow_up(
        &self,
        matches: &[RuleMatch],
        tool_state: &ToolStateStore,
    ) -> Option<Vec<Value>> {
        matches.iter().find_map(|RuleMatch { rule_index, fields, .. }| {
            let templates = self.profile.json_rules[*rule_index].send.as_ref()?;
            let resolve = |name: &str| {
                fields.get(name).or_else(|| self.resolve_placeholder(name, tool_state))
            };
            Some(templates.render(resolve))
        })
    }

    // The handshake.

    /// Returns whether the profile has a handshake.
    pub fn queue_handshake(
        &mut self,
        session_values: Map<String, Value>,
        tool_state: &ToolStateStore,
    ) -> bool {
        let SendConfig { start, resume, .. } = &*self.send_config;
        let is_resuming = !resume.is_empty() && tool_state.variables().get(CONVERSATION).is_some();
        self.handshake = if is_resuming { &resume.0 } else { &start.0 }.clone().into();
        self.session_values = session_values;
        self.pending_request_ids.clear();
        !self.handshake.is_empty()
    }

    /// Removes and renders the leading messages of the handshake that can be sent. A message waits
    /// if it needs a value from the response to an earlier one.
    pub fn take_handshake_messages(&mut self, tool_state: &ToolStateStore) -> Vec<Value> {
        let mut messages = Vec::new();
        while let Some(template) = self.handshake.front()
            && self.find_missing_placeholder(template.placeholders(), tool_state).is_none()
        {
            let message = template.render(|name| self.resolve_placeholder(name, tool_state));
            self.handshake.pop_front();
            self.pending_request_ids.extend(message.get("id").cloned());
            messages.push(message);
        }
        messages
    }

    // Selections.

    /// Removes and returns a pending selection that needs a restart, because the tool gets it only
    /// in its arguments or its handshake.
    pub fn take_startup_selection(
        &self,
        tool_state: &mut ToolStateStore,
    ) -> Option<ConfigSelection> {
        while let Some(selection) = tool_state.take_pending_selection(|config| config.set.is_none())
        {
            if !self.send_config.prompt.uses_placeholder(selection.option.name()) {
                return Some(selection);
            }
            // The prompt's template has a placeholder for it, so setting the variable is enough.
            tool_state.apply_selection(selection);
        }
        None
    }

    pub fn render_selection(
        &mut self,
        ConfigSelection { option, id }: &ConfigSelection,
        tool_state: &ToolStateStore,
    ) -> Vec<Value> {
        let state = tool_state.state();
        let listed_model = state
            .filter_available_items(AvailableItemKind::Model)
            .find(|model| *option == ConfigOption::Model && model.id == *id);
        let mut values = Map::from_iter(listed_model.map_or_default(|model| model.fields.clone()));
        let value = self.profile.resolve_option_value(*option, id, &state.variables);
        values.insert("value".into(), value.into());
        let templates =
            self.profile.config_option(*option).and_then(|config| config.json_command());
        let messages = templates
            .map_or_default(|templates| self.render_templates(templates, &values, tool_state));
        self.replace_pending_requests(&messages);
        messages
    }

    // Prompts and cancels.

    /// Renders the user's message. The error says why it cannot be sent.
    pub fn render_prompt(
        &mut self,
        prompt: Prompt,
        tool_state: &mut ToolStateStore,
    ) -> Result<Vec<Value>, String> {
        let command = self.profile.find_command(&prompt.text);
        let command_templates = command.and_then(|command| command.send.as_ref());
        let templates = command_templates.unwrap_or(&self.send_config.prompt);
        if let Some(name) = self.find_missing_placeholder(templates.placeholders(), tool_state) {
            return Err(format!(
                "the message was not sent, because `{}` has not reported a value for {{{name}}}. \
                 Check the profile's rule that should set it.",
                self.profile.name
            ));
        }
        let is_command = command.is_some() || is_listed_command(&prompt.text, tool_state);
        let clears_history = command.is_some_and(|command| command.clears_conversation);
        let preamble = tool_state.take_history_preamble(is_command, clears_history);
        let text = if command_templates.is_some() {
            prompt.text.split_once(char::is_whitespace).unwrap_or_default().1.trim().to_owned()
        } else if is_command {
            prompt.text
        } else {
            escape_commands(&self.profile, &(preamble + &prompt.text))
        };
        let mut images = Vec::new();
        for image in prompt.images {
            let fields = json!(image);
            let resolve = |name: &str| fields.get(name).map(Cow::Borrowed);
            images.extend(self.send_config.image.as_ref().map(|template| template.render(resolve)));
        }
        let values =
            Map::from_iter([("prompt".into(), text.into()), ("images".into(), images.into())]);
        let messages = self.render_templates(templates, &values, tool_state);
        self.replace_pending_requests(&messages);
        Ok(messages)
    }

    /// `None` if a placeholder has no value yet, such as the id of the tool's turn.
    pub fn render_cancel(&self, tool_state: &ToolStateStore) -> Option<Vec<Value>> {
        let templates = &self.send_config.cancel;
        if self.find_missing_placeholder(templates.placeholders(), tool_state).is_some() {
            return None;
        }
        Some(self.render_templates(templates, &Map::new(), tool_state))
    }

    pub fn is_cancel_request_id(&self, id: &Value, tool_state: &ToolStateStore) -> bool {
        let messages = self.render_templates(&self.send_config.cancel, &Map::new(), tool_state);
        messages.iter().any(|message| message.get("id") == Some(id))
    }
}

/// Whether `text` invokes a command that the tool has listed.
fn is_listed_command(text: &str, tool_state: &ToolStateStore) -> bool {
    let Some(name) = parse_command_name(text) else { return false };
    tool_state
        .state()
        .filter_available_items(AvailableItemKind::Command)
        .any(|command| command.id == name)
}
