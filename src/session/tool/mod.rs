//! A session's tool across restarts: its process, the files that it writes, and how each new
//! process receives the earlier conversation.

pub mod command_builder;
pub mod config_args;
pub mod directories;
mod journal_reader;
pub mod mcp_servers;
mod option_discovery;
mod startup;
mod tail;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use command_builder::CommandBuilder;
use encoding_rs::UTF_8;
use journal_reader::JournalReader;
pub use startup::{RestoreMethod, StartupData, StartupLoader};
use tail::LogTail;
use tokio::task::JoinSet;

use crate::process::Process;
use crate::profile::Profile;
use crate::types::{ConfigOption, ToolState};

/// Whether the tool itself runs. Its [`Process`] exists in both states.
#[derive(Clone, Copy, PartialEq)]
enum RunState {
    Running,
    /// Not started yet, exited or killed.
    Stopped,
}

pub struct Tool {
    /// Outlives the tool's own process, because the supervisor still has to remove the temporary
    /// directory.
    pub process: Process,
    run_state: RunState,
    pub command_builder: CommandBuilder,
    pub log: Option<LogTail>,
    /// The values that the profile's `[settings]` captured at the last spawn.
    pub settings: BTreeMap<String, String>,
    journal: JournalReader,
    profile: Arc<Profile>,
}

impl Tool {
    /// `state` is that of the saved session, or the default one. For a one-shot tool, or with
    /// `needs_trust`, only the supervisor is spawned.
    pub fn spawn(
        profile: Arc<Profile>,
        command_builder: CommandBuilder,
        StartupData { settings, encoding, restore_method }: StartupData,
        state: &ToolState,
        needs_trust: bool,
    ) -> Result<(Self, RestoreMethod)> {
        let is_deferred = profile.driver.is_one_shot() || needs_trust;
        let has_restore_args = matches!(restore_method, RestoreMethod::ResumeArgs);
        let mut options =
            command_builder.build_spawn_options(&profile, state, has_restore_args, None)?;
        if is_deferred {
            options.program = None;
        }
        let log = profile.log.as_ref().map(|config| {
            LogTail::new(command_builder.expand_path(&config.file), encoding.unwrap_or(UTF_8))
        });
        let journal = profile.journal.as_ref().map_or_default(|config| {
            let pattern = command_builder.expand_glob(&config.file, state);
            JournalReader::open_at_end(config, pattern)
        });
        let tool = Self {
            process: Process::spawn(&options)?,
            run_state: if is_deferred { RunState::Stopped } else { RunState::Running },
            command_builder,
            log,
            settings,
            journal,
            profile,
        };
        Ok((tool, restore_method))
    }

    /// Replaces the process. `message` is for a one-shot tool: any history preamble is prepended to
    /// it here, and the result is then [`RestoreMethod::NotNeeded`].
    pub fn respawn(
        &mut self,
        StartupData { settings, encoding, restore_method }: StartupData,
        state: &ToolState,
        message: Option<String>,
    ) -> Result<RestoreMethod> {
        self.settings = settings;
        if let Some(log) = &mut self.log {
            log.set_encoding(encoding.unwrap_or(UTF_8));
        }
        let has_restore_args = matches!(restore_method, RestoreMethod::ResumeArgs);
        let (restore_method, message) = match (restore_method, message) {
            (RestoreMethod::HistoryPreamble(preamble), Some(message)) => {
                (RestoreMethod::NotNeeded, Some(preamble + &message))
            }
            (_, Some(message)) => (RestoreMethod::NotNeeded, Some(message)),
            (restore_method, None) => (restore_method, None),
        };
        let options = self.command_builder.build_spawn_options(
            &self.profile,
            state,
            has_restore_args,
            message.as_deref(),
        )?;
        let old_process = std::mem::replace(&mut self.process, Process::spawn(&options)?);
        old_process.kill_for_restart();
        self.run_state = RunState::Running;
        Ok(restore_method)
    }

    pub fn is_running(&self) -> bool {
        self.run_state == RunState::Running
    }

    /// Records that the tool has exited or has been killed.
    pub fn mark_stopped(&mut self) {
        self.run_state = RunState::Stopped;
    }

    /// Returns the new messages of the tool's journal, whose path may depend on the tool's state.
    pub fn read_journal(&mut self, get_state: impl FnOnce() -> ToolState) -> String {
        let Some(config) = &self.profile.journal else { return String::new() };
        self.journal.read_messages(
            &self.profile,
            config,
            self.command_builder.expand_glob(&config.file, &get_state()),
        )
    }

    /// Runs the `list` command of each config option that has one.
    pub fn list_option_values(&self) -> JoinSet<(ConfigOption, Vec<String>)> {
        let mut tasks = JoinSet::new();
        for (option, config) in self.profile.config_options() {
            let Some(list_config) = config.list.clone() else { continue };
            let (program, settings) = (self.command_builder.program.clone(), self.settings.clone());
            let directory = self.command_builder.directories.temp_directory().to_owned();
            tasks.spawn_blocking(move || {
                (
                    option,
                    option_discovery::list_values(&list_config, &program, &directory, &settings),
                )
            });
        }
        tasks
    }

    /// Truncates the history file after a command such as `/clear`, so that the tool cannot reload
    /// the old conversation from it.
    pub fn clear_history(&mut self) {
        let history_path = self.command_builder.get_history_path(&self.profile);
        let is_truncated = history_path.is_some_and(|path| std::fs::write(path, "").is_ok());
        if is_truncated && let Some(log) = &mut self.log {
            log.seek_to_end();
        }
    }
}
