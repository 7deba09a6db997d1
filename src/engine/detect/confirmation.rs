//! A question that the profile describes, or a yes/no question.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::line_features::LineFeatures;
use super::tool_call::ToolCall;
use crate::emulator::unindent;
use crate::profile::Profile;
use crate::types::{EditPreview, PermissionDetails, ToolKind, compile_regex};

#[derive(Clone, PartialEq)]
pub struct Confirmation {
    pub call: ToolCall,
    /// The question as the tool prints it.
    pub text: String,
    /// The keys, or the label of the menu item, for each answer.
    pub allow: String,
    pub reject: String,
    /// The question includes its subject, such as the command to run, so an allow-always or
    /// reject-always decision applies regardless of the preceding output.
    pub has_subject: bool,
    /// The question is only a suggestion, so rejecting it does not produce a failed tool call.
    pub is_optional: bool,
    /// The profile's name for a category of harmless questions, which the user may allow together.
    approval_category: Option<String>,
    /// The index in `Profile::questions` of the rule that matched.
    pub rule_index: Option<usize>,
}

impl Confirmation {
    /// `matched_text` is the line or the dialog that the question rule at `rule_index` matches.
    pub fn from_profile(
        profile: &Profile,
        rule_index: usize,
        matched_text: &str,
        subject: &str,
    ) -> Option<Self> {
        let rule = &profile.questions[rule_index];
        let title = rule.title.as_deref().unwrap_or("{line}");
        let extract_fields = |captures: &Captures| {
            let path = rule.path.as_deref();
            let call =
                ToolCall::from_templates(title, rule.kind, path, captures, matched_text, subject);
            let text = captures.name("text").map_or(matched_text, |text| text.as_str());
            (call, unindent(text.split('\n')).trim().to_owned())
        };
        let (call, text) = rule.pattern.captures(matched_text, extract_fields)?;
        Some(Self {
            has_subject: rule.uses_subject() && !subject.is_empty() || text.contains('\n'),
            // With `above`, the cursor line is a bare prompt and the line above only lists the
            // keys, so the title is the best text to show.
            text: if rule.above.is_some() { call.title.clone() } else { text },
            call,
            allow: rule.allow.clone(),
            reject: rule.reject.clone(),
            is_optional: rule.optional,
            approval_category: rule.always.clone(),
            rule_index: Some(rule_index),
        })
    }

    pub fn to_permission_details(&self, preview: Option<EditPreview>) -> Box<PermissionDetails> {
        let ToolCall { title, kind, path } = self.call.clone();
        let proposed_edit = preview.map(|preview| (title, preview));
        Box::new(PermissionDetails {
            kind,
            path,
            approval_category: self.approval_category.clone(),
            proposed_edit,
            ..PermissionDetails::default()
        })
    }

    pub fn new(title: &str, text: &str, allow: &str, reject: &str) -> Self {
        Self {
            call: ToolCall { title: title.trim().to_owned(), kind: ToolKind::Other, path: None },
            text: text.trim().to_owned(),
            allow: allow.to_owned(),
            reject: reject.to_owned(),
            has_subject: false,
            is_optional: false,
            approval_category: None,
            rule_index: None,
        }
    }

    /// Parses a `line` that ends in a hint such as `[Y/n]`.
    pub fn from_yes_no_hint(line: &LineFeatures) -> Option<Self> {
        let captures = line.capture_yes_no_hint()?;
        let [allow, reject] = ["allow", "reject"].map(|group| captures[group].to_lowercase());
        Some(Self::new(line.text(), line.text(), &allow, &reject))
    }

