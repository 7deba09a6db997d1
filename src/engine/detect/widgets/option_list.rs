//! Parses the options that a question lists, one of which must be typed: inline, as in
//! `Env (prod, staging):`, or in numbered rows near the question.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::choice_list::ChoiceItem;
use super::row_prefix::has_alphanumeric;
use crate::emulator::{Emulator, StyledRow};
use crate::types::compile_regex;

/// Options in rows of their own.
pub struct OptionList {
    /// The number of its first row.
    pub top_row: usize,
    /// The text line between the list and the cursor, or else the one above the list.
    pub heading: String,
    pub items: Vec<ChoiceItem>,
}

/// Returns `None` if the only options in `line` are yes, no and help, which make a confirmation.
pub fn parse_inline_options(line: &str) -> Option<Vec<ChoiceItem>> {
    if !line.contains(['[', '(']) {
        return None;
    }
    let items = parse_mnemonic_options(line).or_else(|| parse_bracketed_options(line))?;
    let is_beyond_yes_no = |item: &ChoiceItem| {
        !["y", "n", "yes", "no", "?", "h"].contains(&item.keys.to_lowercase().as_str())
    };
    items.iter().any(is_beyond_yes_no).then_some(items)
}

/// Whether there are at least two `items`, and no two have the same keys.
fn has_distinct_keys(items: &[ChoiceItem]) -> bool {
    let has_new_key = |(index, item): (usize, &ChoiceItem)| {
        items[..index].iter().all(|other| other.keys != item.keys)
    };
    items.len() > 1 && items.iter().enumerate().all(has_new_key)
}

/// Parses options whose key is marked in the word, as in `[a]ll/[s]kip/[q]uit`.
fn parse_mnemonic_options(line: &str) -> Option<Vec<ChoiceItem>> {
    static MNEMONIC_OPTION: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r"(?<before>[A-Za-z]*)[\[(](?<key>[A-Za-z?])[\])](?<after>( ?[A-Za-z][a-z'-]*)?( [a-z'-]+)*)",
        )
    });
    let parse_item = |captures: &Captures| {
        let after = captures["after"].trim_suffix(" or");
        match after.strip_prefix(' ') {
            Some(words) if captures["before"].is_empty() => {
                ChoiceItem::new(words, &captures["key"])
            }
            _ => ChoiceItem::new(
                &format!("{}{}{after}", &captures["before"], &captures["key"]),
                &captures["key"],
            ),
        }
    };
    let matches: Vec<_> = MNEMONIC_OPTION.captures_iter(line).collect();
    // The letter in `file(s)` is not a key.
    let has_word_initial_key = matches.iter().any(|captures| captures["before"].is_empty());
    let items: Vec<_> = matches.iter().map(parse_item).collect();
    let are_words = items.iter().all(|item| item.label.len() > 1);
    (has_word_initial_key && are_words && has_distinct_keys(&items)).then_some(items)
}

/// Parses a bracketed list, as in `Env (prod, staging) [prod]:` and `Stage this hunk [y,n,q]?`.
fn parse_bracketed_options(line: &str) -> Option<Vec<ChoiceItem>> {
    static BRACKETED_LIST: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r"[\[(](?<list>[^\[\]()]*[/,|][^\[\]()]*)[\])](?: ?[\[(](?<default>[^\[\]()]+)[\])])? ?[:?>]? *$",
        )
    });
    /// After these labels, brackets contain a default or a format, as in `Path [src/main]:`.
    static FREE_TEXT_LABEL: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r"(?i-u)\b(path|folder|dir|directory|file|branch|repo|repository|url|name|date|time|zone|timezone|image|output)[ -/:-@]*$",
        )
    });
    let captures = BRACKETED_LIST.captures(line)?;
    let (question, list) = (&line[..captures.get_match().start()], &captures["list"]);
    let separator = [", ", ",", "|", "/"].into_iter().find(|separator| list.contains(separator))?;
    let words: Vec<_> = list.split(separator).map(str::trim).collect();
    let has_default =
        captures.name("default").is_some_and(|default| words.contains(&default.as_str()));
    let are_letters = words.iter().all(|word| word.len() == 1 && word.parse::<u8>().is_err());
    // A prompt can show a path or a count in brackets too.
    let is_question = question.contains('?')
        || has_alphanumeric(question) && line.trim_end().ends_with([':', '?']);
    let is_count = separator == "/" && words.len() == 2 && words[0].parse::<u32>().is_ok();
    let is_free_text = FREE_TEXT_LABEL.is_match(question) && (words.len() == 2 || separator == "/");
    let is_list =
        is_question && !is_count && !is_free_text && !words.iter().copied().any(is_example);
    if !has_default && !are_letters && !is_list {
        return None;
    }
    let create_item = |word: &&str| {
        let name = match *word {
            "y" | "Y" => "yes",
            "n" | "N" => "no",
            other => other,
        };
        ChoiceItem { name: name.into(), ..ChoiceItem::new(word, word) }
    };
    let items: Vec<_> = words.iter().map(create_item).collect();
    has_distinct_keys(&items).then_some(items)
}

/// Whether a bracketed `word` describes the format of the answer, like `YYYY` or `e.g. x`.
fn is_example(word: &str) -> bool {
    let is_repeated =
        word.len() > 1 && word.chars().all(|c| word.starts_with(c) && c.is_alphabetic());
    let is_annotation = ["", "etc", "optional", "required"].contains(&word);
    is_repeated || is_annotation || word.contains([' ', ':', '<', '~']) || word.ends_with('.')
}

