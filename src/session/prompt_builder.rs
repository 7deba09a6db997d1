//! Builds one message, and a list of files to attach, from the content blocks of a prompt.
//!
//! An editor sends "Fix @a.py now" as three blocks: text, a link and more text. A tool accepts only
//! one text. So each file is attached with the profile's command, quoted in the message, or named
//! by its path, depending on the profile.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::engine::wrap_in_code_fence;
use crate::profile::{AttachmentMode, Profile};
use crate::types::{Attachment, Image, Notice, Prompt};
use crate::workspace::Workspace;

const MAX_QUOTED_FILE_BYTES: u64 = 4 * 1024 * 1024;
const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
/// The message for a prompt that has only an attachment. Without any text, a tool would not call
/// its model.
const ATTACHMENT_ONLY_MESSAGE: &str = "See the attachment.";

pub enum PromptBlock {
    Text(String),
    /// A URI that names no file.
    Link(String),
    File(LinkedFile),
    Data(EmbeddedData),
    /// Text that the client has added for a model, such as a project's rules. A tool that may run
    /// its input, such as a shell, does not get it.
    Context(String),
}

pub struct LinkedFile {
    pub path: PathBuf,
    /// The first and last line of a selection.
    pub line_range: Option<(usize, usize)>,
    /// The text that came with the prompt. For a large file, Zed sends only an outline.
    pub embedded_text: Option<String>,
    /// The file's text in the editor, with any unsaved changes, if the editor provides it.
    pub buffer_text: Option<String>,
    /// The client added the link, and the user did not mention the file.
    pub is_automatic: bool,
}

impl LinkedFile {
    pub fn new(
        path: PathBuf,
        line_range: Option<(usize, usize)>,
        embedded_text: Option<String>,
    ) -> Self {
        Self { path, line_range, embedded_text, buffer_text: None, is_automatic: false }
    }
}

/// Content that is embedded in the prompt and is not a file on the disk, such as a pasted image.
pub struct EmbeddedData {
    pub kind: EmbeddedDataKind,
    /// The URI, or a description.
    pub name: String,
    pub mime_type: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum EmbeddedDataKind {
    Text,
    Binary,
    Image,
    Audio,
}

impl EmbeddedData {
    pub fn from_text(name: String, text: &str) -> Self {
        Self {
            kind: EmbeddedDataKind::Text,
            name,
            mime_type: "text/plain".into(),
            bytes: text.into(),
        }
    }
}

pub struct PromptBuilder<'a> {
    profile: &'a Profile,
    workspace: &'a Workspace,
    additional_workspaces: &'a [Workspace],
    temp_directory: &'a Path,
    /// The message is a slash command, which may pass its text to a shell.
    is_command: bool,
    /// An attachment, such as an image, is input for the model in this turn. A source file is not:
    /// it is only added to the chat.
    has_model_attachment: bool,
    prompt: Prompt,
    /// Content that follows the user's text.
    inline_texts: Vec<String>,
    notices: Vec<Notice>,
}

