//! Translates what the user can select in an editor: modes, models, the approval policy and slash
//! commands.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ConfigOptionUpdate,
    CurrentModeUpdate, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption,
    SessionMode, SessionModeState, SessionUpdate, UnstructuredCommandInput,
};
use clap::ValueEnum;

use crate::acp::create_invalid_params_error;
use crate::profile::Profile;
use crate::session::config_options::{get_current_id, has_changed, list_values};
use crate::types::{ApprovalPolicy, AvailableItemKind, ConfigOption, ToolState};

pub const APPROVALS_OPTION_ID: &str = "approvals";

/// Lists the profile's commands, and then those that the tool has listed. `None` if there are none.
pub fn create_commands_update(profile: &Profile, state: &ToolState) -> Option<SessionUpdate> {
    let create_command = |name: &str, description: &str, hint: Option<&String>| {
        let input = hint.filter(|hint| !hint.is_empty()).map(UnstructuredCommandInput::new);
        AvailableCommand::new(name, description)
            .input(input.map(AvailableCommandInput::Unstructured))
    };
    let profile_commands = profile
        .commands
        .iter()
        .map(|(name, command)| create_command(name, &command.description, command.hint.as_ref()));
    let tool_commands = state
        .filter_available_items(AvailableItemKind::Command)
        .filter(|command| !profile.commands.contains_key(&command.id))
        .map(|command| create_command(&command.id, &command.description, Some(&command.title)));
    let update = AvailableCommandsUpdate::new(profile_commands.chain(tool_commands).collect());
    (!update.available_commands.is_empty())
        .then_some(SessionUpdate::AvailableCommandsUpdate(update))
}

pub fn create_mode_state(profile: &Profile, state: &ToolState) -> Option<SessionModeState> {
    let config = profile.config_option(ConfigOption::Mode)?;
    let modes = list_values(ConfigOption::Mode, config, state).into_iter().map(|value| {
        SessionMode::new(value.id.to_owned(), value.name)
            .description(value.description.map(str::to_owned))
    });
    let current_id = get_current_id(ConfigOption::Mode, config, state);
    Some(SessionModeState::new(current_id.to_owned(), modes.collect()))
}

pub fn parse_approval_policy(id: &str) -> Result<ApprovalPolicy, Error> {
    ApprovalPolicy::from_str(id, false).map_err(|_| {
        create_invalid_params_error(format!(
            "{id:?} is not a value for approvals. Use review, ask, edits or all."
        ))
    })
}

fn create_approvals_option(current_policy: ApprovalPolicy) -> SessionConfigOption {
    let get_id = |policy: &ApprovalPolicy| {
        policy.to_possible_value().map_or_default(|value| value.get_name().to_owned())
    };
    let create_value = |policy: &ApprovalPolicy| {
        let name = match policy {
            ApprovalPolicy::Review => "Review edits",
            ApprovalPolicy::Ask => "Always ask",
            ApprovalPolicy::Edits => "Allow edits",
            ApprovalPolicy::All => "Allow all",
        };
        let help = policy.to_possible_value().and_then(|value| Some(value.get_help()?.to_string()));
        SessionConfigSelectOption::new(get_id(policy), name).description(help)
    };
    let values: Vec<_> = ApprovalPolicy::value_variants().iter().map(create_value).collect();
    SessionConfigOption::select(APPROVALS_OPTION_ID, "Approvals", get_id(&current_policy), values)
}

pub fn list_config_options(
    profile: &Profile,
    state: &ToolState,
    policy: ApprovalPolicy,
) -> Vec<SessionConfigOption> {
    let mut options = Vec::new();
    for (option, config) in profile.config_options() {
        let (title, category) = match option {
            ConfigOption::Mode => ("Mode", SessionConfigOptionCategory::Mode),
            ConfigOption::Model => ("Model", SessionConfigOptionCategory::Model),
        };
        let values = list_values(option, config, state).into_iter().map(|value| {
            SessionConfigSelectOption::new(value.id.to_owned(), value.name)
                .description(value.description.map(str::to_owned))
        });
        let current_id = get_current_id(option, config, state).to_owned();
        options.push(
            SessionConfigOption::select(option.name(), title, current_id, Vec::from_iter(values))
                .category(category),
        );
    }
    options.push(create_approvals_option(policy));
    options
}

/// Returns the updates from the state `old` to `new`. A mode is sent in two ways, because some
/// clients read only `current_mode_update`, and others only `config_option_update`.
pub fn create_updates(
    profile: &Profile,
    old: Option<&ToolState>,
    new: &ToolState,
    policy: ApprovalPolicy,
) -> Vec<SessionUpdate> {
    let (mut updates, mut has_changed_option) = (Vec::new(), false);
    for (option, config) in profile.config_options() {
        if old.is_none_or(|old| has_changed(option, config, old, new)) {
            has_changed_option = true;
            if option == ConfigOption::Mode {
                let mode_id = get_current_id(option, config, new).to_owned();
                updates.push(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode_id)));
            }
        }
    }
    if has_changed_option {
        let options = list_config_options(profile, new, policy);
        updates.push(SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(options)));
    }
    updates
}