/// Parses one `row`, which can contain several columns of a list.
fn parse_numbered_items(row: &str) -> Vec<ChoiceItem> {
    static ITEM_KEY: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r"(?:^[ \t]*|[ \t]{2,}|\t)(?:\[([0-9]+|[a-z])\]|\(?([0-9]+|[a-z])\)|([0-9]+)(?:[.:]| -)) +",
        )
    });
    let keys: Vec<_> = ITEM_KEY.captures_iter(row).collect();
    if keys.first().is_none_or(|first| first.get_match().start() > 0) {
        return Vec::new();
    }
    let ends = keys.iter().skip(1).map(|key| key.get_match().start()).chain([row.len()]);
    let create_item = |(key, end): (&Captures, usize)| {
        let (_, [keys]) = key.extract();
        ChoiceItem::new(row[key.get_match().end()..end].trim(), keys)
    };
    keys.iter().zip(ends).map(create_item).collect()
}

/// Consumes `rows` while they contain items. Returns the items, the number of the last such row,
/// and the text of the next row.
fn parse_item_rows<'a>(
    rows: impl Iterator<Item = StyledRow<'a>>,
) -> Option<(Vec<ChoiceItem>, usize, &'a str)> {
    let (mut items, mut last_row, mut next_line) = (Vec::new(), 0, "");
    for row in rows {
        let row_items = parse_numbered_items(row.text);
        if row_items.is_empty() {
            next_line = row.text.trim();
            break;
        }
        items.extend(row_items);
        last_row = row.number;
    }
    let parse_number = |item: &ChoiceItem| item.keys.parse::<usize>().ok();
    items.sort_by_key(|item| (parse_number(item).is_none(), parse_number(item), item.keys.clone()));
    let numbers: Vec<_> = items.iter().filter_map(parse_number).collect();
    let is_consecutive = numbers.first().is_none_or(|&first| {
        first <= 1 && numbers.iter().copied().eq(first..first + numbers.len())
    });
    (is_consecutive && has_distinct_keys(&items)).then_some((items, last_row, next_line))
}

/// Returns the list below the cursor `line`, or else the list between row number `first_row` and
/// the cursor.
pub fn find_option_list(emulator: &Emulator, first_row: usize, line: &str) -> Option<OptionList> {
    let has_text = |row: &StyledRow| !row.text.trim().is_empty();
    let cursor_row = emulator.cursor_row_number();
    if let Some((items, ..)) = parse_item_rows(emulator.rows_from(cursor_row + 1).filter(has_text))
    {
        return Some(OptionList { top_row: cursor_row, heading: String::new(), items });
    }
    let rows_above = emulator.rows_from(first_row).rev().filter(|row| row.number < cursor_row);
    let mut rows_above = rows_above.filter(has_text).peekable();
    // The question may have a row of its own, above a bare prompt.
    let question_row = rows_above
        .next_if(|row| !has_alphanumeric(line) && parse_numbered_items(row.text).is_empty());
    if let Some(row) = question_row
        && let Some(items) = parse_mnemonic_options(row.text).and(parse_inline_options(row.text))
    {
        return Some(OptionList {
            top_row: row.number,
            heading: row.text.trim().to_owned(),
            items,
        });
    }
    let (items, top_row, line_above_list) = parse_item_rows(rows_above)?;
    let heading = question_row.map_or(line_above_list, |row| row.text.trim());
    let has_parentheses = emulator
        .rows_from(top_row)
        .next()
        .is_some_and(|row| row.text.trim_start().get(1..2) == Some(")"));
    // Numbered lines can also be steps or tips, followed by a question about something else. So the
    // question, the heading or the form `1)` must suggest a choice.
    let suggests_choice = if has_choice_wording(line) {
        true
    } else if !has_alphanumeric(line) {
        line.contains('?') || has_parentheses || has_choice_wording(heading)
    } else if line_above_list.is_empty() {
        has_parentheses && line.trim_end().ends_with([':', '?', '>'])
    } else {
        heading.ends_with([':', '?']) && has_choice_wording(heading) && !line.contains('?')
    };
    suggests_choice.then(|| OptionList { top_row, heading: heading.to_owned(), items })
}

fn has_choice_wording(text: &str) -> bool {
    static CHOICE_WORDING: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r"(?i-u)\b(choose|choice|select|pick|option|menu|number|which|what now)|[\[(][0-9]+ ?(-|\.\.|/) ?[0-9]",
        )
    });
    CHOICE_WORDING.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_inline_options_finds_bracketed_and_mnemonic_options() {
        for (line, expected) in [
            ("Replace? [a]ll/[s]kip/[q]uit ", "all=a skip=s quit=q"),
            ("replace a? [y]es, [n]o, [A]ll, [N]one: ", "yes=y no=n All=A None=N"),
            ("(r)etry, e(x)it or [i] ignore it? ", "retry=r exit=x ignore it=i"),
            ("Env (prod, staging) [prod]: ", "prod=prod staging=staging"),
            ("Env [prod/staging]: ", "prod=prod staging=staging"),
            ("(1/2) Stage this hunk [y,n,q,/,?]? ", "y=y n=n q=q /=/ ?=?"),
            ("Go? [y/N/?] ", ""),
            ("(Y)es/(N)o [Yes]: ", ""),
            ("Go (yes/no/[fingerprint])? ", ""),
            ("Delete file(s) [y/n] (n): ", ""),
            ("Folder [src/main]: ", ""),
            ("Born (YYYY/MM/DD): ", ""),
            ("app (prod/eu)> ", ""),
            ("[~/src/x]: ", ""),
            ("Name (1/3): ", ""),
            ("Tags (e.g. a, b): ", ""),
        ] {
            let items = parse_inline_options(line).unwrap_or_default();
            let actual =
                Vec::from_iter(items.iter().map(|item| format!("{}={}", item.label, item.keys)));
            assert_eq!(actual.join(" "), expected, "{line}");
        }
    }
}
