//! Spawns the tool on a pseudo-terminal, and samples that terminal. `unix` and `windows` export the
//! same names, so no other module has to distinguish them.
//!
//! The acp-wrap binary also runs as three helper programs:
//!
//! - The supervisor is the tool's parent process. It kills the tool when acp-wrap exits, even by
//!   SIGKILL.
//! - The shell shim is the tool's `$SHELL`. It reports the start and the exit status of each
//!   command.
//! - The editor stub is the tool's `$EDITOR`. It exits at once with an error message.

pub mod editor_stub;
pub mod spawn_options;

use crate::types::ProcessExit;

cfg_select! {
    unix => {
        mod unix;
        pub use unix::*;
    }
    windows => {
        mod windows;
        pub use windows::*;
    }
}

pub enum ProcessEvent {
    /// This many bytes were read from the terminal.
    TerminalOutput(usize),
    /// The stdout pipe is readable.
    StdoutReadable,
    Exited(ProcessExit),
}
