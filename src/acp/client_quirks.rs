//! The behaviour of particular editors, where it extends or violates the protocol. No other module
//! in `acp` identifies an editor by its name.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use crate::types::compile_regex;

/// The environment variable with the name of a client that sends none. `acp-wrap setup` sets it.
pub const CLIENT_NAME_VARIABLE: &str = "ACP_WRAP_CLIENT";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ClientQuirks {
    Zed,
    CodeCompanion,
    Avante,
    #[default]
    Other,
}

/// Which parts of a prompt are the user's, and which the client has added.
pub struct PromptLayout {
    /// One for each block.
    pub roles: Vec<BlockRole>,
    /// The user's message, if the client has wrapped it in a tag. It follows the blocks.
    pub unwrapped_message: Option<String>,
    /// The client has linked the files itself, and the user did not mention them.
    pub has_automatic_links: bool,
}

#[derive(Clone)]
pub enum BlockRole {
    UserContent,
    /// The block only names the file at this path, which may be relative.
    FileLink(String),
    /// The client has added this text for a model, as from a file of rules.
    Context(String),
    /// The block repeats an earlier message.
    Duplicate,
}

impl ClientQuirks {
    pub fn from_client_name(name: Option<String>) -> Self {
        let name = name.or_else(|| std::env::var(CLIENT_NAME_VARIABLE).ok());
        match name.unwrap_or_default().to_lowercase().trim_suffix(".nvim") {
            "zed" => Self::Zed,
            "codecompanion" => Self::CodeCompanion,
            "avante" => Self::Avante,
            _ => Self::Other,
        }
    }

    /// Zed reloads a changed file itself, and formats and saves whatever it is asked to write.
    pub fn reloads_files(self) -> bool {
        self == Self::Zed
    }

    /// Zed shows Keep and Reject buttons for the changes that it has been asked to write.
    pub fn reviews_writes(self) -> bool {
        self == Self::Zed
    }

    /// avante treats an "always" option as a rejection, or else as an approval of everything.
    pub fn supports_always_options(self) -> bool {
        self != Self::Avante
    }

    /// If a tool call is already finished in its first update, avante shows it as running forever.
    pub fn needs_in_progress_status(self) -> bool {
        self == Self::Avante
    }

    /// When to resend the slash commands after a session has opened. Zed drops the updates that
    /// closely follow the response that opens a session.
    pub fn command_resend_delays(self) -> &'static [Duration] {
        const DELAYS: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(1500)];
        if self == Self::Zed { &DELAYS } else { &[] }
    }

    /// Escapes a tool call's `title`, so that the client shows it unchanged.
    pub fn escape_title(self, title: String, is_command: bool) -> String {
        static MARKDOWN_SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(r#"[\\`*_\[\]<>#~|&"']|(?m)^ *[-+]|--+|\.\.\.+|^\d+[.)]"#)
        });
        let escape_match = |captures: &regex::Captures| -> String {
            let escape_char = |c: char| [c.is_ascii_punctuation().then_some('\\'), Some(c)];
            captures[0].chars().flat_map(escape_char).flatten().collect()
        };
        match self {
            // Zed shows a command as plain text, and any other title as Markdown.
            Self::Zed if !is_command => {
                MARKDOWN_SYNTAX.replace_all(&title, escape_match).into_owned()
            }
            // CodeCompanion truncates a title at its first colon, which could hide most of a
            // command. So each colon is replaced with the similar U+A789.
            Self::CodeCompanion => title.replace(':', "꞉"),
            _ => title,
        }
    }

    /// Separates the user's message from what the editor has added. Otherwise a shell would execute
    /// a project's rules, or an earlier message again. `blocks` has the text of each text block,
    /// and `None` for each other block.
    pub fn classify_prompt(self, blocks: &[Option<&str>]) -> PromptLayout {
        let iter_texts = || blocks.iter().flatten();
        let continuation_note = iter_texts()
            .find_map(|text| strip_tag(text, "system_context"))
            .filter(|note| note.starts_with("Continuing from previous"));
        let has_automatic_links = self == Self::Avante || continuation_note.is_some();
        if iter_texts().count() < 2 {
            let roles = vec![BlockRole::UserContent; blocks.len()];
            return PromptLayout { roles, unwrapped_message: None, has_automatic_links };
        }
        // avante resends the last few messages. The new one is the first of them or, when avante
        // recovers a session, the last.
        let mut wrapped_messages =
            iter_texts().filter_map(|text| strip_tag(text, "previous_user_message"));
        let unwrapped_message = match continuation_note {
            Some(note) if note.contains("preserved for context") => wrapped_messages.next_back(),
            Some(_) => wrapped_messages.next(),
            None => None,
        };
        let is_plain = |text: &str| parse_shared_path(text).is_none() && !is_context(text);
        let last_plain_index = blocks.iter().rposition(|text| text.is_some_and(is_plain));
        let classify_block = |(index, text): (usize, &Option<&str>)| {
            let is_last = Some(index) == last_plain_index;
            match *text {
                Some(text) if let Some(path) = parse_shared_path(text) => {
                    BlockRole::FileLink(path.to_owned())
                }
                Some(text) if is_context(text) => BlockRole::Context(remove_rules_file_name(text)),
                Some(_) if unwrapped_message.is_some() || (!is_last && self == Self::Avante) => {
                    BlockRole::Duplicate
                }
                // CodeCompanion sends the user's own block last.
                Some(text) if !is_last && self == Self::CodeCompanion => {
                    BlockRole::Context(text.to_owned())
                }
                _ => BlockRole::UserContent,
            }
        };
        PromptLayout {
            roles: blocks.iter().enumerate().map(classify_block).collect(),
            unwrapped_message: unwrapped_message.map(str::to_owned),
            has_automatic_links,
        }
    }
}

/// The text between `<tag>` and `</tag>`, if those enclose all of `text`.
fn strip_tag<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    text.strip_prefix(&format!("<{tag}>"))?.strip_suffix(&format!("</{tag}>"))
}

/// CodeCompanion links a file with a sentence.
fn parse_shared_path(text: &str) -> Option<&str> {
    text.strip_prefix("Sharing the following file as context: ").filter(|path| !path.contains('\n'))
}

/// Matches CodeCompanion's rules and attachments, and avante's selection.
fn is_context(text: &str) -> bool {
    static CONTEXT_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"\A(Sharing `.+`:\n\n---\n|<attachment |<selected_code>\n)")
    });
    CONTEXT_PREFIX.is_match(text)
}

/// A tool may offer to attach each file that a message names, but the text of CodeCompanion's rules
/// file is already in the message.
fn remove_rules_file_name(context: &str) -> String {
    let parts = context.strip_prefix("Sharing `").and_then(|rest| rest.split_once("`:\n"));
    parts.map_or(context.to_owned(), |(_, rules)| format!("Follow these rules:\n{rules}"))
}
