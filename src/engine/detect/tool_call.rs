//! The description of a tool call that a question or a rule of the profile yields.

use std::path::PathBuf;

use regex::Captures;

use crate::emulator::unindent;
use crate::profile::render_template;
use crate::types::ToolKind;

#[derive(Clone, PartialEq)]
pub struct ToolCall {
    pub title: String,
    pub kind: ToolKind,
    pub path: Option<PathBuf>,
}

impl ToolCall {
    /// Expands the templates with the `captures` of the matched `line`, `{line}` and `{subject}`.
    /// A blank title is replaced with `line`.
    pub fn from_templates(
        title_template: &str,
        kind: ToolKind,
        path_template: Option<&str>,
        captures: &Captures,
        line: &str,
        subject: &str,
    ) -> Self {
        let get_value = |name: &str| match (captures.name(name), name) {
            (Some(capture), _) => Some(capture.as_str()),
            (None, "line") => Some(line),
            (None, "subject") => Some(subject),
            (None, _) => Some(""),
        };
        let title = render_template(title_template, get_value);
        let title = unindent(if title.trim().is_empty() { line } else { &title }.split('\n'));
        let path = path_template
            .map(|path| render_template(path, get_value))
            .filter(|path| !path.is_empty());
        Self { title: title.trim().to_owned(), kind, path: path.map(Into::into) }
    }
}
