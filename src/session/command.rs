//! The messages from a session's handle to its task. `SessionHandle` documents each.

use std::path::PathBuf;

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::client::{ClientSupport, UserPrompt};
use super::event::SessionEvent;
use crate::emulator::ScreenSnapshot;
use crate::engine::EngineStatus;
use crate::types::{ApprovalPolicy, ConfigSelection, ToolCallId, UserAnswer};

pub enum SessionCommand {
    Attach(ClientSupport, mpsc::Sender<SessionEvent>),
    Detach,
    /// The permit is the prompt's slot in the queue.
    Prompt(UserPrompt, OwnedSemaphorePermit),
    Answer(UserAnswer),
    Cancel,
    Select(ConfigSelection),
    SaveApprovalPolicy(ApprovalPolicy),
    ClientTerminalExited {
        call: ToolCallId,
        output: String,
        exit_code: i32,
    },
    EditorReviewSubmitted {
        call: ToolCallId,
        failures: Vec<(PathBuf, String)>,
    },
    GetScreen(oneshot::Sender<(ScreenSnapshot, EngineStatus)>),
    Close,
}
