//! The parameters with which a tool is spawned.

use std::path::{Path, PathBuf};

pub struct SpawnOptions {
    /// If `None`, only the supervisor is spawned.
    pub program: Option<PathBuf>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
    pub column_count: u16,
    pub row_count: u16,
    /// A TUI reads keys all the time, so it counts as busy while any of its threads is running.
    pub is_tui: bool,
    /// The terminal driver need not translate LF to CRLF. On Linux, output is much faster without
    /// that translation.
    pub accepts_bare_line_feeds: bool,
    pub stdin: StdinSource,
    /// Where to create a named pipe that is the tool's stdout. If `None`, stdout is the terminal.
    pub stdout_pipe: Option<PathBuf>,
    /// The session's temporary directory, which the supervisor removes even if acp-wrap is killed.
    pub temp_directory: PathBuf,
    /// The session's data directory. The supervisor removes it too, unless `session_log` exists.
    pub data_directory: Option<PathBuf>,
    /// The file in which the session is saved.
    pub session_log: Option<PathBuf>,
}

/// What the tool's stdin is connected to.
pub enum StdinSource {
    Terminal,
    /// An existing file.
    File(PathBuf),
    /// A named pipe that is created at this path. `Process::write_stdin` writes to it.
    Pipe(PathBuf),
}

impl StdinSource {
    /// The path of the file or pipe.
    pub(super) fn path(&self) -> Option<&Path> {
        match self {
            Self::Terminal => None,
            Self::File(path) | Self::Pipe(path) => Some(path),
        }
    }
}