/// Returns the prompt, and notices about its attachments. The first of `workspaces` is that of the
/// session's `cwd`.
pub fn build_prompt(
    profile: &Profile,
    workspaces: &[Workspace],
    temp_directory: &Path,
    mut blocks: Vec<PromptBlock>,
) -> Result<(Prompt, Vec<Notice>)> {
    let (workspace, additional_workspaces) =
        workspaces.split_first().context("there is no workspace")?;
    if profile.attach.is_none() && !profile.content.quote_files {
        move_leading_links(profile, &mut blocks);
    }
    let first_text = blocks
        .iter()
        .find_map(|block| if let PromptBlock::Text(text) = block { Some(text) } else { None });
    let is_command = first_text.is_some_and(|text| profile.find_command(text).is_some());
    let mut builder = PromptBuilder {
        profile,
        workspace,
        additional_workspaces,
        temp_directory,
        is_command,
        has_model_attachment: false,
        prompt: Prompt::default(),
        inline_texts: Vec::new(),
        notices: Vec::new(),
    };
    for (index, block) in blocks.iter().enumerate() {
        // In "Fix @a.py now", the mention is a block between two texts. The file's name is inserted
        // there to keep the sentence complete.
        let is_in_sentence = builder.prompt.text.ends_with(' ')
            || matches!(blocks.get(index + 1), Some(PromptBlock::Text(text)) if text.starts_with(' '));
        match block {
            PromptBlock::Text(text)
                if index > 0 && matches!(blocks[index - 1], PromptBlock::Text(_)) =>
            {
                builder.append_text("\n", text)
            }
            PromptBlock::Text(text) if text.starts_with([',', '.', ':', ';', '?', '!', ')']) => {
                builder.append_text("", text)
            }
            PromptBlock::Text(text) => builder.append_text(" ", text),
            PromptBlock::Link(uri) => builder.append_name(uri),
            PromptBlock::File(file) => builder.add_file(file, is_in_sentence)?,
            PromptBlock::Data(data) => builder.add_data(data, is_in_sentence)?,
            PromptBlock::Context(text)
                if builder.get_attachment_mode(EmbeddedDataKind::Text)
                    == AttachmentMode::Inline =>
            {
                builder.inline_texts.push(text.clone())
            }
            PromptBlock::Context(_) => {}
        }
    }
    for text in std::mem::take(&mut builder.inline_texts) {
        if !builder.prompt.text.is_empty() {
            builder.prompt.text.push_str("\n\n");
        }
        builder.prompt.text.push_str(text.trim_end());
    }
    if builder.has_model_attachment && builder.prompt.text.trim().is_empty() {
        builder.prompt.text = ATTACHMENT_ONLY_MESSAGE.into();
    }
    if !is_command && profile.find_command(&builder.prompt.text).is_some() {
        // The message starts with a resource's name, such as `/run x`, which would be parsed as a
        // slash command that the user never typed.
        builder.prompt.text.insert(0, ' ');
    }
    Ok((builder.prompt, builder.notices))
}

/// For a tool that receives a linked file as a path in the text. A shell would execute a path at
/// the start of a line, so links that precede the text are moved after it.
fn move_leading_links(profile: &Profile, blocks: &mut Vec<PromptBlock>) {
    let may_run_text = profile.content.text != AttachmentMode::Inline;
    blocks.retain(
        |block| !matches!(block, PromptBlock::File(file) if file.is_automatic && may_run_text),
    );
    let first_text = blocks.iter().position(|block| matches!(block, PromptBlock::Text(_)));
    // Text that starts with a space continues a sentence, as in `@script --help`. There the user
    // has put the file first on purpose.
    let is_separate = |index: &usize| matches!(&blocks[*index], PromptBlock::Text(text) if !text.starts_with(' '));
    let leading_block_count = first_text.filter(is_separate).unwrap_or(0);
    blocks.rotate_left(leading_block_count);
}

