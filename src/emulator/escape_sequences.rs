//! Applies control characters and escape sequences to the screen.

use vte::{Params, Parser, Perform};

use super::event::EmulatorEvent;
use super::printable_run::measure_printable_prefix;
use super::screen::Screen;

/// The characters that, after an escape, open a string sequence such as a title or a link.
const STRING_INTRODUCERS: [char; 5] = [']', 'P', 'X', '^', '_'];
/// A longer string sequence is treated as unterminated.
const MAX_STRING_SEQUENCE_BYTES: usize = 4 * 1024 * 1024;

#[derive(Default)]
pub enum EscapeState {
    #[default]
    Text,
    /// A read has ended with an escape.
    Escape,
    /// The parser has not reported the end of a sequence.
    Sequence,
    /// Inside a string sequence. vte would wait for its terminator forever, so it never gets one.
    String { text: String, is_after_escape: bool },
}

pub struct EscapeInterpreter<'a, F> {
    pub screen: &'a mut Screen,
    /// Characters that are still to be printed. They are printed in batches, for speed.
    pub pending_text: &'a mut String,
    pub state: &'a mut EscapeState,
    pub emit: F,
}

impl<F: FnMut(EmulatorEvent)> EscapeInterpreter<'_, F> {
    /// Processes `text`. `parser` delivers one character at a time, which is slow, so it gets only
    /// the escape sequences.
    pub fn interpret(&mut self, parser: &mut Parser, mut text: &str) {
        while !text.is_empty() {
            text = match self.state {
                EscapeState::Text => self.read_text(text),
                EscapeState::Escape => self.begin_sequence(parser, text),
                EscapeState::Sequence => {
                    &text[parser.advance_until_terminated(self, text.as_bytes())..]
                }
                EscapeState::String { .. } => self.read_string(text),
            };
        }
        self.flush_text();
    }

    /// Returns the unprocessed rest of `text`, as `begin_sequence` and `read_string` do.
    fn read_text<'t>(&mut self, text: &'t str) -> &'t str {
        let (printable, rest) = text.split_at(measure_printable_prefix(text));
        self.pending_text.push_str(printable);
        let mut chars = rest.chars();
        match chars.next() {
            Some('\x1b') if chars.as_str().starts_with('[') => {
                *self.state = EscapeState::Sequence;
                return rest;
            }
            Some('\x1b') => *self.state = EscapeState::Escape,
            Some(control) if control.is_control() => self.execute(control as u8),
            Some(other) => self.pending_text.push(other),
            None => {}
        }
        chars.as_str()
    }

    fn begin_sequence<'t>(&mut self, parser: &mut Parser, text: &'t str) -> &'t str {
        if text.starts_with(STRING_INTRODUCERS) {
            *self.state = EscapeState::String { text: String::new(), is_after_escape: false };
        } else if let Some(rest) = text.strip_prefix('\x1b') {
            return rest;
        } else {
            *self.state = EscapeState::Sequence;
            parser.advance(self, b"\x1b");
        }
        text
    }

    /// Continues a string sequence. No program puts a line break or another sequence into one, so
    /// if either occurs, the string was not meant as a sequence, and is printed.
    fn read_string<'t>(&mut self, input: &'t str) -> &'t str {
        let EscapeState::String { text, is_after_escape } = &mut *self.state else { return input };
        let end = if *is_after_escape { Some(0) } else { input.find(['\x07', '\x1b', '\r', '\n']) };
        let (part, rest) = input.split_at(end.unwrap_or(input.len()));
        text.push_str(part);
        match (*is_after_escape, rest.as_bytes().first()) {
            (false, Some(0x07)) | (true, Some(b'\\')) => self.terminate_string(),
            // A sequence that is passed through tmux has each escape doubled.
            (_, Some(0x1b)) => *is_after_escape = !*is_after_escape,
            (false, None) if text.len() < MAX_STRING_SEQUENCE_BYTES => return rest,
            _ => {
                self.abort_string_sequence();
                return rest;
            }
        }
        &rest[1..]
    }

    fn terminate_string(&mut self) {
        let EscapeState::String { text, .. } = std::mem::take(self.state) else { return };
        match text.as_str() {
            "]10;?" => self.respond_to_query("\x1b]10;rgb:ffff/ffff/ffff\x1b\\"),
            "]11;?" => self.respond_to_query("\x1b]11;rgb:0000/0000/0000\x1b\\"),
            _ => {}
        }
    }

    /// Prints an unterminated string sequence as text.
    pub fn abort_string_sequence(&mut self) {
        let EscapeState::String { text, is_after_escape } = &*self.state else { return };
        self.pending_text.push('␛');
        self.pending_text.extend(text.chars().filter(|&c| c == '\t' || !c.is_control()));
        *self.state = if *is_after_escape { EscapeState::Escape } else { EscapeState::Text };
        self.flush_text();
    }

    fn flush_text(&mut self) {
        if let (Some(grid), Some(last_char)) =
            (&mut self.screen.grid, self.pending_text.chars().next_back())
        {
            grid.last_char = last_char;
        }
        self.screen.print(self.pending_text, &mut self.emit);
        self.pending_text.clear();
    }

    fn respond_to_query(&mut self, text: &str) {
        (self.emit)(EmulatorEvent::QueryResponse(text));
    }

    /// Commits the rows above a line editor's prompt, and then emits the change of bracketed paste
    /// mode.
    fn set_bracketed_paste(&mut self, is_enabled: bool) {
        let screen = &mut *self.screen;
        let is_prompt_drawn =
            is_enabled && screen.is_prompt_drawn_before_paste && !screen.input_line().is_empty();
        let prompt_index = screen
            .erase_start_number
            .and_then(|prompt_index| prompt_index.checked_sub(screen.scrolled_row_count));
        let prompt_index = prompt_index.filter(|&prompt_index| {
            is_prompt_drawn
                && (screen.first_uncommitted..=screen.cursor_row).contains(&prompt_index)
        });
        match prompt_index {
            Some(prompt_index) => screen.commit_rows_before(prompt_index, &mut self.emit),
            None => screen.commit_above_cursor(&mut self.emit),
        }
        // readline follows this with a carriage return, which is not part of the next line.
        screen.carriage_return_count = -1;
        let line = if prompt_index.is_some() { "" } else { screen.input_line() };
        (self.emit)(EmulatorEvent::BracketedPaste { is_enabled, line });
    }

    fn set_mode(&mut self, mode: u16, is_enabled: bool) {
        match mode {
            2004 => self.set_bracketed_paste(is_enabled),
            1 => self.screen.has_application_cursor_keys = is_enabled,
            25 => self.screen.is_cursor_visible = is_enabled,
            47 | 1047 | 1049 => self.screen.set_alternate_screen(is_enabled, &mut self.emit),
            _ => {}
        }
    }

    fn erase_line(&mut self, mode: u16) {
        let (column, row) =
            (self.screen.cursor_column, self.screen.edit_row(self.screen.cursor_row));
        if mode == 2 {
            row.mark_erased();
        }
        match mode {
            0 => row.erase(column, row.width()),
            1 => row.erase(0, column + 1),
            _ => row.erase(0, row.width()),
        }
    }

    fn erase_screen(&mut self, mode: u16) {
        let (row, column) = (self.screen.cursor_row, self.screen.cursor_column);
        match mode {
            0 if (row, column) != (0, 0) || self.screen.is_in_frame() => {
                if column == 0 {
                    self.screen.erase_start_number = Some(self.screen.scrolled_row_count + row);
                }
                self.erase_line(0);
                for index in row + 1..self.screen.rows.len() {
                    self.screen.edit_row(index).clear_for_redraw();
                }
            }
            0 | 2 => self.screen.clear_screen(&mut self.emit),
            1 if self.screen.grid.is_some() => {
                self.erase_line(1);
                self.screen.rows.iter_mut().take(row).for_each(|row| row.clear());
            }
            3 => (self.emit)(EmulatorEvent::ScrollbackCleared),
            _ => {}
        }
    }
}

