//! Undoes a tool's edit of a text, by content alone. This module reads neither the disk nor a
//! clock.
//!
//! A `FileText` is `None` if the file does not exist. Tools convert line endings and add a final
//! newline when they write a file, so comparisons ignore both.

use std::sync::Arc;

use similar::TextMerge;

use crate::types::{EditContent, Replacement};

pub type FileText = Option<Arc<str>>;

/// A read that races with a write returns a multiple of this size.
const PAGE_BYTES: usize = 4096;

/// One edit of one file, with the versions that were observed before and after it.
#[derive(Clone)]
pub struct EditRecord {
    /// `None` if the tool has reported only the path.
    pub content: Option<EditContent>,
    /// The versions that the edit may have been applied to, the most recent first.
    pub earlier_texts: Vec<FileText>,
    /// The text when the edit was reported. Other programs may have written the file by then, too.
    pub later_text: FileText,
}

/// Which occurrence of a replacement's old text is replaced.
#[derive(Clone, Copy, PartialEq)]
enum ReplaceMode {
    First,
    All,
    /// The first occurrence. If the new text is empty, the following newline is removed too.
    FirstWithNewline,
}

const REPLACE_MODES: [ReplaceMode; 3] =
    [ReplaceMode::First, ReplaceMode::All, ReplaceMode::FirstWithNewline];

fn normalize_text(text: &str) -> String {
    text.trim_prefix('\u{feff}').replace("\r\n", "\n")
}

pub fn is_equivalent(a: &FileText, b: &FileText) -> bool {
    let get_key = |text: &FileText| {
        text.as_deref().map(|text| normalize_text(text).trim_suffix('\n').to_owned())
    };
    a == b || get_key(a) == get_key(b)
}

impl EditRecord {
    /// `text` without this edit. `None` if the edit cannot be separated from other changes in
    /// `text`.
    pub fn undo(&self, text: &FileText) -> Option<FileText> {
        if let Some(predecessor) = self.find_recorded_predecessor(text) {
            return Some(predecessor);
        }
        let merge_three_way = || {
            let predecessor = self.find_predecessor(&self.later_text)?;
            if predecessor == *text {
                return Some(predecessor);
            }
            let merge = TextMerge::from_lines(
                self.later_text.as_deref()?,
                predecessor.as_deref()?,
                text.as_deref()?,
            );
            (!merge.is_conflicted()).then(|| Some(merge.to_string().into()))
        };
        merge_three_way().or_else(|| self.apply_in_reverse(text))
    }

    /// The text from which this edit produces `text`.
    pub fn find_predecessor(&self, text: &FileText) -> Option<FileText> {
        self.find_recorded_predecessor(text).or_else(|| self.apply_in_reverse(text))
    }

    /// The most recent of `earlier_texts` from which this edit produces exactly `text`.
    fn find_recorded_predecessor(&self, text: &FileText) -> Option<FileText> {
        let produces_text = |earlier: &FileText| match &self.content {
            Some(content) => REPLACE_MODES.into_iter().any(|mode| {
                apply_edit(content, earlier, mode)
                    .is_some_and(|result| is_equivalent(&result, text))
            }),
            None => *text == self.later_text,
        };
        // A version that was read after the write began equals `text`, or is a prefix of it. The
        // oldest version always precedes the edit.
        let is_partial_write = |earlier: &FileText| match (earlier, text) {
            (Some(earlier), Some(text)) => {
                earlier.len() % PAGE_BYTES == 0 && text.starts_with(&**earlier)
            }
            _ => false,
        };
        let (oldest, newer_texts) = self.earlier_texts.split_last()?;
        let mut newer_texts =
            newer_texts.iter().filter(|earlier| *earlier != text && !is_partial_write(earlier));
        // A whole-file write applies to any text. If the file changed again before the report, an
        // intermediate version may be from before or after the write.
        if let Some(EditContent::Write(written)) = &self.content
            && !is_equivalent(&Some(written.as_str().into()), &self.later_text)
        {
            let is_ambiguous = newer_texts.any(|earlier| *earlier != self.later_text);
            return (!is_ambiguous && produces_text(oldest)).then(|| oldest.clone());
        }
        newer_texts.chain([oldest]).find(|earlier| produces_text(earlier)).cloned()
    }

    /// The result of this edit on the first of `earlier_texts` that it applies to.
    pub fn predict_result(&self) -> Option<FileText> {
        let content = self.content.as_ref()?;
        self.earlier_texts
            .iter()
            .find_map(|earlier| apply_edit(content, earlier, ReplaceMode::First))
    }

    /// Replaces the new text of each replacement by its old text, if it occurs exactly once.
    fn apply_in_reverse(&self, text: &FileText) -> Option<FileText> {
        let (replacements, text) = match (self.content.as_ref()?, text) {
            (EditContent::Delete(old), None) => return Some(Some(old.as_str().into())),
            (EditContent::Replace(replacements), Some(text)) => (replacements, text),
            _ => return None,
        };
        let uses_crlf = text.contains("\r\n");
        let convert_line_endings = |part: &str| {
            if uses_crlf {
                normalize_text(part).replace('\n', "\r\n")
            } else {
                normalize_text(part)
            }
        };
        let mut result = text.to_string();
        for replacement in replacements.iter().rev() {
            let (old, new) =
                (convert_line_endings(&replacement.old), convert_line_endings(&replacement.new));
            if result == new {
                result = old;
                continue;
            }
            let offset = result.find(&new).filter(|&first| result.rfind(&new) == Some(first))?;
            // If the old text still occurs, this occurrence of the new text may not be the tool's.
            let has_remaining_old_text =
                !old.is_empty() && result.matches(&old).count() > new.matches(&old).count();
            if has_remaining_old_text {
                return None;
            }
            result.replace_range(offset..offset + new.len(), &old);
        }
        // The occurrence is not the tool's either if an earlier version already had it.
        let normalized = normalize_text(&result);
        let has_same_counts = |earlier: &FileText| {
            let earlier = normalize_text(earlier.as_deref().unwrap_or_default());
            let mut new_texts =
                replacements.iter().map(|replacement| normalize_text(&replacement.new));
            new_texts.all(|new| {
                new.is_empty() || earlier.matches(&new).count() <= normalized.matches(&new).count()
            })
        };
        let is_verified =
            self.earlier_texts.is_empty() || self.earlier_texts.iter().any(has_same_counts);
        is_verified.then(|| Some(result.into()))
    }
}