impl PromptBuilder<'_> {
    /// Appends `addition` to the message, after `separator` unless there is whitespace between them
    /// already.
    fn append_text(&mut self, separator: &str, addition: &str) {
        let text = &mut self.prompt.text;
        let has_whitespace =
            text.ends_with(char::is_whitespace) || addition.starts_with(char::is_whitespace);
        if !has_whitespace && !text.is_empty() && !addition.is_empty() {
            text.push_str(separator);
        }
        text.push_str(addition);
    }

    /// Appends `name` to the message. If the text may reach a shell, `name` is quoted, so that one
    /// such as `a; rm b` cannot act as a command.
    fn append_name(&mut self, name: &str) {
        let quoted = shlex::try_quote(name)
            .ok()
            .filter(|_| self.is_command || self.profile.attach.is_none());
        self.append_text(" ", &quoted.unwrap_or(name.into()));
    }

    fn attach_file(&mut self, path: &Path, name: Option<&str>) {
        let text = path.to_string_lossy();
        if self.profile.attach.is_none() {
            return self.append_name(&text);
        }
        let workspace_path =
            self.workspace.resolve_path(path).filter(|path| !self.workspace.is_ignored(path));
        // Tools attach a directory by converting its path to a glob, which works only for a path
        // that is relative to the workspace's root.
        let directory = workspace_path.as_ref().filter(|workspace_path| workspace_path.is_dir());
        let relative_path =
            directory.and_then(|directory| directory.strip_prefix(&self.workspace.root).ok());
        let attachment_path =
            match relative_path.filter(|relative_path| !relative_path.as_os_str().is_empty()) {
                Some(relative_path) => {
                    Path::new(".").join(relative_path).to_string_lossy().into_owned()
                }
                None => text.into_owned(),
            };
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        self.has_model_attachment |= IMAGE_EXTENSIONS.iter().any(|image| extension == *image);
        self.prompt.files.push(Attachment {
            is_outside_workspace: workspace_path.is_none(),
            path: attachment_path,
        });
        if let Some(name) = name {
            self.append_name(name);
        }
    }

    fn add_file(&mut self, file: &LinkedFile, is_in_sentence: bool) -> Result<()> {
        let path = &file.path;
        let name = path.strip_prefix(&self.workspace.root).unwrap_or(path).to_string_lossy();
        let mut workspaces = self.additional_workspaces.iter().chain([self.workspace]);
        let is_in_workspace =
            path.exists() && workspaces.any(|workspace| workspace.resolve_path(path).is_some());
        if self.is_command {
            // Some clients leave the `@` of a mention in the text, as in `/drop @b.txt`.
            self.prompt.text = self.prompt.text.replace(&format!(" @{name}"), &format!(" {name}"));
        }
        if let Some(text) = file.embedded_text.as_ref().filter(|_| !is_in_workspace) {
            return self
                .add_data(&EmbeddedData::from_text(name.into_owned(), text), is_in_sentence);
        }
        if !path.exists() {
            let text =
                format!("{} is not attached, because there is no such file.", path.display());
            self.notices.push(Notice::warning(text));
            // The name is still appended, since a command could behave differently without its
            // argument.
            if is_in_sentence || self.profile.content.text != AttachmentMode::Inline {
                self.append_name(&path.to_string_lossy());
            }
            return Ok(());
        }
        let read_bytes = || path.is_file().then(|| std::fs::read(path).ok())?;
        let read_saved_text = || String::from_utf8(read_bytes()?).ok();
        if !self.profile.content.quote_files || self.is_command {
            self.attach_file(path, is_in_sentence.then_some(&name));
        } else if file.line_range.is_none() {
            let is_small = || {
                path.metadata().is_ok_and(|metadata| {
                    metadata.is_file() && metadata.len() <= MAX_QUOTED_FILE_BYTES
                })
            };
            let Some(text) =
                file.buffer_text.clone().or_else(|| is_small().then(read_saved_text)?)
            else {
                bail!(
                    "cannot quote {name}: this tool takes only files of text, up to {} MiB",
                    MAX_QUOTED_FILE_BYTES >> 20
                );
            };
            return self
                .add_data(&EmbeddedData::from_text(name.into_owned(), &text), is_in_sentence);
        }
        if let Some((first_line, last_line)) = file.line_range {
            let read_selection = || {
                let bytes = read_bytes()?;
                let file_text = String::from_utf8_lossy(&bytes);
                Some(
                    file_text
                        .split_inclusive('\n')
                        .take(last_line)
                        .skip(first_line.saturating_sub(1))
                        .collect(),
                )
            };
            let text = file.embedded_text.clone().or_else(read_selection);
            let text: String =
                text.with_context(|| format!("cannot quote {name}: it can't be read"))?;
            return self.add_data(
                &EmbeddedData::from_text(
                    format!("{name}, lines {first_line} to {last_line}"),
                    &text,
                ),
                false,
            );
        }
        if let Some(buffer) = file.buffer_text.as_ref().or(file.embedded_text.as_ref())
            && let Some(saved_text) = read_saved_text()
        {
            self.report_unsaved_changes(
                &name,
                &normalize_buffer_text(buffer),
                &normalize_buffer_text(&saved_text),
            );
        }
        Ok(())
    }

    /// Adds a notice if the editor's `buffer` differs from `saved_text`, and a diff for the model
    /// if the tool accepts inline text.
    fn report_unsaved_changes(&mut self, name: &str, buffer: &str, saved_text: &str) {
        if is_same_text(buffer, saved_text) {
            return;
        }
        let text = format!("{name} has unsaved changes. The tool reads and edits the saved file.");
        self.notices.push(Notice::info(text));
        if self.get_attachment_mode(EmbeddedDataKind::Text) == AttachmentMode::Inline {
            let diff = similar::TextDiff::from_lines(saved_text, buffer).unified_diff().to_string();
            self.inline_texts.push(format!(
                "My editor has these unsaved changes to {name}:\n{}",
                wrap_in_code_fence(&diff)
            ));
        }
    }

    /// How the tool accepts content of this `kind`. Nothing is inlined in a slash command, which
    /// may pass its text to a shell.
    fn get_attachment_mode(&self, kind: EmbeddedDataKind) -> AttachmentMode {
        let content = &self.profile.content;
        let mode = match kind {
            EmbeddedDataKind::Text => content.text,
            EmbeddedDataKind::Binary => AttachmentMode::File,
            EmbeddedDataKind::Image => content.image,
            EmbeddedDataKind::Audio => content.audio,
        };
        if self.is_command && mode == AttachmentMode::Inline { AttachmentMode::File } else { mode }
    }

    fn add_data(
        &mut self,
        EmbeddedData { kind, name, mime_type, bytes }: &EmbeddedData,
        is_in_sentence: bool,
    ) -> Result<()> {
        if *kind == EmbeddedDataKind::Image && self.profile.sends_images() {
            self.has_model_attachment = true;
            let data = BASE64_STANDARD.encode(bytes);
            self.prompt.images.push(Image { mime_type: mime_type.clone(), data });
            return Ok(());
        }
        match self.get_attachment_mode(*kind) {
            AttachmentMode::Refuse => bail!(
                "this tool can't take {name} ({mime_type}). Remove it, and send the message again."
            ),
            AttachmentMode::Inline => {
                self.inline_texts.push(match kind {
                    EmbeddedDataKind::Text => {
                        format!("{name}:\n{}", wrap_in_code_fence(&String::from_utf8_lossy(bytes)))
                    }
                    _ => format!("data:{mime_type};base64,{}", BASE64_STANDARD.encode(bytes)),
                });
                if is_in_sentence {
                    self.append_name(name);
                }
            }
            AttachmentMode::File => {
                // Tools infer a file's type from its extension, so that is derived from the MIME
                // type. No other data from the client goes into the path.
                let subtype = mime_type
                    .rsplit('/')
                    .next()
                    .filter(|_| *kind != EmbeddedDataKind::Text)
                    .unwrap_or("txt");
                let extension: String =
                    subtype.chars().take_while(char::is_ascii_alphanumeric).take(8).collect();
                let mut file = tempfile::Builder::new()
                    .prefix("attached-")
                    .suffix(&format!(".{extension}"))
                    .tempfile_in(self.temp_directory)?;
                file.write_all(bytes)?;
                self.has_model_attachment = true;
                self.attach_file(&file.keep()?.1, is_in_sentence.then_some(name));
            }
        }
        Ok(())
    }
}

/// Normalizes `text` as an editor's buffer does: no byte order mark, and LF for CRLF.
pub fn normalize_buffer_text(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Whether an editor's `buffer` equals the text of `file`. Some editors omit the final newline.
pub fn is_same_text(buffer: &str, file: &str) -> bool {
    let (buffer, file) = (normalize_buffer_text(buffer), normalize_buffer_text(file));
    buffer == file || buffer == file.trim_suffix('\n')
}
