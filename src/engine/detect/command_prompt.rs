//! Decides whether the first line at which a program waits is positively a command prompt.
//!
//! The user's first message is written there before they have seen any output, so an unrecognised
//! line never counts: it may be a question in any language. The word lists here that accept a line
//! are allowlists. Those that reject one only narrow them further.

use std::sync::LazyLock;

use regex::Regex;

use super::line_features::{LineFeatures, QUESTION_MARKS};
use super::widgets::row_prefix::{extract_label, has_alphanumeric};
use crate::types::compile_regex;

const SHELL_SYMBOLS: [char; 3] = ['$', '#', '%'];
const REPL_SYMBOLS: [char; 6] = ['>', '❯', '»', '›', 'λ', '➜'];
/// Conventional prompts that end in none of those symbols.
const CONVENTIONAL_PROMPTS: [&str; 3] = ["?-", "*", "You:"];

pub struct PromptCandidate<'a> {
    /// The cursor line, without trailing whitespace.
    pub line: &'a str,
    /// The last line of text above it. Empty if the program has printed none since it was started
    /// or last answered.
    pub line_above: &'a str,
    pub program_name: &'a str,
    /// The name of the session's directory.
    pub directory_name: &'a str,
    pub is_raw_mode: bool,
    pub has_bracketed_paste: bool,
}

/// How much evidence the cursor line gives by itself.
enum PromptShape {
    /// Unlike the input line of a question: `bash-5.2$`, `(gdb)`, `In [1]:`.
    Distinctive,
    /// A question above it could use the same line: `>`, `app>`.
    Generic,
    /// The line could be the question itself: `Calc>`, `memory D`.
    Ambiguous,
}

impl PromptCandidate<'_> {
    pub fn is_command_prompt(&self) -> bool {
        let line_above = self.line_above;
        if self.line.is_empty() {
            return line_above.is_empty();
        }
        match self.classify_shape() {
            None => false,
            Some(PromptShape::Ambiguous) => is_banner(line_above),
            Some(_) if line_above.is_empty() || is_banner(line_above) => true,
            Some(PromptShape::Distinctive) => !requests_input(line_above),
            // The first line of a shell prompt that has two.
            Some(PromptShape::Generic) => {
                self.shows_directory(line_above) && !requests_input(line_above)
            }
        }
    }

    /// `None` if the line reads as a question or a label.
    fn classify_shape(&self) -> Option<PromptShape> {
        static DISTINCTIVE_PROMPT: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(r"^\([A-Za-z0-9_.-]+\)$|^In ?\[[0-9]+\]:$|^[^ ]*\[[0-9]+\][^:?]$")
        });
        static INLINE_OPTIONS: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(r"(^|[ \[(])[^ /|,~\[(]{1,4} ?[/|,] ?[^ /|,]{1,4}[ \])>]")
        });
        let line = self.line;
        if CONVENTIONAL_PROMPTS.contains(&line) {
            return Some(PromptShape::Generic);
        }
        if line.contains([')', ']']) && DISTINCTIVE_PROMPT.is_match(line) {
            return Some(PromptShape::Distinctive);
        }
        let words = self.find_label_words();
        let is_label = |word: &String| !word.is_ascii() || is_value_label(word);
        let is_question =
            LineFeatures::new(line).is_explicit_question() || line.ends_with([':', '：']);
        if is_question || words.len() > 1 || words.iter().any(is_label) {
            return None;
        }
        if line.ends_with(SHELL_SYMBOLS) || self.shows_directory(line) {
            return Some(PromptShape::Distinctive);
        }
        if line.contains(['/', '|', ',']) && INLINE_OPTIONS.is_match(line) {
            return None;
        }
        let is_capitalized = words
            .iter()
            .any(|word| word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase));
        let mut names = line.split(|c: char| !c.is_alphabetic());
        match (line.ends_with(REPL_SYMBOLS), is_capitalized) {
            (true, _) if names.any(|name| self.is_program_name(name)) => {
                Some(PromptShape::Distinctive)
            }
            (true, false) => Some(PromptShape::Generic),
            (true, true) => Some(PromptShape::Ambiguous),
            (false, false) if self.is_raw_mode => Some(PromptShape::Ambiguous),
            (false, _) => None,
        }
    }

    /// The words of natural language in the line. Paths, dates and the names of the program and the
    /// directory are excluded.
    fn find_label_words(&self) -> Vec<String> {
        const DATE_WORDS: &str =
            "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec AM PM";
        let line = match self.directory_name {
            name if name.contains(' ') => self.line.replace(name, "/"),
            _ => self.line.to_owned(),
        };
        let is_suffix = |c: char| {
            SHELL_SYMBOLS.contains(&c) || REPL_SYMBOLS.contains(&c) || ",.:!：。".contains(c)
        };
        let is_word = |word: &&str| {
            // One character can be a whole word in a script without spaces.
            (word.len() > 1 && word.chars().all(char::is_alphabetic) || has_unspaced_script(word))
                && *word != self.directory_name
                && !self.is_program_name(word)
                && !DATE_WORDS.split(' ').any(|date| date == *word)
        };
        let words = line.split_whitespace().map(|token| token.trim_end_matches(is_suffix));
        words.filter(is_word).map(str::to_owned).collect()
    }

    /// A prefix counts: `sqlite` matches the program `sqlite3`.
    fn is_program_name(&self, word: &str) -> bool {
        word.len() >= 3 && self.program_name.to_lowercase().starts_with(&word.to_lowercase())
    }

    /// Whether a line editor shows the working directory in `line`, as a shell does.
    fn shows_directory(&self, line: &str) -> bool {
        let is_directory_name = |token: &str| token.rsplit('/').next() == Some(self.directory_name);
        let is_path = |token: &str| token == "~" || token.starts_with("~/");
        self.has_bracketed_paste
            && !line.ends_with('.')
            && line
                .split([' ', ':'])
                .any(|token| is_path(token) || !token.is_empty() && is_directory_name(token))
    }
}

