//! Parses a menu from the screen: rows with aligned labels, of which one differs by a pointer, a
//! checked box or its colours.
//!
//! ```text
//! ? Environment
//! ❯ prod
//!   staging
//! ```
//!
//! A horizontal menu has its items in one row, as in `● Yes / ○ No`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::choice_list::{ChoiceItem, ChoiceList};
use super::fuzzy_finder;
use super::key_help::is_key_help;
use super::row_prefix::{RowPrefix, extract_label, has_alphanumeric, is_border_char};
use crate::emulator::{Emulator, StyledRow, measure_width, shrink_padding};
use crate::types::compile_regex;

/// The maximum number of text rows below a menu, such as a description and key help.
const MAX_FOOTER_ROWS: usize = 8;
/// The maximum number of rows between two items, such as a separator.
const MAX_GAP_ROWS: usize = 3;
/// How many rows above the first item are searched for the title.
const MAX_HEADER_ROWS: usize = 8;
const CHECK_MARKS: [char; 3] = ['✔', '✓', '√'];
const EMPTY_RADIO_BUTTONS: [char; 2] = ['○', '◯'];

#[derive(Clone, PartialEq)]
pub struct Menu {
    /// The number of its first row.
    pub top_row: usize,
    pub title: String,
    /// Its other text, except for key help.
    pub notes: Vec<String>,
    /// The visible items. A menu that scrolls has more.
    pub choices: ChoiceList,
    pub is_horizontal: bool,
    pub has_application_keys: bool,
    /// It is certainly a menu, and too short to scroll, so its items need not be enumerated with
    /// the arrow keys before the user is asked.
    pub can_skip_enumeration: bool,
    /// It is horizontal, and its selected item differs only in colour, as plain text also can.
    pub is_marked_by_color_only: bool,
    /// Nothing shows that it is single-select. Some multi-select menus draw no checkboxes, and only
    /// put a check mark after each checked item.
    pub may_hide_checkboxes: bool,
}

impl Menu {
    pub fn selected_item(&self) -> &ChoiceItem {
        &self.choices.items[self.choices.selected_index]
    }

    /// Whether each item has a single-digit number.
    pub fn is_numbered(&self) -> bool {
        self.choices.items.iter().all(|item| item.keys.len() == 1)
    }

    /// Some menus repeat the selected item at the end of their title, so that suffix is ignored.
    pub fn has_same_title(&self, other: &Self) -> bool {
        let strip_selection =
            |menu: &Self| menu.title.trim_suffix(&menu.selected_item().label).to_owned();
        self.title == other.title || strip_selection(self) == strip_selection(other)
    }

    /// The labels for yes and for no, if those are the only items of a horizontal menu.
    pub fn as_yes_no(&self) -> Option<(&str, &str)> {
        let find_label = |word: &str| {
            let mut labels = self.choices.items.iter().map(|item| item.name.as_str());
            labels.find(|label| label.eq_ignore_ascii_case(word))
        };
        let is_toggle = self.is_horizontal && self.choices.items.len() == 2;
        if is_toggle { find_label("yes").zip(find_label("no")) } else { None }
    }

    /// Joins the title and the notes.
    pub fn format_question(&self) -> String {
        let lines = [&self.title].into_iter().chain(&self.notes).filter(|line| !line.is_empty());
        Vec::from_iter(lines.map(String::as_str)).join("\n")
    }
}

struct MenuRow<'a> {
    styled: StyledRow<'a>,
    prefix: RowPrefix,
    label: &'a str,
    label_column: usize,
}

impl<'a> MenuRow<'a> {
    fn new(styled: StyledRow<'a>) -> Self {
        let prefix = RowPrefix::parse(styled.text);
        let (prefix_text, label) = styled.text.split_at(prefix.length);
        let label = label.trim_end_matches(|c: char| c.is_whitespace() || is_border_char(c));
        Self { styled, prefix, label, label_column: measure_width(prefix_text) }
    }

    fn has_marker(&self) -> bool {
        self.prefix.has_pointer || self.prefix.has_bullet || self.has_checkbox()
    }

    fn has_checkbox(&self) -> bool {
        self.prefix.checkbox.is_some()
    }

    fn is_highlighted(&self) -> bool {
        self.styled.style_at(self.prefix.length).is_highlighted()
    }

