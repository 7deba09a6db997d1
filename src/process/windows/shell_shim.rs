//! Windows has no shell shim, since tools don't use `$SHELL` there. A [`ShellShim`] is never
//! constructed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::pty_slave::PtySlave;
use crate::types::ShimCommand;

pub enum ShimReport {
    Started(ShellInvocation),
    Exited(i32),
}

pub struct ShellInvocation {
    pub command: String,
    pub cwd: PathBuf,
}

pub struct ShellShim {
    pub path: PathBuf,
    pub real_shell: String,
    never: PtySlave,
}

impl ShellShim {
    pub fn new(_: &Path) -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub fn get_env_variables(&self, _: &BTreeMap<String, String>) -> [(String, String); 2] {
        match self.never {}
    }

    pub async fn next_report(&mut self) -> ShimReport {
        match self.never {}
    }

    pub fn current_invocation(&self) -> Option<&ShellInvocation> {
        match self.never {}
    }

    pub fn terminal_mut(&mut self) -> Option<&mut PtySlave> {
        match self.never {}
    }

    pub fn send_command(&mut self, _: ShimCommand) {}

    pub fn print_output(&mut self, _: &str, _: i32) {}
}

pub fn run_if_invoked(_: &[OsString]) -> Option<io::Result<ExitCode>> {
    None
}
