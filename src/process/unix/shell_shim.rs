//! The shell shim: the acp-wrap binary, which a tool runs in place of `$SHELL`.
//!
//! When the tool runs `$SHELL -c make`, the shim reports the command to the session over a socket,
//! runs the real shell, and then reports the exit status. So each command becomes a tool call with
//! its real status. Printed text can't forge that, and nothing is added to the output that the tool
//! sees.
//!
//! The shim does not exit until the session has all of that output, since tools stop reading it
//! then.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::{UnixListener, UnixStream};

use super::process_group::ForegroundGroupGuard;
use super::process_tree;
use super::pty_slave::PtySlave;
use crate::os::{has_procfs, path_from_bytes};
use crate::types::ShimCommand;

const SOCKET_FILE_NAME: &str = "shell.sock";
const OUTPUT_FILE_NAME: &str = "shell.out";
/// The environment variable with the path of the user's own shell.
const REAL_SHELL_VARIABLE: &str = "ACP_WRAP_SHELL";
/// The environment variable that lists the profile's `tool-only-env`, with `=` between the names,
/// since no name can contain that.
const TOOL_ONLY_VARIABLE: &str = "ACP_WRAP_TOOL_ONLY";
const INTERRUPTED_STATUS: i32 = 130;

/// A message from the shim to the session.
#[derive(Deserialize, Serialize)]
pub enum ShimReport {
    Started(ShellInvocation),
    Exited(i32),
}

#[derive(Clone, Deserialize, Serialize)]
pub struct ShellInvocation {
    pub command: String,
    pub cwd: PathBuf,
    terminal: Option<PathBuf>,
    pid: i32,
}

/// A message from the session to the shim.
#[derive(Deserialize, Serialize)]
enum ShimInstruction {
    Run,
    Kill,
    /// Print the file `OUTPUT_FILE_NAME`, and exit with this status.
    Print(i32),
}

/// The session's end of the socket. It serves one shim process at a time.
pub struct ShellShim {
    pub path: PathBuf,
    pub real_shell: String,
    listener: UnixListener,
    connection: Option<Lines<BufReader<UnixStream>>>,
    invocation: Option<ShellInvocation>,
    terminal: Option<PtySlave>,
}

impl ShellShim {
    /// Creates the shim and its socket in `temp_directory`. Returns `None` on a system that has no
    /// shim.
    pub fn new(temp_directory: &Path) -> io::Result<Option<Self>> {
        let real_shell = std::env::var("SHELL").ok().filter(|shell| Path::new(shell).is_file());
        let real_shell = real_shell.unwrap_or_else(|| "/bin/sh".into());
        // It has the real shell's name, because tools tell their model which shell to write for.
        let path = temp_directory.join(Path::new(&real_shell).file_name().unwrap_or_default());
        std::os::unix::fs::symlink(crate::os::get_own_executable()?, &path)?;
        Ok(Some(Self {
            path,
            real_shell,
            listener: open_socket(temp_directory, UnixListener::bind)?,
            connection: None,
            invocation: None,
            terminal: None,
        }))
    }

    /// Returns the environment variables that the shim needs. It hides those in `tool_only_env`
    /// from its commands, unless the user has set them too.
    pub fn get_env_variables(
        &self,
        tool_only_env: &BTreeMap<String, String>,
    ) -> [(String, String); 2] {
        let is_unset_by_user = |name: &&String| std::env::var_os(name).is_none();
        let names: Vec<_> =
            tool_only_env.keys().filter(is_unset_by_user).map(String::as_str).collect();
        [
            (REAL_SHELL_VARIABLE.into(), self.real_shell.clone()),
            (TOOL_ONLY_VARIABLE.into(), names.join("=")),
        ]
    }

    /// Waits for the next report. If a shim process disconnects, its command counts as interrupted.
    pub async fn next_report(&mut self) -> ShimReport {
        loop {
            let Some(lines) = &mut self.connection else {
                match self.listener.accept().await {
                    Ok((stream, _)) => self.connection = Some(BufReader::new(stream).lines()),
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
                }
                continue;
            };
            let line = lines.next_line().await.ok().flatten();
            let report = line.and_then(|line| serde_json::from_str(&line).ok());
            self.terminal = None;
            match &report {
                Some(ShimReport::Started(invocation)) => {
                    let open_terminal =
                        |path| PtySlave::open(path, Pid::from_raw(invocation.pid)?, false).ok();
                    self.terminal = invocation.terminal.as_deref().and_then(open_terminal);
                    self.invocation = Some(invocation.clone());
                }
                Some(ShimReport::Exited(_)) => {}
                None => self.connection = None,
            }
            return report.unwrap_or(ShimReport::Exited(INTERRUPTED_STATUS));
        }
    }

    pub fn current_invocation(&self) -> Option<&ShellInvocation> {
        self.invocation.as_ref()
    }

    /// The terminal of the command, while it runs.
    pub fn terminal_mut(&mut self) -> Option<&mut PtySlave> {
        self.terminal.as_mut()
    }