    /// Some programs draw every checkbox as filled, and dim the unchecked ones.
    fn is_checked(&self) -> bool {
        let is_dimmed = |offset| self.styled.style_at(offset).is_faint();
        let checkbox = self.prefix.checkbox;
        checkbox.is_some_and(|checkbox| checkbox.is_checked && !is_dimmed(checkbox.offset))
    }

    fn is_question(&self) -> bool {
        !self.has_marker() && (self.label.starts_with("? ") || self.label.ends_with(['?', ':']))
    }

    /// Whether the row can separate two items whose labels start at `label_column`.
    fn is_separator(&self, label_column: usize) -> bool {
        let has_separator_start = self.styled.text.starts_with([' ', '-', '=']);
        !has_alphanumeric(self.label)
            || self.label_column > label_column
            || has_separator_start && !self.is_question()
    }

    fn to_item(&self) -> ChoiceItem {
        static ITEM_NUMBER: LazyLock<Regex> =
            LazyLock::new(|| compile_regex(r"^([0-9]{1,3})[.)] +"));
        let (number_prefix, [number]) =
            ITEM_NUMBER.captures(self.label).map_or(("", [""]), |captures| captures.extract());
        let label = &self.label[number_prefix.len()..];
        let label_offset = self.prefix.length + number_prefix.len();
        let is_hint = |offset: &usize| self.styled.style_at(label_offset + offset).is_faint();
        let mut word_offsets = label.match_indices(' ').map(|(offset, _)| offset + 1);
        let hint_offset = if is_hint(&0) { None } else { word_offsets.find(is_hint) };
        let unmarked_label = label.trim_end_matches(CHECK_MARKS);
        let name_length = hint_offset.unwrap_or(label.len()).min(unmarked_label.len());
        ChoiceItem {
            label: shrink_padding(label),
            name: shrink_padding(label[..name_length].trim_end_matches([' ', '-'])),
            keys: number.to_owned(),
            is_checked: self.is_checked() || !self.has_checkbox() && unmarked_label != label,
        }
    }
}

/// Returns the last menu at or below row number `first_row`.
pub fn find_menu(emulator: &Emulator, first_row: usize) -> Option<Menu> {
    let rows: Vec<_> = emulator.rows_from(first_row).map(MenuRow::new).collect();
    let text_indices = (0..rows.len()).rev().filter(|&index| has_alphanumeric(rows[index].label));
    let mut first_tried_index = rows.len();
    for index in text_indices.take(MAX_FOOTER_ROWS + 1) {
        if let Some(choices) = parse_horizontal_items(&rows[index]) {
            return build_menu(emulator, &rows, index..index + 1, choices, true);
        }
        if index < first_tried_index {
            let item_indices = find_aligned_rows(&rows, index);
            first_tried_index = item_indices[0];
            if let Some(menu) = parse_vertical_menu(emulator, &rows, item_indices) {
                return Some(menu);
            }
        }
    }
    None
}

/// Returns the indices, up to `last_index`, of the rows whose labels are aligned with that row's.
fn find_aligned_rows(rows: &[MenuRow], last_index: usize) -> Vec<usize> {
    let (column, mut indices) = (rows[last_index].label_column, vec![last_index]);
    for index in (0..last_index).rev() {
        let row = &rows[index];
        let is_near = indices.last().is_some_and(|below| below - index <= MAX_GAP_ROWS + 1);
        if is_near
            && row.label_column == column
            && has_alphanumeric(row.label)
            && !row.is_question()
        {
            indices.push(index);
        } else if !is_near || !row.is_separator(column) {
            break;
        }
    }
    indices.reverse();
    indices
}

