//! The path of the acp-wrap binary, which is also run as the supervisor, the shell shim and the
//! editor stub.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

static EXECUTABLE_OVERRIDE: OnceLock<PathBuf> = OnceLock::new();

/// Makes [`get_own_executable`] return `path`. Only the first call has an effect. In-process tests
/// need this, because their running executable is the test harness.
pub fn set_own_executable(path: PathBuf) {
    EXECUTABLE_OVERRIDE.get_or_init(|| path);
}

/// Returns a path that executes the acp-wrap binary. With `/proc`, it still executes the running
/// version after an upgrade has replaced the file.
pub fn get_own_executable() -> io::Result<PathBuf> {
    if let Some(path) = EXECUTABLE_OVERRIDE.get() {
        return Ok(path.clone());
    }
    #[cfg(unix)]
    if super::has_procfs() {
        return Ok(format!("/proc/{}/exe", std::process::id()).into());
    }
    std::env::current_exe()
}
