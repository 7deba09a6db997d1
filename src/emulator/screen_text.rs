//! A drawn screen as text, for patterns to match.

use std::ops::Range;

use super::screen::Screen;
use super::width::measure_width;

/// Marks the position of a visible cursor, which shows which part of the screen has the input
/// focus.
const CURSOR_MARKER: &str = "▮";

pub struct ScreenText<'a> {
    /// The rows, without the spaces and the empty rows at their end.
    pub text: String,
    screen: &'a Screen,
}

/// A box of line-drawing characters, such as a dialog.
pub struct TextBox {
    pub rows: Range<usize>,
    /// The text inside the box, without the padding.
    pub text: String,
}

impl<'a> ScreenText<'a> {
    pub(super) fn new(screen: &'a Screen) -> Self {
        let shows_cursor = screen.grid.is_some() && screen.is_cursor_visible;
        let mut text = String::new();
        for (index, row) in screen.rows.iter().enumerate() {
            if shows_cursor && index == screen.cursor_row {
                let (column, padding) =
                    (screen.cursor_column, screen.cursor_column.saturating_sub(row.width()));
                let rest = row.text_in_cells(column, usize::MAX).trim_end();
                text.extend([
                    row.text_in_cells(0, column),
                    &" ".repeat(padding),
                    CURSOR_MARKER,
                    rest,
                ]);
            } else {
                text.push_str(row.text.trim_end());
            }
            text.push('\n');
        }
        text.truncate(text.trim_end().len());
        Self { text, screen }
    }

    /// Whether it is the alternate screen, which has no scrollback.
    pub fn is_alternate_screen(&self) -> bool {
        self.screen.grid.as_ref().is_some_and(|grid| grid.main_screen.is_some())
    }

    /// The rows, without the cursor.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &'a str> + ExactSizeIterator + use<'a> {
        self.screen.rows.iter().map(|row| row.text.trim_end())
    }

    /// The index of the row that contains the byte `offset` of `text`.
    pub fn row_index_at(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count()
    }

    pub fn find_boxes(&self) -> Vec<TextBox> {
        let rows = self.screen.rows.iter().enumerate();
        let corners = rows.flat_map(|(index, row)| {
            row.text.match_indices(['╭', '┌']).map(move |(offset, _)| (index, &row.text, offset))
        });
        let parse_box = |(row, top_text, offset): (usize, &String, usize)| {
            let column = |offset: usize| measure_width(&top_text[..offset]);
            let (left_column, right_column) =
                (column(offset), column(offset + top_text[offset..].find(['╮', '┐'])?));
            let mut lines = Vec::new();
            for inner_row in self.screen.rows.iter().skip(row + 1) {
                match inner_row.text_in_cells(left_column, left_column + 1) {
                    "│" => lines
                        .push(inner_row.text_in_cells(left_column + 1, right_column).trim_end()),
                    "╰" | "└" => {
                        return Some(TextBox {
                            rows: row..row + lines.len() + 2,
                            text: unindent(lines.iter().copied()),
                        });
                    }
                    _ => break,
                }
            }
            None
        };
        corners.filter_map(parse_box).collect()
    }
}

/// Joins lines, without the indent that they share and the empty lines around them.
pub fn unindent<'a>(lines: impl Iterator<Item = &'a str> + Clone) -> String {
    let indents = lines.clone().filter_map(|line| line.find(|c| c != ' '));
    let indent = indents.min().unwrap_or(0);
    let lines: Vec<_> = lines.map(|line| line.get(indent..).unwrap_or_default()).collect();
    lines.join("\n").trim_matches('\n').to_owned()
}

#[cfg(test)]
mod tests {
    use crate::emulator::Emulator;

    #[test]
    fn box_text_excludes_the_text_beside_the_box() {
        let mut emulator = Emulator::with_grid(40, 9);
        let rows = [
            "",
            "日本╭──────╮x",
            "│ ab│ a│b  │ │",
            "    │      │",
            "    │   c  │",
            "    ╰──────╯╭─╮",
        ];
        emulator.feed(rows.join("\r\n").as_bytes(), |_| {});
        let boxes: Vec<_> = emulator
            .get_screen_text()
            .find_boxes()
            .into_iter()
            .map(|text_box| (text_box.rows, text_box.text))
            .collect();
        assert_eq!(boxes, [(1..6, "a│b\n\n  c".to_owned())]);
    }
}