fn parse_vertical_menu(
    emulator: &Emulator,
    rows: &[MenuRow],
    mut item_indices: Vec<usize>,
) -> Option<Menu> {
    let has_checkboxes =
        item_indices.iter().filter(|&&index| rows[index].has_checkbox()).count() > 1;
    item_indices.retain(|&index| !has_checkboxes || rows[index].has_checkbox());
    let item_rows: Vec<_> = item_indices.iter().map(|&index| &rows[index]).collect();
    if item_rows.len() < 2 {
        return None;
    }
    let find_unique = |predicate: &dyn Fn(&MenuRow) -> bool| {
        let mut matches = item_rows.iter().enumerate().filter(|(_, row)| predicate(row));
        let (index, _) = matches.next()?;
        matches.next().is_none().then_some(index)
    };
    let get_emphasis = |row: &MenuRow| row.styled.style_at(row.prefix.length).emphasis_score();
    let max_emphasis = item_rows.iter().map(|row| get_emphasis(row)).max()?;
    let pointer_index = find_unique(&|row| row.prefix.has_pointer);
    let selected_index = if has_checkboxes {
        pointer_index
            .or_else(|| find_unique(&|row| row.prefix.has_bullet))
            .or_else(|| find_unique(&|row| get_emphasis(row) == max_emphasis))
            .or_else(|| find_unique(&|row| row.is_checked()))?
    } else {
        pointer_index
            .or_else(|| find_unique(&|row| row.has_marker()))
            .or_else(|| find_unique(&|row| row.is_highlighted()))?
    };
    let is_round =
        item_rows[selected_index].prefix.checkbox.is_some_and(|checkbox| checkbox.is_round);
    let is_radio_group = is_round && find_unique(&|row| row.is_checked()) == Some(selected_index);
    let choices = ChoiceList {
        items: item_rows.iter().map(|row| row.to_item()).collect(),
        is_multi_select: has_checkboxes && !is_radio_group,
        selected_index,
    };
    let item_range = item_indices[0]..item_indices[item_indices.len() - 1] + 1;
    let mut menu = build_menu(emulator, rows, item_range, choices, false)?;
    // Bullets and coloured bars are common in ordinary output, and so are checkboxes while the
    // cursor is visible. With such weak markers, the title must be a question.
    let has_question_title = menu.title.contains('?') || menu.title.ends_with(':');
    let has_weak_marker = pointer_index.is_none()
        && (emulator.is_cursor_visible()
            || !has_checkboxes && !item_rows[selected_index].is_highlighted());
    // With a pointer, the one checked box may also be the first of several.
    let may_be_multi_select = is_radio_group && pointer_index.is_some();
    let is_numbered = !menu.selected_item().keys.is_empty();
    menu.can_skip_enumeration =
        has_question_title && item_rows.len() == 2 && !may_be_multi_select && !is_numbered;
    menu.may_hide_checkboxes &= !has_checkboxes && !is_numbered;
    (has_question_title || !has_weak_marker).then_some(menu)
}

/// Parses a row such as `● Yes / ○ No`. The selected item may also differ only in colour.
fn parse_horizontal_items(row: &MenuRow) -> Option<ChoiceList> {
    static RADIO_ITEM: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"([●◉○◯]) *([^●◉○◯/]*[^●◉○◯/ ])"));
    static YES_NO_ITEMS: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"(?:^| )((?i-u:yes|no))(?: +/ +|  +)((?i-u:yes|no))$"));
    let text = &row.styled.text[..row.prefix.length + row.label.len()];
    let radio_items: Vec<_> = if text.contains(EMPTY_RADIO_BUTTONS) {
        RADIO_ITEM.captures_iter(text).collect()
    } else {
        Vec::new()
    };
    let is_filled = |&index: &usize| matches!(&radio_items[index][1], "●" | "◉");
    let filled_indices: Vec<_> = (0..radio_items.len()).filter(is_filled).collect();
    if let (&[selected_index], 2..) = (&filled_indices[..], radio_items.len()) {
        let items = radio_items.iter().map(|item| ChoiceItem::new(&item[2], "")).collect();
        return Some(ChoiceList { items, is_multi_select: false, selected_index });
    }
    let captures = YES_NO_ITEMS.captures(text)?;
    let words = [captures.get(1)?, captures.get(2)?];
    let [first_emphasis, second_emphasis] =
        words.map(|word| row.styled.style_at(word.start()).emphasis_score());
    let items = words.iter().map(|word| ChoiceItem::new(word.as_str(), "")).collect();
    (first_emphasis != second_emphasis).then_some(ChoiceList {
        items,
        is_multi_select: false,
        selected_index: usize::from(second_emphasis > first_emphasis),
    })
}

