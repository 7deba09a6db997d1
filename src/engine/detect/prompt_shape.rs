//! Text heuristics for whether a line is a prompt, whichever program prints it.

/// The last characters of most prompts. Ordinary output often ends in some of them, such as `%` and
/// `)`, so a match needs other evidence.
const COMMON_PROMPT_SUFFIXES: [char; 10] = ['>', '$', '#', '%', ')', ']', '❯', '»', '›', '*'];
/// The last characters of line editors' prompts. This set omits those that often end output, and
/// adds the `|` of a continuation prompt.
const EDITOR_PROMPT_SUFFIXES: [char; 5] = ['>', '|', '$', '#', '❯'];

pub fn has_common_prompt_suffix(line: &str) -> bool {
    line.trim_end().ends_with(COMMON_PROMPT_SUFFIXES)
}

/// Also true for the whole lines `...` and `(name)`.
pub fn has_editor_prompt_suffix(line: &str) -> bool {
    let line = line.trim();
    line.ends_with(EDITOR_PROMPT_SUFFIXES) || line == "..." || is_parenthesized_name(line)
}

/// Whether `text` is like `(venv) `, which a virtual environment puts before a prompt.
pub fn is_environment_prefix(text: &str) -> bool {
    text.strip_suffix(' ').is_some_and(is_parenthesized_name)
}

fn is_parenthesized_name(text: &str) -> bool {
    let name = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    name.is_some_and(|name| name.contains(char::is_alphabetic) && !name.contains(' '))
}

pub fn extract_letters(text: &str) -> String {
    text.replace(|c: char| !c.is_alphabetic(), "")
}

/// Whether `line` is `prompt` with one punctuation character replaced, as when `db=#` becomes
/// `db-#` for an incomplete statement.
pub fn is_continuation_variant(line: &str, prompt: &str) -> bool {
    let mut differences = line.chars().zip(prompt.chars()).filter(|(new, old)| new != old);
    let is_punctuation_change =
        |(new, old): (char, char)| new.is_ascii_punctuation() && old.is_ascii_punctuation();
    line.len() == prompt.len()
        && line.chars().last() == prompt.chars().last()
        && differences.next().is_some_and(is_punctuation_change)
        && differences.next().is_none()
}

/// Whether `line` shares a prefix, a suffix or its punctuation with `prompt`. A generic suffix such
/// as `>` is sufficient only if `line` contains an argument of `last_input`, as `shop>` does after
/// `use shop`.
pub fn resembles_prompt(line: &str, prompt: &str, last_input: &str) -> bool {
    let collect_common = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        pairs.take_while(|(a, b)| a == b).map(|(c, _)| c).filter(|c| *c != ' ').collect::<String>()
    };
    let prefix = collect_common(&mut line.chars().zip(prompt.chars()));
    let suffix = collect_common(&mut line.chars().rev().zip(prompt.chars().rev()));
    let has_same_prefix = prefix.len() >= 3 || prefix.len() == 2 && !suffix.is_empty();
    // Continuation prompts and many questions also end in these characters.
    let is_generic_suffix = suffix.chars().all(|c| ">)]:*".contains(c));
    let mut words = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let contains_argument =
        words.any(|word| last_input.split([' ', ';']).skip(1).any(|argument| argument == word));
    let extract_symbols =
        |text: &str| text.replace(|c: char| c.is_alphanumeric() || " -_./~".contains(c), "");
    let symbols = extract_symbols(line);
    let has_same_symbols =
        symbols == extract_symbols(prompt) && symbols.chars().any(|c| !suffix.contains(c));
    has_same_prefix
        || has_same_symbols
        || !suffix.is_empty() && (!is_generic_suffix || contains_argument)
}
