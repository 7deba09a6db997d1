//! Builds a session: restores its saved state, scans for untrusted settings, and spawns its tool.

use anyhow::Result;
use tokio::sync::{mpsc, watch};

use super::Session;
use super::edit_tracker::EditTracker;
use super::engine_runner::EngineRunner;
use super::event_queue::EventQueue;
use super::permission_gate::PermissionGate;
use super::phase::SessionPhase;
use super::prompt_queue::PromptQueue;
use super::publisher::EventPublisher;
use super::trust_gate::TrustGate;
use crate::engine::{Engine, Input};
use crate::profile::Profile;
use crate::session::command::SessionCommand;
use crate::session::config::{AgentConfig, SessionParams};
use crate::session::path_resolver::PathResolver;
use crate::session::persistence::SessionPersistence;
use crate::session::state::SessionState;
use crate::session::tool::command_builder::{CommandBuilder, CommandParams};
use crate::session::tool::{RestoreMethod, StartupLoader, Tool, config_args, mcp_servers};
use crate::session::workspace_worker::WorkspaceWorker;
use crate::types::{Notice, ToolState};

#[derive(Clone, Copy)]
pub enum SessionOrigin {
    New,
    Saved,
}

pub struct SessionStartup {
    pub session: Session,
    /// What the engine must know before the tool's first output.
    pub initial_inputs: Vec<Input<'static>>,
    pub state: watch::Sender<SessionState>,
    /// The number of times that the session was opened before.
    pub run_index: u64,
    pub warnings: Vec<Notice>,
}

/// Blocks on the disk, so it must run on a blocking thread. It does not wait until the tool is
/// ready.
pub fn start_session(
    config: &AgentConfig,
    params: SessionParams,
    origin: SessionOrigin,
    commands: mpsc::Receiver<SessionCommand>,
) -> Result<SessionStartup> {
    let profile = &config.profile;
    let command_builder = CommandBuilder::from_params(CommandParams {
        profile,
        args: &config.args,
        store: &config.store,
        session_id: params.id,
        cwd: &params.cwd,
        additional_directories: &params.additional_directories,
        mcp_servers: &params.mcp_servers,
    })?;

    let mut persistence = SessionPersistence::new(config.store.clone(), params.id);
    let mut warnings = Vec::new();
    let (saved_state, saved_policy, run_index) = match origin {
        SessionOrigin::New => (None, None, 0),
        SessionOrigin::Saved => {
            let restored = persistence.restore_session(&params.cwd, &mut warnings)?;
            (Some(restored.tool_state), restored.approval_policy, restored.run_index)
        }
    };

    let mut recorder = (config.create_recorder)(params.id)?;
    if let Some(recorder) = &mut recorder {
        recorder.add_secrets(mcp_servers::find_secrets(&params.mcp_servers));
    }
    let recording_path = recorder.as_ref().map(|recorder| recorder.path.clone());
    let temp_directory = command_builder.directories.temp_directory().to_owned();
    let worker = WorkspaceWorker::new(config, &params, temp_directory, recording_path)?;
    let permissions =
        PermissionGate::new(profile.clone(), &command_builder, &params.additional_directories);
    let (trust, is_trusted) = TrustGate::scan(profile.clone(), &params.cwd, &config.args);

    let spawn_state = saved_state.clone().unwrap_or_default();
    let startup_data = StartupLoader::new(profile.clone(), &command_builder)
        .load(&spawn_state, persistence.create_conversation_reader(profile.clone()));
    let (tool, restore_method) =
        Tool::spawn(profile.clone(), command_builder, startup_data, &spawn_state, !is_trusted)?;
    warnings.extend(restore_method.notice());

    let selections = config_args::get_flag_selections(profile, &config.args, saved_state.as_ref());
    let mut tool_state = saved_state
        .clone()
        .unwrap_or_else(|| config_args::get_initial_state(profile, &config.args));
    for selection in &selections {
        tool_state.variables.set(selection.option.name(), selection.id.clone());
    }
    tool_state.variables.extend(tool.settings.clone());
    let state = watch::Sender::new(SessionState {
        tool: tool_state,
        approval_policy: saved_policy.unwrap_or(config.approval_policy),
        ..SessionState::default()
    });

    let mut initial_inputs = Vec::new();
    if profile.infers_prompt
        && let Some(name) = params.cwd.file_name()
    {
        initial_inputs.push(Input::DirectoryName(name.to_string_lossy().into_owned()));
    }
    let mut paths =
        PathResolver::new(params.cwd, params.additional_directories, profile.driver.is_json());
    if let Some(saved_state) = saved_state {
        initial_inputs.extend(create_restore_inputs(saved_state, restore_method, &mut paths));
    }
    initial_inputs.extend(selections.into_iter().map(Input::Select));
    initial_inputs.extend(create_spawn_inputs(profile, &tool));

    let config_options = profile.config_options().map(|(option, _)| option).collect();
    let session = Session {
        profile: profile.clone(),
        phase: SessionPhase::Idle,
        prompts: PromptQueue::new(state.clone()),
        runner: EngineRunner::new(Engine::new(profile.clone()), recorder),
        option_discovery: tool.list_option_values(),
        tool,
        edits: EditTracker::new(worker, paths),
        trust,
        permissions,
        events: EventQueue::default(),
        publisher: EventPublisher::new(persistence, state.clone(), config_options),
        needs_history_preamble: false,
        client_terminal_call: None,
        commands,
    };
    Ok(SessionStartup { session, initial_inputs, state, run_index, warnings })
}

/// Returns the inputs that restore `state` in a new process. An attached file that no longer exists
/// is omitted, or the tool would offer to create it.
pub fn create_restore_inputs(
    mut state: ToolState,
    restore_method: RestoreMethod,
    paths: &mut PathResolver,
) -> Vec<Input<'static>> {
    state.files.retain(|file| paths.path_exists(file.path.as_ref()));
    let mut inputs = vec![Input::Restore(state)];
    if let RestoreMethod::HistoryPreamble(preamble) = restore_method {
        inputs.push(Input::HistoryPreamble(preamble));
    }
    inputs
}

/// Returns the inputs that describe a newly spawned `tool`.
pub fn create_spawn_inputs(profile: &Profile, tool: &Tool) -> Vec<Input<'static>> {
    let mut inputs = Vec::new();
    if !tool.settings.is_empty() {
        inputs.push(Input::ToolSettings(tool.settings.clone()));
    }
    if tool.is_running() && profile.driver.is_json() {
        inputs.push(Input::Started(tool.command_builder.template_values.clone()));
    }
    inputs
}
