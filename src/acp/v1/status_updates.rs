//! The status that the tool's own terminal always shows, and that an editor would lack: a slow
//! startup, the attached files, the context usage and the cost.

use std::time::Duration;

use agent_client_protocol::v1::schema::{
    Cost, SessionUpdate, ToolCall, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
    UsageUpdate,
};
use tokio::time::Instant;

use crate::types::{Notice, ToolState};

/// A longer startup is shown as a tool call in progress.
const STARTUP_CALL_DELAY: Duration = Duration::from_secs(1);
/// A client with notices gets a notice instead. That cannot be retracted, so it is sent later.
const STARTUP_NOTICE_DELAY: Duration = Duration::from_secs(10);
/// The number of files in the summary's first line. Each further file has its own line.
const MAX_TITLE_FILE_COUNT: usize = 6;

#[derive(Default)]
pub struct StatusDisplay {
    run_index: u64,
    /// With `run_index`, this makes the id of each startup call unique.
    startup_call_count: u64,
    /// When to tell the user that the tool is still starting.
    pub startup_deadline: Option<Instant>,
    /// The open tool call that shows the startup.
    startup_call_id: Option<String>,
    last_summary: String,
    last_usage: Option<UsageUpdate>,
}

impl StatusDisplay {
    pub fn new(run_index: u64) -> Self {
        Self { run_index, ..Self::default() }
    }

    pub fn schedule_startup(&mut self, has_notices: bool) {
        let delay = if has_notices { STARTUP_NOTICE_DELAY } else { STARTUP_CALL_DELAY };
        self.startup_deadline = Some(Instant::now() + delay);
    }

    pub fn create_startup_call(&mut self, title: String) -> SessionUpdate {
        self.startup_call_count += 1;
        let id = format!("start-{}-{}", self.run_index, self.startup_call_count);
        self.startup_call_id = Some(id.clone());
        SessionUpdate::ToolCall(ToolCall::new(id, title).status(ToolCallStatus::InProgress))
    }

    pub fn finish_startup(&mut self) -> Option<SessionUpdate> {
        self.startup_deadline = None;
        let id = self.startup_call_id.take()?;
        let fields = ToolCallUpdateFields::new().status(ToolCallStatus::Completed);
        Some(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, fields)))
    }

    /// Returns the usage in `state`, if it is known and has changed.
    pub fn update_usage(&mut self, state: &ToolState) -> Option<SessionUpdate> {
        let cost = state.variables.cost_in_dollars().map(|amount| Cost::new(amount, "USD"));
        let usage = state
            .variables
            .context_usage()
            .map(|(used, size)| UsageUpdate::new(used, size).cost(cost));
        if usage == self.last_usage {
            return None;
        }
        self.last_usage.clone_from(&usage);
        usage.map(SessionUpdate::UsageUpdate)
    }

    /// Returns a notice of the attached files and the cost in `state`, if either has changed.
    pub fn update_summary(&mut self, state: &ToolState) -> Option<Notice> {
        let paths: Vec<_> = state.files.iter().map(|file| file.path.as_str()).collect();
        let (title_paths, other_paths) = paths.split_at(paths.len().min(MAX_TITLE_FILE_COUNT));
        let files = match (title_paths, other_paths.len()) {
            ([], _) => "No files in chat".to_owned(),
            (_, 0) => format!("Files in chat: {}", title_paths.join(", ")),
            (_, count) => format!("Files in chat: {} and {count} more", title_paths.join(", ")),
        };
        let cost = state.variables.cost_in_dollars().map_or_default(|cost| {
            let precision = if cost < 0.01 { 4 } else { 2 };
            format!(" · ${cost:.precision$} so far")
        });
        let is_initial_state = paths.is_empty() && cost.is_empty() && self.last_summary.is_empty();
        let other_lines = other_paths.iter().flat_map(|path| ["\n", path]);
        let text: String = [files.as_str(), &cost].into_iter().chain(other_lines).collect();
        if is_initial_state || text == self.last_summary {
            return None;
        }
        self.last_summary.clone_from(&text);
        Some(Notice::info(text))
    }
}
