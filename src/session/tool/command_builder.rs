//! Builds a tool's command line and environment, and checks that it can be started.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::config_args::{get_selection_args, remove_selection_args};
use super::directories::SessionDirectories;
use super::mcp_servers;
use crate::os::create_private_file;
use crate::process::editor_stub;
use crate::process::shell_shim::ShellShim;
use crate::process::spawn_options::{SpawnOptions, StdinSource};
use crate::profile::{Profile, render_template};
use crate::storage::{SessionKey, SessionStore};
use crate::types::ToolState;

/// The default environment, which a profile can override. A pager would wait for a key.
const DEFAULT_ENV: [(&str, &str); 8] = [
    ("TERM", "xterm-256color"),
    // Otherwise prompt_toolkit requests the cursor position, so early that its query cannot be
    // distinguished from text.
    ("PROMPT_TOOLKIT_NO_CPR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("PSQL_PAGER", "cat"),
    // If `less` is started anyway, it prints plain lines, and shows a prompt that the engine
    // recognizes.
    ("LESS", "-FRXE -Ps--More--"),
];

/// The variables that name an editor, in git's order of precedence.
const EDITOR_VARIABLES: [&str; 3] = ["GIT_EDITOR", "VISUAL", "EDITOR"];

/// The parts of the agent's configuration and of the client's request that determine the command.
pub struct CommandParams<'a> {
    pub profile: &'a Profile,
    /// The user's arguments for the tool.
    pub args: &'a [String],
    pub store: &'a SessionStore,
    pub session_id: SessionKey,
    pub cwd: &'a Path,
    pub additional_directories: &'a [PathBuf],
    /// MCP servers by name, in the `mcpServers` format.
    pub mcp_servers: &'a serde_json::Map<String, serde_json::Value>,
}

/// The parts of the tool's command that are the same for each spawn in a session.
pub struct CommandBuilder {
    pub cwd: PathBuf,
    pub shell_shim: Option<ShellShim>,
    pub directories: SessionDirectories,
    pub program: PathBuf,
    /// The editor stub, which fails with an explanation. See [`editor_stub`].
    editor_stub_path: PathBuf,
    /// The user's arguments, and those for the MCP servers.
    pub args: Vec<String>,
    /// The session's `cwd` and MCP `servers`, for the messages in the profile's `[send]`.
    pub template_values: serde_json::Map<String, serde_json::Value>,
    session_id: String,
}

/// The arguments of a profile's `command`, with `extra_args` inserted at `{args}`, or else before
/// `-- {prompt}`, or else at the end.
pub fn build_arguments(
    command: &[String],
    extra_args: &[String],
    expand: impl Fn(&str) -> String,
) -> Vec<String> {
    let placeholder_index = command.iter().position(|arg| arg == "{args}");
    let find_prompt_index = || command.array_windows().position(|pair| *pair == ["--", "{prompt}"]);
    let insert_index = placeholder_index.or_else(find_prompt_index).unwrap_or(command.len()).max(1);
    let expand_args = |args: &[String]| -> Vec<_> {
        args.iter().filter(|arg| *arg != "{args}").map(|arg| expand(arg)).collect()
    };
    [
        expand_args(&command[1..insert_index]),
        extra_args.to_vec(),
        expand_args(&command[insert_index..]),
    ]
    .concat()
}

fn check_directory_exists(directory: &Path) -> Result<()> {
    ensure!(directory.is_dir(), "the directory `{}` does not exist", directory.display());
    Ok(())
}

