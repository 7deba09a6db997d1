//! The blocking disk work before each spawn of the tool: reads the tool's settings, and prepares
//! the restore of the earlier conversation.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use encoding_rs::Encoding;

use super::command_builder::CommandBuilder;
use crate::permissions::settings_reader;
use crate::profile::{Profile, RestoreConfig};
use crate::session::conversation::Conversation;
use crate::types::{CONVERSATION, Notice, ToolState};

/// How a new process of the tool receives the earlier conversation.
pub enum RestoreMethod {
    /// There is no earlier conversation, or the tool finds it without help.
    NotNeeded,
    /// The tool loads it when it is started with the profile's `restore.args`.
    ResumeArgs,
    /// This text is prepended to the next message.
    HistoryPreamble(String),
    /// The conversation cannot be restored. The warning gives the cause.
    Unavailable(Notice),
}

impl RestoreMethod {
    /// The warning to show, if the conversation cannot be restored.
    pub fn notice(&self) -> Option<Notice> {
        if let Self::Unavailable(notice) = self { Some(notice.clone()) } else { None }
    }
}

/// The input of one spawn that comes from the disk.
pub struct StartupData {
    pub(super) settings: BTreeMap<String, String>,
    /// The encoding of the tool's log and history file. `None` if its name is unknown.
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) restore_method: RestoreMethod,
}

/// Loads [`StartupData`]. It borrows nothing, so it can be moved to a blocking thread.
pub struct StartupLoader {
    profile: Arc<Profile>,
    cwd: PathBuf,
    args: Vec<String>,
    history_path: Option<PathBuf>,
}

impl StartupLoader {
    pub fn new(profile: Arc<Profile>, command_builder: &CommandBuilder) -> Self {
        Self {
            cwd: command_builder.cwd.clone(),
            args: command_builder.args.clone(),
            history_path: command_builder.get_history_path(&profile),
            profile,
        }
    }

    /// Blocks on the disk and on git. `read_conversation` is `None` for a session that has had no
    /// prompt yet, and is called only if the profile's restore method needs the text.
    pub fn load(
        &self,
        state: &ToolState,
        read_conversation: Option<impl FnOnce() -> Result<Conversation>>,
    ) -> StartupData {
        let settings = settings_reader::read_settings(&self.profile, &self.cwd, &self.args).values;
        let encoding =
            settings_reader::find_encoding(settings.get("encoding").map_or("", String::as_str));
        let result = match read_conversation {
            Some(read_conversation) => self.prepare_restore(state, encoding, read_conversation),
            None => Ok(RestoreMethod::NotNeeded),
        };
        let restore_method = result.unwrap_or_else(|cause| {
            RestoreMethod::Unavailable(Notice::warning(format!(
                "`{}` starts afresh, without the earlier conversation: {cause:#}.",
                self.profile.name
            )))
        });
        StartupData { settings, encoding, restore_method }
    }

    fn prepare_restore(
        &self,
        state: &ToolState,
        encoding: Option<&'static Encoding>,
        read_conversation: impl FnOnce() -> Result<Conversation>,
    ) -> Result<RestoreMethod> {
        let profile = &self.profile;
        // An interactive tool has a conversation from its first message on. Any other tool is
        // known to have one only after it has reported the conversation's id.
        let is_interactive = profile.driver.is_interactive();
        let has_resume_messages = profile.driver.send().is_some_and(|send| !send.resume.is_empty());
        let has_own_storage = profile.uses_data_directory || profile.uses_session_id;
        match &profile.restore {
            None if has_resume_messages || (!is_interactive && has_own_storage) => {
                Ok(RestoreMethod::NotNeeded)
            }
            None => Err(anyhow!("giving it back needs a profile with `[restore]`")),
            Some(
                config @ (RestoreConfig { uses_history_preamble: true, .. }
                | RestoreConfig { history: Some(_), .. }),
            ) => self.write_history_or_preamble(config, &read_conversation()?, encoding),
            Some(_) if is_interactive || state.variables.contains(CONVERSATION) => {
                Ok(RestoreMethod::ResumeArgs)
            }
            Some(_) => Ok(RestoreMethod::NotNeeded),
        }
    }

    /// Writes `conversation` to the tool's history file. If `config` has none, or `encoding` cannot
    /// represent the text, the result is a history preamble.
    fn write_history_or_preamble(
        &self,
        config: &RestoreConfig,
        conversation: &Conversation,
        encoding: Option<&'static Encoding>,
    ) -> Result<RestoreMethod> {
        let method = if !config.uses_history_preamble
            && let (Some(format), Some(path)) = (&config.history, &self.history_path)
            && let Some(bytes) = encode_text(&conversation.to_history_file(format), encoding)
        {
            std::fs::write(path, bytes)?;
            RestoreMethod::ResumeArgs
        } else {
            RestoreMethod::HistoryPreamble(conversation.to_history_preamble())
        };
        Ok(if conversation.is_empty() { RestoreMethod::NotNeeded } else { method })
    }
}

/// `None` if `encoding` cannot represent all of `text`. An unknown encoding is assumed to be a
/// superset of ASCII.
fn encode_text(text: &str, encoding: Option<&'static Encoding>) -> Option<Vec<u8>> {
    let Some(encoding) = encoding else { return text.is_ascii().then(|| text.into()) };
    let (bytes, actual_encoding, has_unmappable_chars) = encoding.encode(text);
    (actual_encoding == encoding && !has_unmappable_chars).then(|| bytes.into_owned())
}