impl<F: FnMut(EmulatorEvent)> Perform for EscapeInterpreter<'_, F> {
    #[inline]
    fn print(&mut self, c: char) {
        self.pending_text.push(c);
    }

    fn terminated(&self) -> bool {
        !matches!(self.state, EscapeState::Sequence)
    }

    fn execute(&mut self, byte: u8) {
        // Tab, vertical tab and form feed are text.
        if matches!(byte, 0x09 | 0x0b | 0x0c) && self.screen.grid.is_none() {
            return self.pending_text.push(byte.into());
        }
        self.flush_text();
        let screen = &mut *self.screen;
        match byte {
            b'\n' | 0x0b | 0x0c => screen.line_feed(&mut self.emit),
            b'\t' => screen.move_cursor_to(screen.cursor_row, (screen.cursor_column / 8 + 1) * 8),
            b'\r' => {
                screen.carriage_return_count = screen.carriage_return_count.saturating_add(1);
                screen.move_cursor_to(screen.cursor_row, 0);
            }
            0x03 => (self.emit)(EmulatorEvent::InterruptEcho),
            0x08 => {
                screen.move_cursor_to(screen.cursor_row, screen.cursor_column.saturating_sub(1))
            }
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        *self.state = EscapeState::Text;
        self.flush_text();
        let mut values = params.iter().map(|param| param[0]);
        let first_param = values.next().unwrap_or(0);
        let count =
            usize::from(first_param.max(1)).min(self.screen.column_count.max(self.screen.height));
        let screen = &mut *self.screen;
        let (row, column) = (screen.cursor_row, screen.cursor_column);
        screen.has_cursor_moved |= matches!(action, 'C' | 'D' | 'G' | 'H' | 'f');
        screen.has_cursor_jumped |= matches!(action, 'H' | 'f');
        match (intermediates, action) {
            ([], 'A') => screen.move_cursor_up(count, column),
            ([], 'B' | 'e') => screen.move_cursor_to(row + count, column),
            ([], 'C' | 'a') => screen.move_cursor_to(row, column + count),
            ([], 'D') => screen.move_cursor_to(row, column.saturating_sub(count)),
            ([], 'E') => screen.move_cursor_to(row + count, 0),
            ([], 'F') => screen.move_cursor_up(count, 0),
            ([], 'G' | '`') => screen.move_cursor_to(row, count - 1),
            ([], 'd') => screen.move_cursor_to(count - 1, column),
            ([], 'H' | 'f') => {
                screen
                    .move_cursor_to(count - 1, values.next().unwrap_or(1).saturating_sub(1).into());
            }
            ([], 'J') => self.erase_screen(first_param),
            ([], 'K') => self.erase_line(first_param),
            ([], 'X') => screen.edit_row(row).erase(column, column + count),
            ([], 'P') => screen.edit_row(row).splice(column, column + count, ""),
            ([], '@') => {
                let column_count = screen.column_count;
                let row = screen.edit_row(row);
                row.splice(column, column, &" ".repeat(count));
                row.erase(column_count, row.width());
            }
            ([], 's') => screen.saved_cursor = (row, column),
            ([], 'u') => screen.move_cursor_to(screen.saved_cursor.0, screen.saved_cursor.1),
            ([], 'c') if first_param == 0 => self.respond_to_query("\x1b[?62;22c"),
            ([], 'n') if first_param == 5 => self.respond_to_query("\x1b[0n"),
            ([], 'n') if first_param == 6 => {
                self.respond_to_query(&format!("\x1b[{};{}R", row + 1, column + 1))
            }
            ([], 'm') => screen.style.apply_sgr(params),
            ([], 'Z') => screen.move_cursor_to(row, column.div_ceil(8).saturating_sub(count) * 8),
            ([], 'I') => screen.move_cursor_to(row, (column / 8 + count) * 8),
            ([], 'M') if screen.grid.is_none() => screen.delete_rows(count),
            ([], 'b' | 'r' | 'L' | 'M' | 'S' | 'T') => {
                screen.dispatch_grid_sequence(
                    action,
                    count,
                    values.next().unwrap_or(0).into(),
                    &mut self.emit,
                );
            }
            ([b'?'], 'h' | 'l') => {
                params.iter().for_each(|mode| self.set_mode(mode[0], action == 'h'))
            }
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, byte: u8) {
        *self.state = EscapeState::Text;
        self.flush_text();
        let screen = &mut *self.screen;
        match (intermediates, byte) {
            ([], b'7') => screen.saved_cursor = (screen.cursor_row, screen.cursor_column),
            ([], b'8') => screen.move_cursor_to(screen.saved_cursor.0, screen.saved_cursor.1),
            ([], b'D') => screen.line_feed(&mut self.emit),
            ([], b'E') => {
                screen.line_feed(&mut self.emit);
                screen.cursor_column = 0;
            }
            ([], b'M') => screen.reverse_index(),
            ([], b'c') => {
                screen.clear_screen(&mut self.emit);
                screen.move_cursor_to(0, 0);
            }
            _ => {}
        }
    }
}
