//! Renders the conversation of `chat`. Colours are omitted when the output is not a terminal.

use std::collections::BTreeMap;
use std::io::{self, Stdout, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};

use super::acp_client::{ChatEvent, PermissionResponder};
use crate::engine::{STARTUP_OUTPUT_TITLE, escape_control_chars};
use crate::types::UserResponse;

const PLAIN: Style = Style::new();
const DIM: Style = Style::new().dimmed();
const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

pub struct ChatRenderer {
    out: AutoStream<Stdout>,
    /// The last text that was written did not end its line.
    is_mid_line: bool,
    /// The last thing shown was the model's reasoning.
    is_thinking: bool,
    /// What has been shown of the latest call's output.
    printed_call_output: String,
    /// The title of the latest tool call.
    last_call_title: String,
    /// The lists that `:help` shows, by name: the config options, and the slash commands.
    help_sections: BTreeMap<&'static str, Vec<String>>,
    /// The response to the latest question if the user only presses Enter.
    pub default_response: UserResponse,
}

/// Returns the text inside a code block, or `None` if `text` is not one.
fn strip_code_fence(text: &str) -> Option<&str> {
    let (fence, rest) = text.split_once('\n').filter(|(fence, _)| fence.starts_with("```"))?;
    rest.trim_end().strip_suffix(fence)?.strip_suffix('\n')
}

impl ChatRenderer {
    pub fn new() -> Self {
        Self {
            out: anstream::stdout(),
            is_mid_line: false,
            is_thinking: false,
            printed_call_output: String::new(),
            last_call_title: String::new(),
            help_sections: BTreeMap::new(),
            default_response: UserResponse::Reject,
        }
    }

    /// Control characters are escaped, so that the agent's text can't affect the terminal.
    fn write_styled(&mut self, style: Style, text: &str) -> io::Result<()> {
        if !text.is_empty() {
            self.is_mid_line = !text.ends_with('\n');
        }
        // A terminal treats a form feed, which some programs print before a page, as a line feed.
        let text = text.replace("\r\n", "\n").replace('\x0c', "\n");
        write!(self.out, "{style}{}{style:#}", escape_control_chars(&text))?;
        self.out.flush()
    }

    fn print_line(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.end_line()?;
        self.write_styled(style, text)?;
        self.end_line()
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        if self.is_mid_line { self.write_styled(PLAIN, "\n") } else { Ok(()) }
    }

    /// Asks for input. The line counts as ended, because the user's Enter will end it.
    pub fn print_prompt(&mut self, text: &str) -> io::Result<()> {
        self.write_styled(BOLD, text)?;
        self.is_mid_line = false;
        Ok(())
    }

    pub fn print_notice(&mut self, text: &str) -> io::Result<()> {
        self.print_line(YELLOW, text.trim_end())
    }

    pub fn print_error(&mut self, text: &str) -> io::Result<()> {
        writeln!(anstream::stderr(), "{RED}Error: {}{RED:#}", escape_control_chars(text))
    }

    pub fn print_lines(&mut self, lines: &[String]) -> io::Result<()> {
        lines.iter().try_for_each(|line| self.print_line(PLAIN, line))
    }

    pub fn print_help(&mut self, chat_commands: &str) -> io::Result<()> {
        self.print_lines(&self.help_sections.values().flatten().cloned().collect::<Vec<_>>())?;
        self.print_line(PLAIN, chat_commands)
    }

    /// Ends the line of a question. Unless `is_echoed`, no terminal has echoed the piped answer, so
    /// `response` is printed.
    pub fn print_response(&mut self, response: &UserResponse, is_echoed: bool) -> io::Result<()> {
        match response {
            UserResponse::Cancel => self.write_styled(PLAIN, "\n"),
            _ if is_echoed => Ok(()),
            UserResponse::Allow | UserResponse::AllowAlways => self.write_styled(PLAIN, "y\n"),
            _ => self.write_styled(PLAIN, "n\n"),
        }
    }

    /// Renders `event`. For a question, returns the callback that answers it.
    pub fn render_event(&mut self, event: ChatEvent) -> io::Result<Option<PermissionResponder>> {
        let is_thinking = matches!(event, ChatEvent::Thought(_));
        if std::mem::replace(&mut self.is_thinking, is_thinking) != is_thinking {
            self.end_line()?;
        }
        match event {
            ChatEvent::HelpSection(name, lines) => {
                self.help_sections.insert(name, lines);
            }
            ChatEvent::UserMessage(text) => self.print_line(BOLD, &format!("> {text}"))?,
            ChatEvent::AgentMessage(text) => self.write_styled(PLAIN, &text)?,
            ChatEvent::Thought(text) => self.write_styled(DIM, &text)?,
            // A script that captures stdout expects only the replies there.
            ChatEvent::Notice(text) if text.starts_with(STARTUP_OUTPUT_TITLE) => writeln!(
                anstream::stderr(),
                "{DIM}{}{DIM:#}",
                escape_control_chars(text.trim_end())
            )?,
            ChatEvent::Notice(text) => self.print_notice(&text)?,
            ChatEvent::ToolCall(title) => {
                self.printed_call_output.clear();
                self.print_line(CYAN, &format!("● {title}"))?;
                self.last_call_title = title;
            }
            ChatEvent::ToolCallOutput(texts) => {
                texts.iter().try_for_each(|text| self.print_call_output(text))?
            }
            ChatEvent::Diff { path, old, new } => {
                self.print_diff(&path.to_string_lossy(), &old, &new)?
            }
            ChatEvent::ToolCallFailed => self.print_line(RED, "✗ not done")?,
            ChatEvent::PermissionRequest { title, text, is_review, answer } => {
                // Other calls may have been shown since the one that this is about.
                if title != self.last_call_title {
                    self.print_line(CYAN, &format!("● {title}"))?;
                }
                self.print_line(DIM, strip_code_fence(&text).unwrap_or(&text))?;
                self.default_response =
                    if is_review { UserResponse::Allow } else { UserResponse::Reject };
                self.print_prompt(if is_review { "Keep? [Y/n] " } else { "Allow? [y/N] " })?;
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// Each update repeats all of the call's output so far, so only the new part is printed.
    fn print_call_output(&mut self, text: &str) -> io::Result<()> {
        let Some(full_output) = strip_code_fence(text) else { return self.print_line(DIM, text) };
        let printed = std::mem::replace(&mut self.printed_call_output, full_output.to_owned());
        let common_prefix_length =
            full_output.bytes().zip(printed.bytes()).take_while(|(new, old)| new == old).count();
        self.write_styled(
            DIM,
            &full_output[full_output.floor_char_boundary(common_prefix_length)..],
        )
    }

    fn print_diff(&mut self, path: &str, old: &str, new: &str) -> io::Result<()> {
        let diff = similar::TextDiff::configure()
            .timeout(std::time::Duration::from_secs(1))
            .diff_lines(old, new);
        for line in diff.unified_diff().header(path, path).to_string().lines() {
            let style = match line.chars().next() {
                Some('+') => GREEN,
                Some('-') => RED,
                Some('@') => CYAN,
                _ => PLAIN,
            };
            self.print_line(style, line)?;
        }
        Ok(())
    }
}