/// Adds the title and the notes around `rows[item_range]` to `choices`. Returns `None` if that text
/// shows that the rows are not a menu.
fn build_menu(
    emulator: &Emulator,
    rows: &[MenuRow],
    item_range: Range<usize>,
    choices: ChoiceList,
    is_horizontal: bool,
) -> Option<Menu> {
    let first_item_text = rows[item_range.start].styled.text;
    let before_items = first_item_text.split(&choices.items[0].label).next().unwrap_or_default();
    let inline_title =
        Some(extract_label(before_items)).filter(|text| is_horizontal && has_alphanumeric(text));
    let title_index =
        if inline_title.is_some() { None } else { find_title_index(&rows[..item_range.start]) };
    let title = inline_title.or(title_index.map(|index| extract_label(rows[index].styled.text)));
    let top_index = title_index.unwrap_or(item_range.start);
    let top_row = &rows[top_index].styled;
    let (header, footer) = (&rows[top_index..item_range.start], &rows[item_range.end..]);
    let other_rows: Vec<_> =
        header.iter().skip(1).chain(footer).filter(|row| has_alphanumeric(row.label)).collect();
    // A menu is probed with an arrow key, which "Press any key" would accept as its answer.
    let mut texts = other_rows.iter().map(|row| row.label).chain(title);
    let accepts_any_key = texts.any(|text| text.to_lowercase().contains("any key"));
    // A visible cursor in a text row below the items means that the tool is at a prompt there.
    let is_prompt = |row: &MenuRow| {
        row.styled.has_cursor && !row.styled.text.trim().is_empty() && !is_key_help(row.styled.text)
    };
    // The query line of a fuzzy finder looks like an item with a pointer.
    let has_query_row = rows[item_range].iter().any(|row| row.styled.has_cursor)
        && fuzzy_finder::is_visible(emulator);
    if accepts_any_key
        || has_query_row
        || emulator.is_cursor_visible()
            && (emulator.is_alternate_screen() || footer.iter().any(is_prompt))
    {
        return None;
    }
    let note_rows = other_rows.iter().filter(|row| !is_key_help(row.styled.text));
    let row_texts = rows[top_index..].iter().map(|row| row.styled.text);
    let key_help = String::from_iter(row_texts.filter(|text| is_key_help(text))).to_lowercase();
    let has_filter_field = emulator.find_drawn_caret(top_row.number).is_some()
        || [" |", " ›", " ‣", " »"].iter().any(|suffix| top_row.text.trim_end().ends_with(suffix))
        || emulator.is_cursor_visible() && header.iter().any(|row| row.styled.has_cursor);
    let may_toggle_with_space = key_help.is_empty() || key_help.contains("space");
    Some(Menu {
        top_row: find_frame_top(emulator, top_row.number),
        title: strip_key_help(title.unwrap_or_default()),
        notes: note_rows.map(|row| shrink_padding(extract_label(row.styled.text))).collect(),
        can_skip_enumeration: is_horizontal,
        may_hide_checkboxes: may_toggle_with_space && !is_horizontal && !has_filter_field,
        is_marked_by_color_only: is_horizontal && !first_item_text.contains(EMPTY_RADIO_BUTTONS),
        choices,
        is_horizontal,
        has_application_keys: emulator.has_application_cursor_keys(),
    })
}

/// The title is the question above any instructions, or else the nearest text row.
fn find_title_index(rows_above: &[MenuRow]) -> Option<usize> {
    let header_range = rows_above.len().saturating_sub(MAX_HEADER_ROWS)..rows_above.len();
    let mut text_indices =
        header_range.rev().filter(|&index| has_alphanumeric(rows_above[index].label));
    let nearest_index =
        text_indices.clone().next().filter(|index| rows_above.len() - index <= MAX_GAP_ROWS)?;
    let is_instruction = |row: &MenuRow| {
        !row.label.starts_with("? ")
            && (is_key_help(row.styled.text) || row.styled.text.starts_with("  "))
            && !row.label.ends_with('?')
    };
    match text_indices.find(|&index| !is_instruction(&rows_above[index])) {
        Some(index) if rows_above[index].label.contains('?') => Some(index),
        _ => Some(nearest_index),
    }
}

/// Returns `row_number`, or the number of the row above if that contains only a border.
pub fn find_frame_top(emulator: &Emulator, row_number: usize) -> usize {
    let is_border = |row: &StyledRow| {
        !row.text.trim().is_empty() && row.text.chars().all(|c| c == ' ' || is_border_char(c))
    };
    match emulator.rows_from(row_number.saturating_sub(1)).next() {
        Some(row) if row.number < row_number && is_border(&row) => row.number,
        _ => row_number,
    }
}

fn strip_key_help(title: &str) -> String {
    let help_start =
        title.find(['(', '[', '›']).filter(|&start| start > 0 && is_key_help(&title[start..]));
    let title = &title[..help_start.unwrap_or(title.len())];
    shrink_padding(title.trim_end_matches([' ', '›', '…', '‣', '·']))
}
