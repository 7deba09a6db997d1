//! `acp-wrap setup`: the settings with which an editor starts the agent.

use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::output::print_success;
use super::tool_args::{ToolArgs, make_file_arg_absolute};
use crate::acp::CLIENT_NAME_VARIABLE;
use crate::profile::is_path;
use crate::session::{AgentConfig, find_program};
use crate::types::ApprovalPolicy;

pub const HELP: &str = "\
This changes no file: it prints the settings, and says where to paste them. The other options
are copied into the settings.

Examples:
  acp-wrap setup zed --profile mytool.toml
  acp-wrap setup vscode --plain -- sqlite3 shop.db";

#[derive(clap::Args)]
pub struct SetupArgs {
    /// The editor or plugin that you use. `neovim` means avante
    #[arg(ignore_case = true)]
    editor: EditorKind,
    #[command(flatten)]
    tool: ToolArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EditorKind {
    Zed,
    Jetbrains,
    Vscode,
    #[value(aliases = ["neovim", "nvim"])]
    Avante,
    Codecompanion,
    Toad,
}

impl SetupArgs {
    pub fn run(self) -> Result<ExitCode> {
        let config = self.tool.load_config()?;
        let args = self.build_server_args(&config)?;
        // Editors start with a short PATH, on which the tool and what it runs may not be.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            std::env::split_paths(&path).filter(|directory| directory.is_absolute()),
        )?;
        let command = std::env::current_exe()?;
        let command_line = [vec![command.display().to_string()], args.clone()].concat();
        let mut agent =
            json!({ "command": command, "args": args, "env": { "PATH": path.to_string_lossy() } });
        let name = &config.profile.name;
        let (destination, text) = match self.editor {
            EditorKind::Zed => {
                agent["type"] = "custom".into();
                (
                    "Zed's settings.json",
                    format!("{:#}", json!({ "agent_servers": { name: agent } })),
                )
            }
            EditorKind::Jetbrains => (
                "~/.jetbrains/acp.json",
                format!("{:#}", json!({ "agent_servers": { name: agent } })),
            ),
            EditorKind::Vscode => (
                "VS Code's settings.json, for the ACP Client extension",
                format!("{:#}", json!({ "acp.agents": { name: agent } })),
            ),
            EditorKind::Avante => {
                agent["env"]["HOME"] = json!(dirs::home_dir());
                agent["env"][CLIENT_NAME_VARIABLE] = "avante".into();
                let options = json!({
                    "provider": name,
                    "acp_providers": { name: agent },
                    // By default it allows every request without asking.
                    "behaviour": { "auto_approve_tool_permissions": false },
                });
                (
                    "your configuration of avante.nvim, with any keys that the tool needs in `env`",
                    format!("require(\"avante\").setup({})", format_lua(&options, "")),
                )
            }
            EditorKind::Codecompanion => {
                let overrides = json!({
                    "name": name,
                    "formatted_name": name,
                    "commands": { "default": command_line },
                    "env": agent["env"],
                });
                let (name, overrides) =
                    (format_lua(&json!(name), ""), format_lua(&overrides, "    "));
                let text = format!(
                    "require(\"codecompanion\").setup({{\n  \
                     adapters = {{ acp = {{ [{name}] = function()\n    \
                     return require(\"codecompanion.adapters\").extend(\"goose\", {overrides})\n  \
                     end }} }},\n  \
                     interactions = {{ chat = {{ adapter = {name} }} }},\n}})"
                );
                ("your configuration of codecompanion.nvim", text)
            }
            EditorKind::Toad => {
                let line = shlex::try_join(command_line.iter().map(String::as_str))?;
                let text = shlex::try_join(["toad", "acp", &line, "--title", name])?;
                ("a script or an alias, and run it in your project", text)
            }
        };
        eprintln!("Add this to {destination}:\n");
        print_success(&text)
    }

    /// The arguments with which the editor is to start acp-wrap. Paths are made absolute, since the
    /// editor starts it in another directory.
    fn build_server_args(&self, config: &AgentConfig) -> Result<Vec<String>> {
        let tool = &self.tool;
        let profile = tool.profile.first();
        let program = find_program(&config.profile, &std::env::current_dir()?);
        let mut args = Vec::new();
        if let Some(name) = profile {
            args.push("--profile".to_owned());
            args.push(if is_path(name) { make_file_arg_absolute(name) } else { name.clone() });
        }
        if tool.approvals != ApprovalPolicy::Ask
            && let Some(value) = tool.approvals.to_possible_value()
        {
            args.push("--approvals".to_owned());
            args.push(value.get_name().to_owned());
        }
        if tool.plain {
            args.push("--plain".to_owned());
        }
        if tool.no_diffs {
            args.push("--no-diffs".to_owned());
        }
        if !tool.args.is_empty() {
            args.push("--".to_owned());
        }
        if profile.is_none() {
            args.push(program?.display().to_string());
        } else if let Err(error) = program {
            eprintln!("Warning: {error}");
        }
        args.extend(config.args.iter().map(|arg| make_file_arg_absolute(arg)));
        Ok(args)
    }
}

/// Formats `value` as a Lua value, for Neovim's plugins.
fn format_lua(value: &Value, indent: &str) -> String {
    match value {
        // Lua reads Rust's escapes.
        Value::String(text) => format!("{text:?}"),
        Value::Array(list) => format!(
            "{{ {} }}",
            Vec::from_iter(list.iter().map(|item| format_lua(item, indent))).join(", ")
        ),
        Value::Object(table) => {
            let inner_indent = format!("{indent}  ");
            let entries = table.iter().map(|(key, value)| {
                format!("{inner_indent}[{key:?}] = {},\n", format_lua(value, &inner_indent))
            });
            format!("{{\n{}{indent}}}", String::from_iter(entries))
        }
        Value::Bool(value) => value.to_string(),
        _ => "nil".to_owned(),
    }
}
