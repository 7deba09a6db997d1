//! The parts of a terminal that only a TUI needs: scroll regions, and an alternate screen that
//! keeps the main one.

use std::collections::VecDeque;
use std::ops::Range;

use super::Screen;
use crate::emulator::event::EmulatorEvent;
use crate::emulator::row::Row;

pub struct Grid {
    /// The last character that was printed.
    pub last_char: char,
    /// The rows that scroll.
    region: Range<usize>,
    /// The height before the last change.
    previous_height: usize,
    /// The main screen and its cursor, while the alternate screen is shown.
    pub main_screen: Option<(VecDeque<Row>, usize, usize)>,
}

impl Default for Grid {
    fn default() -> Self {
        Self { last_char: ' ', region: 0..0, previous_height: 0, main_screen: None }
    }
}

impl Screen {
    fn region(&self) -> Range<usize> {
        self.grid.as_ref().map_or(0..0, |grid| grid.region.clone())
    }

    /// Scrolls `rows` by `count`, and blanks the vacated rows.
    fn scroll(&mut self, rows: Range<usize>, count: usize, is_upward: bool) {
        if self.rows.len() < rows.end {
            self.rows.resize_with(rows.end, Row::default);
        }
        let (removed_index, inserted_index) =
            if is_upward { (rows.start, rows.end - 1) } else { (rows.end - 1, rows.start) };
        for _ in 0..count.min(rows.len()) {
            self.rows.remove(removed_index);
            self.rows.insert(inserted_index, Row::default());
        }
    }

    pub fn index_down(&mut self, emit: &mut impl FnMut(EmulatorEvent)) {
        let region = self.region();
        if self.cursor_row + 1 != region.end {
            return self.move_cursor_to(self.cursor_row + 1, self.cursor_column);
        }
        if region.start == 0 && self.grid.as_ref().is_some_and(|grid| grid.main_screen.is_none()) {
            emit(EmulatorEvent::Line(self.rows[0].to_line("\n")));
        }
        self.scroll(region, 1, true);
    }

    pub fn reverse_index(&mut self) {
        match self.region() {
            region if self.grid.is_some() && self.cursor_row == region.start => {
                self.scroll(region, 1, false)
            }
            _ => self.move_cursor_up(1, self.cursor_column),
        }
    }

    /// The control sequences that only a grid has: repeat a character (`b`), set the scroll region
    /// (`r`), scroll (`S`, `T`), and insert or delete rows (`L`, `M`).
    pub fn dispatch_grid_sequence(
        &mut self,
        action: char,
        count: usize,
        second_param: usize,
        emit: &mut impl FnMut(EmulatorEvent),
    ) {
        let region = self.region();
        let Some(grid) = &mut self.grid else { return };
        match action {
            'b' => {
                let text = grid.last_char.to_string().repeat(count);
                self.print(&text, emit);
            }
            'r' => {
                // Right after a resize, a program may still set the region to the old height. That
                // is treated as the whole screen.
                let is_outdated = (count, second_param) == (1, grid.previous_height)
                    && self.rows.iter().skip(second_param).all(|row| row.text.is_empty());
                let end = if second_param == 0 || is_outdated {
                    self.height
                } else {
                    second_param.min(self.height)
                };
                if count < end {
                    grid.region = count - 1..end;
                    self.move_cursor_to(0, 0);
                }
            }
            'S' | 'T' => self.scroll(region, count, action == 'S'),
            _ if region.contains(&self.cursor_row) => {
                self.scroll(self.cursor_row..region.end, count, action == 'M')
            }
            _ => {}
        }
    }

    pub fn swap_screens(&mut self, is_alternate: bool) {
        let Some(grid) =
            self.grid.as_mut().filter(|grid| grid.main_screen.is_some() != is_alternate)
        else {
            return;
        };
        let (rows, row, column) = grid.main_screen.take().unwrap_or((
            VecDeque::new(),
            self.cursor_row,
            self.cursor_column,
        ));
        let current_rows = std::mem::replace(&mut self.rows, rows);
        grid.main_screen = is_alternate.then_some((current_rows, row, column));
        self.resize(self.height);
        self.move_cursor_to(row, column);
    }

    pub fn resize(&mut self, height: usize) {
        if let Some(grid) = &mut self.grid {
            grid.region = 0..height;
            grid.previous_height = self.height;
        }
        self.height = height;
        self.rows.truncate(height);
        self.move_cursor_to(self.cursor_row, self.cursor_column);
    }
}

#[cfg(test)]
mod tests {
    use crate::emulator::{Emulator, EmulatorEvent};

    /// Feeds `output` to a grid of 20 by 4. Returns the text that has scrolled off, and the
    /// screen's text.
    fn render(output: &str) -> (String, String) {
        let (mut emulator, mut scrolled_text) = (Emulator::with_grid(20, 4), String::new());
        emulator.feed(output.as_bytes(), |event| {
            if let EmulatorEvent::Line(line) = event {
                scrolled_text.extend([line.text, line.ending]);
            }
        });
        (scrolled_text, emulator.get_screen_text().text)
    }

    #[test]
    fn text_wraps_and_rows_scroll_off_the_top() {
        let output = "a\r\n-\x1b[20bb\nc\r\nd\x1b[?25l";
        assert_eq!(render(output), ("a\n".into(), format!("{}\n-b\n  c\nd", "-".repeat(20))));
    }

    #[test]
    fn only_the_scroll_region_scrolls() {
        let setup_output = "\x1b[?25l1\r\n2\r\n3\r\n4\x1b[2;3r";
        for (action, expected) in [
            ("\x1b[3H\nx", "1\n3\nx\n4"),
            ("\x1b[2H\x1bMx", "1\nx\n2\n4"),
            ("\x1b[2H\x1b[M", "1\n3\n\n4"),
            ("\x1b[2H\x1b[L", "1\n\n2\n4"),
            ("\x1b[9S", "1\n\n\n4"),
        ] {
            assert_eq!(
                render(&format!("{setup_output}{action}")),
                (String::new(), expected.into())
            );
        }
    }

    #[test]
    fn scroll_region_for_the_previous_height_is_ignored_after_resize() {
        let mut emulator = Emulator::with_grid(20, 2);
        emulator.feed(b"\x1b[?1049h\x1b[?25l", |_| {});
        emulator.resize(4);
        emulator.feed(b"\x1b[1;2r1\r\n2\r\n3\r\n4", |_| {});
        assert_eq!(emulator.get_screen_text().text, "1\n2\n3\n4");
        emulator.feed(b"\x1b[1;2r\n\nx", |_| {});
        assert_eq!(emulator.get_screen_text().text, "2\nx\n3\n4");
    }

    #[test]
    fn leaving_the_alternate_screen_restores_the_main_screen() {
        assert_eq!(render("a\x1b[?1049h\rb\n\n\n\n\x1b[?1049lc"), (String::new(), "ac▮".into()));
    }
}
