//! `acp-wrap record`: a chat that is saved.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::Result;

use super::tool_args::ToolArgs;
use crate::recording::Recorder;
use crate::session::{find_program, lock_mutex};

pub const HELP: &str = "\
This works like `acp-wrap chat`. The recording holds your messages and all that the tool printed,
so read it before you share it. `acp-wrap replay` plays it back.

Example:
  acp-wrap record bug.cast --profile mytool.toml";

#[derive(clap::Args)]
pub struct RecordArgs {
    /// Where to save the recording. The file must not exist yet
    pub file: PathBuf,
    #[command(flatten)]
    pub tool: ToolArgs,
}

impl RecordArgs {
    pub fn run(self) -> Result<ExitCode> {
        let mut config = self.tool.load_chat_config()?;
        find_program(&config.profile, &std::env::current_dir()?)?;
        let recorder =
            Recorder::create(&self.file, &self.tool.get_recording_origin(&config.profile))?;
        // Only the first session is recorded, and not one that `:new` or `:load` opens.
        let recorder = Mutex::new(Some(recorder));
        config.create_recorder = Box::new(move |_| Ok(lock_mutex(&recorder).take()));
        super::chat::run(config)
    }
}
