//! The known state of the tool (mode, model, usage, attached files), and the commands that acp-wrap
//! sends on its own to set or query that state.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use regex::Captures;

use crate::profile::{Profile, SelectOptionConfig, render_template};
use crate::types::{
    Attachment, AvailableItem, CONVERSATION, COST, ConfigOption, ConfigSelection, Quantity,
    ToolState, Variables, parse_number,
};

/// The variable with the cost of one request, which is added to `cost`.
const ADDED_COST: &str = "added_cost";
/// The limit on listed models and commands together. Further ones are ignored.
const MAX_AVAILABLE_ITEM_COUNT: usize = 5000;

/// Whether a turn has failed authentication. A tool reads its credentials only at startup, so it is
/// restarted before the same model is tried again.
enum AuthStatus {
    NoFailure,
    /// `model` was in use. It is `None` if the tool has reported no model.
    Failed {
        model: Option<String>,
    },
}

pub struct ToolStateStore {
    profile: Arc<Profile>,
    /// The state that the tool has reported.
    observed: ToolState,
    /// The user's selections. They are applied before the next message, because the tool may be
    /// busy when they arrive.
    pending_selections: BTreeMap<ConfigOption, String>,
    /// Files that were attached before a restart, and have yet to be attached again.
    detached_files: VecDeque<Attachment>,
    setup_commands: VecDeque<String>,
    /// The conversation so far, for a tool that can receive it only as part of a message.
    history_preamble: Option<String>,
    auth_status: AuthStatus,
    /// The total cost of this session's earlier processes, in dollars.
    previous_cost: f64,
    has_queried_context_size: bool,
    has_changed_variables: bool,
    last_emitted: ToolState,
}

