//! `acp-wrap --profile …` and `acp-wrap -- COMMAND`: serves ACP on stdio, or on a port with
//! `--listen`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::listen::ListenArgs;
use super::runtime::block_on;
use super::tool_args::ToolArgs;
use crate::acp;
use crate::acp::LOGIN_VARIABLE;
use crate::os::{
    create_private_temp_directory, exec_command, map_null_device, open_stdin, open_stdout,
};
use crate::permissions::trust::{TrustChecker, format_file_names};
use crate::recording::Recorder;
use crate::session::{AgentConfig, build_arguments};
use crate::transport::json_lines;

#[derive(clap::Args)]
pub struct ServeArgs {
    #[command(flatten)]
    tool: ToolArgs,
    /// Save a recording of each session in this directory, to debug with `acp-wrap replay`
    #[arg(long, value_name = "DIRECTORY")]
    record: Option<PathBuf>,
    #[command(flatten)]
    listen: ListenArgs,
}

impl ServeArgs {
    pub fn run(self, token: Option<OsString>) -> Result<ExitCode> {
        if self.listen.listen.is_some() {
            let agents: Result<_> =
                self.tool.split_by_profile()?.iter().map(|tool| self.load_config(tool)).collect();
            return self.listen.run(agents?, token);
        }
        let config = self.load_config(&self.tool)?;
        if std::env::var_os(LOGIN_VARIABLE).is_some() {
            return run_login(&config);
        }
        block_on(async {
            let (outgoing, incoming) = json_lines::create_line_transport(
                open_stdin()?,
                open_stdout()?,
                json_lines::MAX_MESSAGE_BYTES,
            );
            // The server is spawned for speed. Tokio switches from one task to another directly,
            // but polls for I/O before it returns to the main future.
            tokio::spawn(acp::serve(config.into(), outgoing, incoming)).await?
        })?;
        Ok(ExitCode::SUCCESS)
    }

    fn load_config(&self, tool: &ToolArgs) -> Result<AgentConfig> {
        let mut config = tool.load_config()?;
        if let Some(directory) = &self.record {
            let (directory, origin) =
                (std::path::absolute(directory)?, tool.get_recording_origin(&config.profile));
            config.create_recorder = Box::new(move |id| {
                // A session that is loaded again gets another file.
                let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
                let name = format!("{}-{id}.cast", time.replace(':', ""));
                Recorder::create(&directory.join(name), &origin).map(Some)
            });
        }
        Ok(config)
    }
}

/// Runs the tool's own login command. The client has started acp-wrap in a terminal for that.
fn run_login(AgentConfig { profile, args, .. }: &AgentConfig) -> Result<ExitCode> {
    let login = profile.login.as_ref().with_context(|| {
        format!("{LOGIN_VARIABLE} is set, but the profile `{}` has no login", profile.name)
    })?;
    let mut command = Command::new(&login.command[0]);
    // The user's arguments are meant for the tool. The login gets them only if it has `{args}`.
    let args = if login.command.iter().any(|arg| arg == "{args}") { &args[..] } else { &[] };
    let expand = |arg: &str| map_null_device(arg).to_owned();
    command.args(build_arguments(&login.command, args, expand)).env_remove(LOGIN_VARIABLE);
    let format_start_error = || format!("cannot start `{}`", login.command[0]);
    let find_untrusted = |directory: &Path| {
        TrustChecker::new(profile.clone(), directory, args).find_unapproved_configs()
    };
    let untrusted = find_untrusted(&std::env::current_dir()?);
    if untrusted.is_empty() {
        return Err(exec_command(&mut command)).with_context(format_start_error);
    }

    // The login would read those settings too, so it runs in an empty directory.
    let (directory, names) =
        (create_private_temp_directory("acp-wrap-login-")?, format_file_names(&untrusted));
    let is_in_args = |path: &Path| args.iter().any(|arg| may_refer_to_file(arg, path));
    ensure!(
        find_untrusted(directory.path()).is_empty()
            && !untrusted.iter().any(|file| is_in_args(&file.path)),
        "cannot log in, because {names} is not trusted. Send a message to be asked about it."
    );
    eprintln!("This directory's {names} is not trusted, so the login runs without it.");
    let status = command.current_dir(directory.path()).status().with_context(format_start_error)?;
    Ok(status
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from))
}

/// Whether `arg`, such as `--config=/srv/a.yml`, may resolve to `path` from any directory.
fn may_refer_to_file(arg: &str, path: &Path) -> bool {
    path.file_name().is_some_and(|name| arg.ends_with(&*name.to_string_lossy()))
}
