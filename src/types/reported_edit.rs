//! An edit as the tool reports it. A revert undoes this, and nothing else.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub struct ReportedEdit {
    pub content: EditContent,
    /// The path that the file has after the edit, if it was moved too.
    pub moved_to: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EditContent {
    /// The replacements, in the order in which they were applied.
    Replace(Vec<Replacement>),
    /// The file's whole new text.
    Write(String),
    /// The whole text of the file that was deleted.
    Delete(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replacement {
    /// If this is empty, `new` was appended to the file.
    pub old: String,
    pub new: String,
    /// The index of the line at which it starts, if the tool has reported it.
    pub line_index: Option<usize>,
}

impl Replacement {
    pub fn new(old: &str, new: &str) -> Self {
        Self { old: old.into(), new: new.into(), line_index: None }
    }

    /// One replacement for each hunk of a unified diff. Models write hunks with wrong or missing
    /// line counts, which a strict parser would refuse.
    pub fn parse_diff(diff: &str) -> Vec<Self> {
        let mut hunks: Vec<Self> = Vec::new();
        let mut previous_sign = ' ';
        // Text that follows the last hunk, after an empty line, is the tool's own comment.
        let lines = Vec::from_iter(diff.split_inclusive('\n'));
        let end = lines.iter().rposition(|line| line.starts_with([' ', '+', '-', '\\']));
        for line in &lines[..end.map_or(0, |last| last + 1)] {
            if let Some(header) = line.strip_prefix("@@") {
                let start =
                    header.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next());
                let line_index =
                    start.and_then(|start| start.parse::<usize>().ok()?.checked_sub(1));
                hunks.push(Self { line_index, ..Self::default() });
                continue;
            }
            let Some(Self { old, new, .. }) = hunks.last_mut() else { continue };
            let sign = line.chars().next().unwrap_or(' ');
            for (side, other_sign) in [(old, '+'), (new, '-')] {
                match sign {
                    // `\ No newline at end of file` refers to the line before it.
                    '\\' if previous_sign != other_sign => {
                        side.truncate(side.trim_suffix('\n').len())
                    }
                    _ if sign == '\\' || sign == other_sign => {}
                    _ => side.push_str(line.strip_prefix([' ', '+', '-']).unwrap_or(line)),
                }
            }
            previous_sign = sign;
        }
        hunks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hunk_of_a_diff_is_a_replacement() {
        let diff = "--- a\n+++ b\n@@ -1,2 +1,2 @@\n-a\n+b\n c\n@@ ... @@\n-d\n\\ No newline\n+e\n\n\nMoved to: x";
        let first = Replacement { line_index: Some(0), ..Replacement::new("a\nc\n", "b\nc\n") };
        assert_eq!(Replacement::parse_diff(diff), [first, Replacement::new("d", "e\n")]);
    }
}