/// Whether `token` is text in a script such as Chinese, and not a path that contains some.
fn has_unspaced_script(token: &str) -> bool {
    token.contains(|c: char| c.is_alphabetic() && c >= '\u{e00}') && !token.contains(['/', '@'])
}

/// Whether a prompt that consists of `word` requests a value, like `name>`.
fn is_value_label(word: &str) -> bool {
    const VALUE_LABELS: [&str; 10] = [
        "name", "confirm", "sure", "pass", "continue", "proceed", "delete", "answer", "choice",
        "user",
    ];
    let word = word.to_lowercase();
    VALUE_LABELS.iter().any(|label| word.starts_with(label) || word.ends_with(label))
}

/// Whether each sentence of `line` is a greeting, a version, a copyright or a hint on getting help.
fn is_banner(line: &str) -> bool {
    static GREETING: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"(?i-u:^welcome\b|\bcopyright\b|^for (help|details|built-in help)\b)|©")
    });
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"^(?<name>([^ ]+ ){1,3}?)(version )?\(?v?[0-9]+(\.[0-9]+)+[^ ]*( \(.*\))?$")
    });
    static HELP_HINT: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r#"(?i-u:^(type|enter|use|try|run|press|hit) +(help|exit|quit|ctrl|[?.:/\\^<"'`]))"#,
        )
    });
    static HELP_PURPOSE: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(concat!(
            r"(?i-u)^((see|get|show|list|search|a|the|all|for|of|more|usage|available) )*",
            r"(help|hints?|info|instructions|commands|list|quit|exit|leave|usage)"
        ))
    });
    let is_help_hint = |sentence: &str| {
        let purposes = [" for ", " to "].into_iter().filter_map(|word| sentence.split_once(word));
        let first_purpose = purposes.min_by_key(|(command, _)| command.len());
        HELP_HINT.is_match(sentence)
            && first_purpose.is_some_and(|(_, purpose)| HELP_PURPOSE.is_match(purpose))
    };
    let is_version = |sentence: &str| {
        VERSION
            .captures(sentence)
            .is_some_and(|captures| !LineFeatures::new(&captures["name"]).has_sentence())
    };
    let mut sentences =
        extract_label(line).split(". ").flat_map(|part| part.split("! ")).map(str::trim);
    let is_banner_sentence = |sentence: &str| {
        is_help_hint(sentence)
            || !requests_input(sentence) && (GREETING.is_match(sentence) || is_version(sentence))
    };
    has_alphanumeric(line) && sentences.all(is_banner_sentence)
}

