//! Reads the input of `chat`: messages and answers, from a terminal or a script.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use tokio::sync::mpsc;

use crate::types::UserResponse;

pub struct InputReader {
    lines: mpsc::Receiver<io::Result<String>>,
    /// Lines that were read, and are still to be sent as messages.
    pending_lines: VecDeque<String>,
    /// Stdin is a terminal, and not a script's pipe.
    pub is_interactive: bool,
}

impl InputReader {
    pub fn new() -> Self {
        let (sender, lines) = mpsc::channel(1024);
        std::thread::spawn(move || {
            io::stdin().lines().try_for_each(|line| sender.blocking_send(line))
        });
        Self { lines, pending_lines: VecDeque::new(), is_interactive: io::stdin().is_terminal() }
    }

    async fn read_line(&mut self) -> Result<Option<String>> {
        let line = self.lines.recv().await.transpose().context("cannot read the input")?;
        Ok(line.map(|line| line.trim_start_matches('\u{feff}').to_owned()))
    }

    /// A backslash at the end of a line continues the message.
    pub async fn read_message(&mut self) -> Result<Option<String>> {
        let mut message = String::new();
        loop {
            let line = match self.pending_lines.pop_front() {
                None => self.read_line().await?,
                line => line,
            };
            let Some(line) = line else { return Ok((!message.is_empty()).then_some(message)) };
            match line.strip_suffix('\\') {
                Some(continued_line) => message.extend([continued_line, "\n"]),
                None => return Ok(Some(message + &line)),
            }
        }
    }

    /// Reads the answer to a question. A line that is not an answer, such as `ls`, returns
    /// `default`. In a script, that line is then sent as the next message.
    pub async fn read_response(&mut self, default: UserResponse) -> Result<UserResponse> {
        while self.is_interactive
            && let Ok(type_ahead_line) = self.lines.try_recv()
        {
            self.pending_lines.push_back(type_ahead_line?);
        }
        if !self.is_interactive && !self.pending_lines.is_empty() {
            return Ok(default);
        }
        let Some(line) = self.read_line().await? else { return Ok(default) };
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(UserResponse::Allow),
            // Only a review defaults to yes, and a review has no "always" or "never" option.
            "always" | "never" if default == UserResponse::Allow => {}
            "always" => return Ok(UserResponse::AllowAlways),
            "never" => return Ok(UserResponse::RejectAlways),
            "n" | "no" => return Ok(UserResponse::Reject),
            "" => {}
            _ if self.is_interactive => {}
            _ => self.pending_lines.push_back(line),
        }
        Ok(default)
    }
}
