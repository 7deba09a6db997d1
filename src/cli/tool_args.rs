//! The arguments that say which tool to run and how. Most commands share them.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use uuid::Uuid;

use crate::profile::Profile;
use crate::recording::RecordingOrigin;
use crate::session::AgentConfig;
use crate::storage::SessionStore;
use crate::types::ApprovalPolicy;

#[derive(Clone, clap::Args)]
pub struct ToolArgs {
    /// The tool's profile: a name from `acp-wrap list`, or the path of a .toml file
    #[arg(long, value_name = "NAME|PATH")]
    pub profile: Vec<String>,
    /// Have editors show the tool's output in a code block, and not as Markdown
    #[arg(long)]
    pub plain: bool,
    /// Don't show diffs, and don't scan the directory for files that the tool changed
    #[arg(long)]
    pub no_diffs: bool,
    /// Which of the tool's questions you are asked. You can change this during a session
    #[arg(long, value_name = "HOW", ignore_case = true, default_value = "ask")]
    pub approvals: ApprovalPolicy,
    /// With --profile, extra arguments for the tool. Without it, the program and its arguments
    #[arg(last = true)]
    pub args: Vec<String>,
}

/// Makes `arg` absolute if it names a file in the current directory, such as `ops.py`. The tool
/// will run in the session's directory, where the relative path would not resolve.
pub fn make_file_arg_absolute(arg: &str) -> String {
    if Path::new(arg).is_file()
        && let Ok(path) = std::path::absolute(arg)
        && let Ok(path) = path.into_os_string().into_string()
    {
        return path;
    }
    arg.to_owned()
}

/// Makes `./shipit` absolute. A name without a slash is left to be looked up on `PATH`.
pub fn make_program_absolute(name: &str) -> String {
    if name.contains('/') { make_file_arg_absolute(name) } else { name.to_owned() }
}

impl ToolArgs {
    /// Splits `--profile a --profile b` into one set of arguments for each profile.
    pub fn split_by_profile(&self) -> Result<Vec<Self>> {
        if self.profile.len() < 2 {
            return Ok(vec![self.clone()]);
        }
        ensure!(
            self.args.is_empty(),
            "the arguments after `--` can't be for several tools. Put them in a profile's `command`."
        );
        let with_single_profile =
            |name: &String| Self { profile: vec![name.clone()], ..self.clone() };
        Ok(self.profile.iter().map(with_single_profile).collect())
    }

    pub fn load_config(&self) -> Result<AgentConfig> {
        self.build_config(self.plain.then_some(true))
    }

    /// Nothing in a terminal renders Markdown, so plain text needs no code block there.
    pub fn load_chat_config(&self) -> Result<AgentConfig> {
        self.build_config(Some(false))
    }

    fn build_config(&self, plain: Option<bool>) -> Result<AgentConfig> {
        let (profile, args) = match (&self.profile[..], &self.args[..]) {
            ([name], args) => (Profile::load(name, plain)?, args),
            ([], [name, args @ ..]) => {
                (Profile::from_program(&make_program_absolute(name), plain)?, args)
            }
            ([_, _, ..], _) => {
                bail!("only `--listen` serves several profiles at once. Give `--profile` once.")
            }
            ([], []) => bail!(
                "name a tool: `--profile NAME`, or `-- COMMAND`. `acp-wrap list` shows the profiles."
            ),
        };
        ensure!(
            !self.no_diffs || self.approvals != ApprovalPolicy::Review,
            "`--approvals review` needs the diffs that `--no-diffs` turns off. Leave one of them out."
        );
        // Saved sessions belong to a profile's name. Without a profile, `sh a.sh` and `sh b.sh`
        // must not share theirs, so the name gets a hash of the command line. The arguments
        // themselves may be secret, and are not saved.
        let command_hash = Uuid::new_v5(&Uuid::nil(), self.args.join("\0").as_bytes());
        let store_name = if profile.infers_prompt {
            format!("{} {command_hash}", profile.name)
        } else {
            profile.name.clone()
        };
        Ok(AgentConfig {
            store: SessionStore::new(&store_name),
            profile: profile.into(),
            args: args.to_vec(),
            tracks_changes: !self.no_diffs,
            approval_policy: self.approvals,
            offers_login: true,
            create_recorder: Box::new(|_| Ok(None)),
        })
    }

    /// Returns the identification of this tool for a recording's header.
    pub fn get_recording_origin(&self, profile: &Profile) -> RecordingOrigin {
        RecordingOrigin::new(self.profile.first().unwrap_or(&profile.name), profile, self.plain)
    }
}