/// Applies `content` to `text`. A replacement that does not match is skipped, since a tool may
/// apply only some. `None` if none matches.
fn apply_edit(content: &EditContent, text: &FileText, mode: ReplaceMode) -> Option<FileText> {
    let replacements = match content {
        EditContent::Write(new) => return Some(Some(new.as_str().into())),
        EditContent::Delete(old) => {
            return is_equivalent(text, &Some(old.as_str().into())).then_some(None);
        }
        EditContent::Replace(replacements) => replacements,
    };
    let mut result = normalize_text(text.as_deref().unwrap_or_default());
    if !result.is_empty() && !result.ends_with('\n') {
        result.push('\n');
    }
    let mut is_applied = replacements.is_empty();
    for replacement in replacements {
        is_applied |= apply_replacement(&mut result, replacement, mode);
    }
    is_applied.then(|| Some(result.into()))
}

/// Returns whether the old text was found.
fn apply_replacement(text: &mut String, replacement: &Replacement, mode: ReplaceMode) -> bool {
    let (mut old, mut new) = (normalize_text(&replacement.old), normalize_text(&replacement.new));
    if old.is_empty() {
        text.push_str(&new);
        return true;
    }
    if mode == ReplaceMode::FirstWithNewline && new.is_empty() {
        old.push('\n');
    }
    if let Some(indent) = find_missing_indent(text, &old) {
        (old, new) = (add_indent(&old, indent), add_indent(&new, indent));
    }
    let lines_before = text.split_inclusive('\n').take(replacement.line_index.unwrap_or(0));
    let start = lines_before.map(str::len).sum::<usize>();
    let offset = text[start..].find(&old).map(|offset| start + offset).or_else(|| text.find(&old));
    match (offset, mode) {
        (None, _) => {}
        (Some(_), ReplaceMode::All) => *text = text.replace(&old, &new),
        (Some(offset), _) => text.replace_range(offset..offset + old.len(), &new),
    }
    offset.is_some()
}

/// Finds the common indent that the model has omitted from the lines of `old`, which tools accept.
fn find_missing_indent<'a>(text: &'a str, old: &str) -> Option<&'a str> {
    if !old.ends_with('\n') || text.starts_with(old) || text.contains(&format!("\n{old}")) {
        return None;
    }
    let first_line = old.lines().find(|line| !line.trim().is_empty())?;
    let mut indents = text.lines().filter_map(|line| line.strip_suffix(first_line));
    indents.find(|indent| indent.trim().is_empty() && text.contains(&add_indent(old, indent)))
}

fn add_indent(text: &str, indent: &str) -> String {
    let lines = text.split_inclusive('\n');
    lines.flat_map(|line| [if line.trim().is_empty() { "" } else { indent }, line]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undo_replacement(
        earlier: &str,
        (old, new): (&str, &str),
        later: &str,
        current: &str,
    ) -> Option<String> {
        let record = EditRecord {
            content: Some(EditContent::Replace(vec![Replacement::new(old, new)])),
            earlier_texts: vec![Some(earlier.into())],
            later_text: Some(later.into()),
        };
        Some(record.undo(&Some(current.into()))??.to_string())
    }

    #[test]
    fn undo_preserves_changes_from_before_and_after_the_edit() {
        let later = "mine\nB\n";
        assert_eq!(
            undo_replacement("b\n", ("b", "B"), later, "mine\nB\nalso\n").unwrap(),
            "mine\nb\nalso\n"
        );
    }

    #[test]
    fn undo_restores_deleted_lines_line_endings_and_indents() {
        assert_eq!(
            undo_replacement("a\nb\nc\nd\n", ("b\n", ""), "a\nc\nd\n", "a\nc\nd\nmine\n").unwrap(),
            "a\nb\nc\nd\nmine\n"
        );
        assert_eq!(
            undo_replacement("a\r\nb", ("b\n", "B\n"), "a\nB\n", "a\nB\n").unwrap(),
            "a\r\nb"
        );
        let later = "  A\n  B\n";
        assert_eq!(
            undo_replacement("  a\n  b\n", ("a\nb\n", "A\nB\n"), later, later).unwrap(),
            "  a\n  b\n"
        );
    }

    #[test]
    fn undo_fails_if_the_edit_cannot_be_located() {
        let formatted = "x = 2\nx=2\n";
        assert_eq!(undo_replacement("x=1\nx=2\n", ("x=1", "x=2"), formatted, formatted), None);
        assert_eq!(undo_replacement("a\n", ("a", "b"), "mine\nb\nb\n", "mine\nb\nb\n"), None);
        assert_eq!(undo_replacement("a\n", ("a", "b"), "b\n", "c\n"), None);
    }
}