    /// `ShimCommand::Exit` is signalled by closing the socket.
    pub fn send_command(&mut self, command: ShimCommand) {
        match command {
            ShimCommand::Run => self.send_instruction(&ShimInstruction::Run),
            ShimCommand::Kill => self.send_instruction(&ShimInstruction::Kill),
            ShimCommand::Exit => {
                self.connection = None;
                self.invocation = None;
                self.terminal = None;
            }
        }
    }

    /// Makes the shim print `output` and exit with `status`, after the command has been run in the
    /// client's terminal. The tool can't distinguish that from a local run.
    pub fn print_output(&mut self, output: &str, status: i32) {
        let write_result = std::fs::write(self.path.with_file_name(OUTPUT_FILE_NAME), output);
        self.send_instruction(
            &write_result.map_or(ShimInstruction::Kill, |()| ShimInstruction::Print(status)),
        );
    }

    fn send_instruction(&mut self, instruction: &ShimInstruction) {
        if let Some(lines) = &mut self.connection {
            let _ = rustix::io::write(lines.get_ref().get_ref(), &encode_line(instruction));
        }
    }
}

/// Calls `open` to bind or connect to the socket in `temp_directory`. A socket's path is limited to
/// about 100 bytes, so with `/proc`, the directory is addressed as `/proc/self/fd/N`.
fn open_socket<T>(
    temp_directory: &Path,
    open: impl FnOnce(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    let directory = std::fs::File::open(temp_directory)?;
    let short_path = has_procfs().then(|| format!("/proc/self/fd/{}", directory.as_raw_fd()));
    open(short_path.as_ref().map_or(temp_directory, Path::new).join(SOCKET_FILE_NAME))
}

fn encode_line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("these types serialize");
    line.push(b'\n');
    line
}

/// The shim's `main`. Returns `None` if this process was not invoked as the shim.
pub fn run_if_invoked(args: &[OsString]) -> Option<io::Result<ExitCode>> {
    let (real_shell, (path, args)) = (std::env::var_os(REAL_SHELL_VARIABLE)?, args.split_first()?);
    let temp_directory = Path::new(path).parent()?;
    if !temp_directory.is_absolute() || !temp_directory.join(SOCKET_FILE_NAME).exists() {
        return None;
    }
    let mut shell = Command::new(&real_shell);
    shell
        .args(args)
        .env("SHELL", &real_shell)
        .env_remove(REAL_SHELL_VARIABLE)
        .env_remove(TOOL_ONLY_VARIABLE);
    for name in std::env::var(TOOL_ONLY_VARIABLE).unwrap_or_default().split_terminator('=') {
        shell.env_remove(name);
    }
    Some(match args.iter().skip_while(|arg| *arg != "-c").nth(1) {
        Some(command) => {
            run_reported_command(shell, command.to_string_lossy().into_owned(), temp_directory)
        }
        None => Err(shell.exec()),
    })
}

/// Reports `command`, executes the session's instruction, and reports the exit status.
fn run_reported_command(
    mut shell: Command,
    command: String,
    temp_directory: &Path,
) -> io::Result<ExitCode> {
    process_tree::survive_termination_signals();
    let mut session_socket = open_socket(temp_directory, std::os::unix::net::UnixStream::connect)?;
    let terminal = rustix::termios::ttyname(io::stdin(), Vec::new()).ok();
    let terminal = terminal.map(|name| path_from_bytes(name.as_bytes()).to_owned());
    let (cwd, pid) = (std::env::current_dir()?, rustix::process::getpid().as_raw_pid());
    session_socket.write_all(&encode_line(&ShimReport::Started(ShellInvocation {
        command,
        cwd,
        terminal,
        pid,
    })))?;
    let lines = io::BufReader::new(session_socket.try_clone()?).lines();
    let mut instructions =
        lines.map_while(|line| serde_json::from_str::<ShimInstruction>(&line.ok()?).ok());
    let first_instruction = instructions.next();
    let should_run = matches!(first_instruction, Some(ShimInstruction::Run));
    let foreground_guard = (should_run && !process_tree::can_list_children())
        .then(|| ForegroundGroupGuard::new(&mut shell));
    let child = should_run.then(|| shell.spawn()).transpose()?;
    let group = child.as_ref().map(Pid::from_child);
    // Any further instruction kills the command. The stream ends when the session allows the shim
    // to exit.
    let instruction_thread = std::thread::spawn(move || {
        instructions.for_each(|_| process_tree::kill_descendants(group.as_slice()))
    });
    let status = match (child, first_instruction) {
        (Some(mut child), _) => {
            let status = child.wait()?;
            status
                .code()
                .or(status.signal().map(|signal| 128 + signal))
                .unwrap_or(INTERRUPTED_STATUS)
        }
        (None, Some(ShimInstruction::Print(status))) => {
            io::stdout().write_all(&std::fs::read(temp_directory.join(OUTPUT_FILE_NAME))?)?;
            io::stdout().flush()?;
            status
        }
        (None, _) => INTERRUPTED_STATUS,
    };
    drop(foreground_guard);
    session_socket.write_all(&encode_line(&ShimReport::Exited(status)))?;
    let _ = instruction_thread.join();
    Ok(ExitCode::from(status as u8))
}