/// Whether `line` is recognisably a question or an instruction to type something.
fn requests_input(line: &str) -> bool {
    static INSTRUCTION: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r"(?i-u)confirm|\b(type|enter|input|paste|choose|select|press|hit) +(the|an?|any|your|its|enter|return)\b",
        )
    });
    let is_label =
        line.trim_start().starts_with(char::is_alphabetic) && line.ends_with([':', '：']);
    let features = LineFeatures::new(line);
    is_label
        || line.ends_with(QUESTION_MARKS) && !line.ends_with(" ?")
        || features.has_yes_no_hint()
        || features.is_numbered_item()
        || INSTRUCTION.is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_command_prompt(program_name: &str, screen: &str) -> bool {
        let (line_above, line) = screen.split_once('\n').unwrap_or(("", screen));
        let candidate = PromptCandidate {
            line,
            line_above,
            program_name,
            directory_name: "shop",
            is_raw_mode: true,
            has_bracketed_paste: true,
        };
        candidate.is_command_prompt()
    }

    #[test]
    fn is_command_prompt_accepts_shell_and_repl_prompts() {
        for (program_name, screen) in [
            ("bc", ""),
            ("dash", "$"),
            ("tool", "app>"),
            ("bash", "Last login: Fri Jan  8\nme@box:~/文档$"),
            ("bash", "Fri Jan 08 03:40 PM %"),
            ("zsh", "➜  shop git:(main) ✗"),
            ("zsh", "root in shop on main\n❯"),
            ("python3", "opsctl 1.0\nops[1]%"),
            ("python3", "-> def main():\n(Pdb)"),
            ("python3", "Welcome to the turtle shell.   Type help or ? to list commands.\nTurtle>"),
            ("ipython", "Tip: use tab\nIn [1]:"),
            ("node", "Type \".help\" for more information.\n>"),
            ("lua", "Lua 5.5.0  Copyright (C) 1994-2025 Lua.org, PUC-Rio\n>"),
            ("R", "Type 'q()' to quit R.\n>"),
            ("sftp", "Connected to box.\nsftp>"),
            (
                "mysql",
                "Type 'help;' for help. Type '\\c' to clear the current input statement.\nmysql>",
            ),
            ("duckdb", "Enter \".help\" for usage hints.\nmemory D"),
        ] {
            assert!(is_command_prompt(program_name, screen), "{screen}");
        }
    }

    #[test]
    fn is_command_prompt_rejects_questions_in_any_language() {
        for screen in [
            "rm: 是否删除普通文件 'a.txt'？",
            "rm: 'a.txt' を削除しますか",
            "هل تريد الحذف؟",
            "删除>",
            "Löschen>",
            "Fortfahren (j/n) >",
            "[J/n]",
            "Cluster:",
            "Cluster>",
            "name>",
            "Cluster [prod]",
            "Type the cluster name to confirm\n>",
            "Type the cluster name to confirm\ndeploy>",
            "Type the name of shop to confirm\n>",
            "Type \"prod\" to delete it, or q to quit\n>",
            "Cluster to delete (q to quit)\n>",
            "Geben Sie den Namen des Clusters ein\ncluster>",
            "输入集群名称以确认\n>",
            "Wirklich löschen\n",
            "Welcome. Delete everything?\n>>>",
            "Upgrade to v1.2\n>",
        ] {
            assert!(!is_command_prompt("deploy", screen), "{screen}");
        }
    }
}