impl ToolStateStore {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            profile,
            observed: ToolState::default(),
            pending_selections: BTreeMap::new(),
            detached_files: VecDeque::new(),
            setup_commands: VecDeque::new(),
            history_preamble: None,
            auth_status: AuthStatus::NoFailure,
            previous_cost: 0.0,
            has_queried_context_size: false,
            has_changed_variables: false,
            last_emitted: ToolState::default(),
        }
    }

    /// The observed state, overlaid with the pending selections.
    pub fn state(&self) -> ToolState {
        let mut state = self.observed.clone();
        for (&option, id) in &self.pending_selections {
            state.variables.select(option, Some(id.clone()));
        }
        state
    }

    /// Returns the state if it has changed since the last call.
    pub fn take_changed_state(&mut self) -> Option<ToolState> {
        let state = self.state();
        if state == self.last_emitted {
            return None;
        }
        self.last_emitted = state.clone();
        Some(state)
    }

    /// Loads the `state` of an earlier process, which is then applied to the starting one.
    pub fn restore(&mut self, state: ToolState) {
        self.detached_files = state.files.clone().into();
        self.previous_cost = state.variables.cost_in_dollars().unwrap_or(0.0);
        self.observed = state;
        self.has_changed_variables = true;
        // The old mode and model become pending selections. They are applied only if the new
        // process does not report them already, as it does when its arguments have set them.
        self.pending_selections.clear();
        for (option, _) in self.profile.config_options() {
            if let Some(id) = self.observed.variables.selected(option) {
                self.pending_selections.insert(option, id.to_owned());
            }
            self.observed.variables.select(option, None);
        }
    }

    // Variables.

    pub fn variables(&self) -> &Variables {
        &self.observed.variables
    }

    /// Returns the variables if any has been set or restored since the last call.
    pub fn take_changed_variables(&mut self) -> Option<&Variables> {
        std::mem::take(&mut self.has_changed_variables).then_some(&*self.observed.variables)
    }

    /// Sets the variables that the tool has reported. An empty value clears its variable.
    pub fn set_variables(&mut self, values: Vec<(String, String)>) {
        for (name, value) in values {
            if name == ConfigOption::Model.name() {
                self.observed.add_known_id(ConfigOption::Model, value.clone());
            }
            self.set_variable(&name, value);
        }
    }

    fn set_variable(&mut self, name: &str, mut value: String) {
        self.has_changed_variables = true;
        let variables = &mut self.observed.variables;
        if name == ADDED_COST {
            let total =
                variables.cost_in_dollars().unwrap_or(0.0) + parse_number(&value).unwrap_or(0.0);
            variables.cost = Some(Quantity::new(total.to_string()));
            return;
        }
        if name == ConfigOption::Model.name()
            && variables.model.as_ref().is_some_and(|model| *model != value)
        {
            variables.context_size = None;
            self.has_queried_context_size = false;
        } else if name == COST && self.previous_cost > 0.0 {
            value = (self.previous_cost + parse_number(&value).unwrap_or(0.0)).to_string();
        }
        variables.set(name, value);
    }

    /// Stores the `variables` and `available_items` that rules have captured.
    pub fn apply_captures(
        &mut self,
        variables: Vec<(String, String)>,
        available_items: Vec<AvailableItem>,
    ) {
        self.set_variables(variables);
        for item in available_items {
            self.add_available_item(item);
        }
    }

    fn add_available_item(&mut self, item: AvailableItem) {
        let items = Arc::make_mut(&mut self.observed.available_items);
        match items.iter().position(|known| (known.kind, &known.id) == (item.kind, &item.id)) {
            Some(index) => items[index] = item,
            None if items.len() < MAX_AVAILABLE_ITEM_COUNT => items.push(item),
            None => {}
        }
    }

    pub fn add_known_ids(&mut self, option: ConfigOption, ids: Vec<String>) {
        for id in ids {
            self.observed.add_known_id(option, id);
        }
    }

    /// Records that the tool has saved a conversation, unless a rule has captured its id.
    pub fn mark_conversation_saved(&mut self) {
        if !self.observed.variables.contains(CONVERSATION) {
            self.observed.variables.set(CONVERSATION, "yes".into());
            self.has_changed_variables = true;
        }
    }

    /// Sets the variables that `ready` captures from `prompt`, and the attached `files`, if listed.
    pub fn record_prompt(&mut self, prompt: &str, files: Option<Vec<Attachment>>) {
        let profile = self.profile.clone();
        let (ready, mode) = (profile.driver.ready(), ConfigOption::Mode);
        // If `ready` has a `mode` group and that is empty, as in `> ` beside `ask> `, the tool is
        // in its first mode.
        if let Some(first) = profile.config_option(mode).and_then(|config| config.choices.first())
            && ready.has_capture(mode.name())
        {
            self.set_variable(mode.name(), first.id.clone());
        }
        self.set_variables(ready.named_captures(prompt));
        if let Some(files) = files
            && self.detached_files.is_empty()
        {
            self.observed.files = files;
        }
    }

    // Config options.

    pub fn select(&mut self, ConfigSelection { option, id }: ConfigSelection) {
        self.pending_selections.insert(option, id);
    }

    /// Removes and returns the first pending selection that differs from the tool's state, among
    /// the config options that satisfy `filter`.
    pub fn take_pending_selection(
        &mut self,
        filter: impl Fn(&SelectOptionConfig) -> bool,
    ) -> Option<ConfigSelection> {
        for (option, _) in self.profile.config_options().filter(|(_, config)| filter(config)) {
            if let Some(id) = self.pending_selections.remove(&option)
                && self.observed.variables.selected(option) != Some(&id)
            {
                return Some(ConfigSelection { option, id });
            }
        }
        None
    }

    /// Records that the tool has been given `selection`.
    pub fn apply_selection(&mut self, selection: ConfigSelection) {
        self.set_variable(selection.option.name(), selection.id);
    }

    /// Restores the `previous_variables`, because the tool has rejected a selection.
    pub fn revert_selection(&mut self, previous_variables: Box<Variables>) {
        self.observed.variables = previous_variables;
        self.has_changed_variables = true;
    }

    // Attached files.

    /// Parses the attached files from the `lines` that the tool draws above its prompt. `None` if
    /// the profile has no `attach.listed`.
    pub fn parse_listed_files<'a>(
        &self,
        lines: impl Iterator<Item = &'a str>,
    ) -> Option<Vec<Attachment>> {
        let pattern = self.profile.attach.as_ref()?.listed.as_ref()?;
        let parse_file = |captures: &Captures| {
            Some(Attachment {
                path: captures.name("path")?.as_str().into(),
                is_outside_workspace: captures.name("outside").is_some(),
            })
        };
        Some(lines.filter_map(|line| pattern.captures(line, parse_file)?).collect())
    }

    /// Records the `files` that the user attaches, if the tool does not list them.
    pub fn record_attachments(&mut self, files: &[Attachment]) {
        if self.profile.attach.as_ref().is_some_and(|attach| attach.listed.is_none()) {
            self.observed.files.retain(|known| !files.contains(known));
            self.observed.files.extend_from_slice(files);
        }
    }

    /// Removes and returns the next file that has to be attached again after a restart.
    pub fn take_detached_file(&mut self) -> Option<Attachment> {
        self.detached_files.pop_front()
    }

    // Commands and text that precede the user's message.

    pub fn queue_setup_command(&mut self, command: String) {
        self.setup_commands.push_back(command);
    }

    /// Removes and returns the next command to type before the user's message. The commands for
    /// pending selections come first.
    pub fn take_setup_command(&mut self) -> Option<String> {
        let Some(selection) = self.take_pending_selection(|_| true) else {
            return self.setup_commands.pop_front();
        };
        let template = self.profile.config_option(selection.option)?.typed_command();
        let value =
            self.profile.resolve_option_value(selection.option, &selection.id, self.variables());
        let command = render_template(template, |name| (name == "value").then_some(&*value));
        self.apply_selection(selection);
        Some(command)
    }

    /// Returns the `usage.ask-size` command if the context size is unknown, once for each model.
    /// Usage cannot be shown without that size.
    pub fn take_context_size_query(&mut self) -> Option<String> {
        let command = self.profile.usage.ask_size.as_ref()?;
        if self.has_queried_context_size || self.observed.variables.context_size.is_some() {
            return None;
        }
        self.has_queried_context_size = true;
        Some(command.clone())
    }

    /// Allows another query, because an interrupt may have stopped the last before it printed the
    /// context size.
    pub fn reset_context_size_query(&mut self) {
        self.has_queried_context_size = false;
    }

    pub fn set_history_preamble(&mut self, text: Option<String>) {
        self.history_preamble = text;
    }

    /// Removes and returns the text to prepend to the next message, which may be empty. A command
    /// gets none, so the preamble is kept for a later message unless the command `clears_history`.
    pub fn take_history_preamble(&mut self, is_command: bool, clears_history: bool) -> String {
        if clears_history {
            self.history_preamble = None;
        }
        if is_command { String::new() } else { self.history_preamble.take().unwrap_or_default() }
    }

    // Authentication.

    pub fn record_auth_failure(&mut self) {
        self.auth_status = AuthStatus::Failed { model: self.observed.variables.model.clone() };
    }

    /// Returns whether the next message would go to the model that failed authentication, and
    /// clears the failure if so.
    pub fn take_auth_failure(&mut self) -> bool {
        let selected_model = self.pending_selections.get(&ConfigOption::Model);
        let next_model = selected_model.or(self.observed.variables.model.as_ref());
        let has_failed = matches!(
            &self.auth_status,
            AuthStatus::Failed { model } if model.as_ref() == next_model
        );
        if has_failed {
            self.auth_status = AuthStatus::NoFailure;
        }
        has_failed
    }
}