    /// Parses a `line` without a hint that only yes or no can answer, such as `rm: remove 'a'?`.
    pub fn from_closed_question(line: &str) -> Option<Self> {
        static OPEN_QUESTION: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(
                r"(?i-u) (what|which|who|whom|where|when|how|why|or|as|to)\?| (what|which|how|or) ",
            )
        });
        static CLOSED_QUESTION: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(concat!(
                r"^(?:[a-z]+: [a-z]+ |(?:.*[.!:] +)?(?i-u:are you|is (?:this|that|it)|do you (?:really )?(?:want|wish)|would you like|",
                r"shall|should|really|ok to|continue|proceed|overwrite|override|replace|remove|delete)(?-u:\b))",
                r"[^?]*\?(?: \((?:y|yes|n|no)\))? *$"
            ))
        });
        let is_closed =
            line.contains('?') && CLOSED_QUESTION.is_match(line) && !OPEN_QUESTION.is_match(line);
        is_closed.then(|| Self::new(line, line, "y", "n"))
    }

    /// Parses a question that requires the whole word, as in `Type "yes" to continue:`. That
    /// instruction can be in `line`, or in the last non-blank row of `rows_above`.
    pub fn from_type_yes_instruction<'a>(
        rows_above: impl Iterator<Item = &'a str>,
        line: &'a str,
    ) -> Option<Self> {
        /// How many non-blank rows above `line` can belong to the question.
        const MAX_QUESTION_ROWS: usize = 4;
        static TYPE_YES_INSTRUCTION: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(
                r#"(?i-u:\b(?:only|type|enter|answer|write)\b) +['"`‘“]?(?<word>yes|Yes|YES)(?-u:\b)"#,
            )
        });
        if !line.trim_end().ends_with([':', '>', '?']) {
            return None;
        }
        let rows_above: Vec<_> = rows_above.map(str::trim).filter(|row| !row.is_empty()).collect();
        let rows =
            [&rows_above[rows_above.len().saturating_sub(MAX_QUESTION_ROWS)..], &[line.trim()]]
                .concat();
        // An instruction in an earlier row belongs to another question.
        let (instruction_index, captures) = rows
            .iter()
            .enumerate()
            .rev()
            .take(2)
            .find_map(|(index, row)| Some((index, TYPE_YES_INSTRUCTION.captures(row)?)))?;
        let question_index = rows[..=instruction_index]
            .iter()
            .rposition(|row| row.ends_with('?'))
            .unwrap_or(instruction_index);
        Some(Self::new(
            rows[question_index],
            &rows[question_index..].join("\n"),
            &captures["word"],
            "no",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_yes_no_hint_parses_common_hints() {
        for (hint, allow, reject) in [
            ("[Y/n]", "y", "n"),
            ("(yes/no/[fingerprint])?", "yes", "no"),
            ("(y or [n])", "y", "n"),
            ("([y]/n)?", "y", "n"),
            ("[y/n] (n):", "y", "n"),
            ("(Y)es/(N)o [Yes]:", "y", "n"),
            ("[y,n,q,a,d,?]?", "y", "n"),
            ("y/n", "y", "n"),
            ("(Y/n) >", "y", "n"),
            ("› (y/N) ›", "y", "n"),
            ("(y/N) ‣ false", "y", "n"),
        ] {
            let confirmation =
                Confirmation::from_yes_no_hint(&LineFeatures::new(format!("Go on? {hint} ")))
                    .expect(hint);
            assert_eq!([confirmation.allow, confirmation.reject], [allow, reject]);
        }
        for line in ["Name:", "Answer y/n later", "copy/n", "Which? (x/y)"] {
            assert!(Confirmation::from_yes_no_hint(&LineFeatures::new(line)).is_none(), "{line}");
        }
    }

    #[test]
    fn from_closed_question_accepts_only_yes_no_questions() {
        for line in [
            "rm: remove regular file 'a'? ",
            "overwrite b? ",
            "It is late. Are you sure? ",
            "Ok to proceed? (y) ",
        ] {
            assert!(Confirmation::from_closed_question(line).is_some(), "{line}");
        }
        for line in
            ["Name? ", "Which team? ", "Delete what? ", "Replace it or keep it? ", "Continued by? "]
        {
            assert!(Confirmation::from_closed_question(line).is_none(), "{line}");
        }
    }
}