impl CommandBuilder {
    pub fn from_params(params: CommandParams) -> Result<Self> {
        let CommandParams { profile, session_id, cwd, mcp_servers: servers, .. } = params;
        for directory in params.additional_directories.iter().map(PathBuf::as_path).chain([cwd]) {
            ensure!(
                directory.is_absolute(),
                "the directory `{}` is not an absolute path",
                directory.display()
            );
            check_directory_exists(directory)?;
        }
        let program = find_program(profile, cwd)?;
        let directories = SessionDirectories::new(profile, params.store, session_id)?;
        let shell_shim = if profile.uses_shell_shim {
            ShellShim::new(directories.temp_directory()).context("cannot create the shell shim")?
        } else {
            None
        };
        let mut args = params.args.to_vec();
        if let Some(mcp_config) = &profile.mcp
            && !mcp_config.args.is_empty()
            && !servers.is_empty()
        {
            // The servers are passed in a file, because `ps` would show their API keys in an
            // argument.
            let path = directories.temp_directory().join("mcp.json");
            write!(
                create_private_file(&path)?,
                "{}",
                serde_json::json!({ "mcpServers": servers })
            )?;
            let expand_arg = |arg: &String| {
                render_template(arg, |name| path.to_str().filter(|_| name == "file"))
            };
            args.extend(mcp_config.args.iter().map(expand_arg));
        }
        let editor_stub_path = editor_stub::create(directories.temp_directory())
            .context("cannot create the editor stub")?;
        let mut template_values =
            serde_json::Map::from_iter([("cwd".into(), cwd.to_string_lossy().into())]);
        if let Some(template) = profile.driver.send().and_then(|send| send.server.as_ref()) {
            template_values
                .insert("servers".into(), mcp_servers::format_servers(template, servers));
        }
        let (cwd, session_id) = (cwd.to_owned(), session_id.to_string());
        let builder = Self {
            cwd,
            shell_shim,
            directories,
            program,
            editor_stub_path,
            args,
            template_values,
            session_id,
        };
        for (name, text) in &profile.files {
            let path = builder.expand_path(name);
            std::fs::write(&path, text)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(builder)
    }

    /// The value of a placeholder in the profile, such as `{session}`.
    fn get_placeholder_value<'a>(
        &'a self,
        name: &str,
        state: Option<&'a ToolState>,
    ) -> Option<&'a str> {
        match name {
            "session" => self.directories.temp_directory().to_str(),
            "data" => self.directories.data_directory.as_ref()?.to_str(),
            "home" => self.directories.tool_home.as_ref()?.to_str(),
            "shell" => self.shell_shim.as_ref()?.path.to_str(),
            "id" => Some(&self.session_id),
            _ => state?.variables.get(name),
        }
    }

    /// The path of the profile's `restore.history.file`.
    pub fn get_history_path(&self, profile: &Profile) -> Option<PathBuf> {
        Some(self.expand_path(&profile.restore.as_ref()?.history.as_ref()?.file))
    }

    /// Expands a `template` such as `{session}/log` to a path.
    pub fn expand_path(&self, template: &str) -> PathBuf {
        self.cwd.join(render_template(template, |name| self.get_placeholder_value(name, None)))
    }

    /// Expands `template` to a glob. Only its own `*` and `?` are wildcards, not those in a
    /// placeholder's value.
    pub fn expand_glob(&self, template: &str, state: &ToolState) -> String {
        let pattern = render_template(template, |name| {
            self.get_placeholder_value(name, Some(state)).map(glob::Pattern::escape)
        });
        Path::new(&glob::Pattern::escape(&self.cwd.to_string_lossy()))
            .join(pattern)
            .to_string_lossy()
            .into_owned()
    }

    /// The variables that point to the editor stub. If the profile sets `EDITOR` itself,
    /// `GIT_EDITOR` and `VISUAL` are omitted, since they would override it.
    fn get_editor_env(&self, profile: &Profile) -> impl Iterator<Item = (String, String)> {
        let last_set_index =
            EDITOR_VARIABLES.iter().rposition(|name| profile.env.contains_key(*name));
        let names = &EDITOR_VARIABLES[last_set_index.map_or(0, |index| index + 1)..];
        names
            .iter()
            .map(|&name| (name.to_owned(), self.editor_stub_path.to_string_lossy().into_owned()))
    }

    /// The options to spawn the tool with the mode and model of `state`. `has_restore_args` adds
    /// the profile's `restore.args`. `message` is for a one-shot tool.
    pub fn build_spawn_options(
        &self,
        profile: &Profile,
        state: &ToolState,
        has_restore_args: bool,
        message: Option<&str>,
    ) -> Result<SpawnOptions> {
        check_directory_exists(&self.cwd)?;
        let (temp_directory, message) =
            (self.directories.temp_directory(), message.unwrap_or_default());
        let message_file = temp_directory.join("prompt");
        if profile.uses_message_file {
            std::fs::write(&message_file, message)
                .context("cannot write the message to a temporary file")?;
        }
        // A message such as `--help` would be parsed as an option, unless `--` or a space precedes
        // it.
        let looks_like_option =
            message.starts_with('-') && !profile.command.iter().any(|arg| arg == "--");
        let message_argument = format!("{}{message}", if looks_like_option { " " } else { "" });
        let expand = |template: &str| {
            render_template(template, |name| match name {
                "prompt" if template.starts_with("{prompt}") => Some(&*message_argument),
                "prompt" => Some(message),
                "prompt-file" => message_file.to_str(),
                _ => self.get_placeholder_value(name, None),
            })
        };
        let restore_templates =
            profile.restore.iter().filter(|_| has_restore_args).flat_map(|config| &config.args);
        let restore_args = restore_templates
            .map(|arg| render_template(arg, |name| self.get_placeholder_value(name, Some(state))));
        let extra_args: Vec<_> = remove_selection_args(&self.args, profile, state)
            .into_iter()
            .chain(get_selection_args(profile, state))
            .chain(restore_args)
            .collect();
        // Some editors pass no locale, and line editors then interpret accented letters as Meta
        // keys.
        let locale = ("LANG".into(), std::env::var("LANG").unwrap_or_else(|_| "C.UTF-8".into()));
        let mirrored_home = profile.home.iter().filter(|home| !home.private.is_empty());
        let env = (DEFAULT_ENV
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.to_owned())))
        .chain([locale])
        .chain(self.get_editor_env(profile))
        .chain(profile.tool_only_env.clone())
        .chain(mirrored_home.map(|home| (home.env.clone(), expand("{home}"))))
        .chain(
            profile
                .env
                .iter()
                .filter(|(_, value)| self.shell_shim.is_some() || !value.contains("{shell}"))
                .map(|(name, value)| (name.clone(), expand(value))),
        )
        .chain(
            self.shell_shim
                .iter()
                .flat_map(|shell| shell.get_env_variables(&profile.tool_only_env)),
        );
        let stdin = if profile.driver.is_json() {
            StdinSource::Pipe(message_file.clone())
        } else if profile.driver.is_stdin_redirected() {
            StdinSource::File(message_file.clone())
        } else {
            StdinSource::Terminal
        };
        Ok(SpawnOptions {
            program: Some(self.program.clone()),
            args: build_arguments(&profile.command, &extra_args, expand),
            env: env.collect(),
            cwd: self.cwd.clone(),
            column_count: profile.column_count,
            row_count: profile.row_count,
            is_tui: profile.driver.is_tui(),
            accepts_bare_line_feeds: profile.accepts_bare_line_feeds(),
            stdin,
            stdout_pipe: profile.driver.is_stdout_piped().then(|| temp_directory.join("stdout")),
            temp_directory: temp_directory.to_owned(),
            data_directory: self.directories.data_directory.clone(),
            session_log: self.directories.session_log_path.clone(),
        })
    }
}

pub fn find_program(profile: &Profile, cwd: &Path) -> Result<PathBuf> {
    let search_path = profile.env.get("PATH").cloned().or_else(|| std::env::var("PATH").ok());
    let (program, search_path) = (&profile.command[0], search_path.unwrap_or_default());
    which::which_in(program, Some(&search_path), cwd).map_err(|_| {
        if program.contains('/') {
            let path = cwd.join(program);
            anyhow!("cannot start `{program}`: {} is not an executable file", path.display())
        } else {
            anyhow!(
                "cannot start `{program}`: not on PATH ({search_path}). Install it, or set `command` to its full path."
            )
        }
    })
}
