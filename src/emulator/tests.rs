//! Tests which lines the emulator emits for given output, and when.

use super::*;

/// Feeds `output` one byte at a time. Returns the emitted text, and the responses to queries.
fn emulate(column_count: u16, output: &str) -> (String, String) {
    let (mut text, mut responses) = (String::new(), String::new());
    let mut emulator = Emulator::new(column_count);
    let mut collect_event = |event: EmulatorEvent| match event {
        EmulatorEvent::Line(line) => text.extend([line.text, line.ending]),
        EmulatorEvent::QueryResponse(response) => responses.push_str(response),
        _ => {}
    };
    output.as_bytes().chunks(1).for_each(|byte| emulator.feed(byte, &mut collect_event));
    emulator.commit_all_rows(&mut collect_event);
    (text + emulator.cursor_line(), responses)
}

#[test]
fn text_keeps_its_tabs_trailing_spaces_and_length() {
    let text = "a\tb  \n\té日本語👩‍💻 past the margin\t\n\n   \n";
    assert_eq!(emulate(10, &text.replace('\n', "\r\n")).0, text);
}

#[test]
fn line_longer_than_a_chunk_is_emitted_completely() {
    let text = "é".repeat(100_000);
    assert_eq!(emulate(80, &text).0, text);
}

#[test]
fn printed_crlf_is_preserved() {
    assert_eq!(emulate(80, "a\r\r\n\x1b[?2004l\r\r\nb").0, "a\r\n\nb");
}

#[test]
fn overwritten_line_emits_its_last_state() {
    assert_eq!(emulate(80, "10%\r100%\r\nabc\x08\x08\x1b[Kx\r\n").0, "100%\nax\n");
    assert_eq!(emulate(80, "日本\rx\r\nabc\r\x1b[P\x1b[C\x1b[2@").0, "x 本\nb  c");
}

#[test]
fn erased_spinner_is_not_emitted() {
    assert_eq!(emulate(80, "░█\x08\x08  \x08\x08a\r\n").0, "a\n");
}

#[test]
fn overwritten_block_emits_its_first_and_last_frame() {
    let frames = "a1\r\nb1\r\n\x1b[2Aa2\r\nb2\r\n\x1b[2Aa3\r\nb3\r\ndone\r\n";
    assert_eq!(emulate(80, frames).0, "a1\nb1\na3\nb3\ndone\n");
}

#[test]
fn moving_up_counts_each_row_of_a_wrapped_line() {
    let output = "old\r\n0123456789abcdefghijk\r\x1b[2A01234X6789abcdefghijk\r\nnew\r\n";
    assert_eq!(emulate(10, output).0, "old\n01234X6789abcdefghijk\nnew\n");
    assert_eq!(emulate(10, "old\r\n0123456789 \r\x1b[A\r\n\r\n").0, "old\n0123456789\n\n");
}

#[test]
fn clearing_the_screen_loses_no_text() {
    assert_eq!(emulate(80, "a\r\nb\x1b[H\x1b[2Jc\r\n").0, "a\nb\nc\n");
}

#[test]
fn lines_scroll_past_the_last_row() {
    let text: String = (0..3 * DEFAULT_ROW_COUNT).map(|n| format!("{n}\n")).collect();
    assert_eq!(emulate(80, &text.replace('\n', "\r\n")).0, text);
}

#[test]
fn a_line_is_styled_if_its_first_character_is() {
    let output = "\x1b[1ma\x1b[mb\r\na\x1b[31mb\x1b[39m\r\n\x1b[48;5;1ma\r\n\x1b[38;2;0;0;0ma\r\n";
    let mut styled_flags = Vec::new();
    Emulator::new(80).feed(output.as_bytes(), |event| {
        if let EmulatorEvent::Line(line) = event {
            styled_flags.push(line.is_styled);
        }
    });
    assert_eq!(styled_flags, [true, false, false, true]);
}

#[test]
fn string_sequence_is_printed_only_if_unterminated() {
    let closed = "a\x1b]0;title\x07b\x1b]8;;url\x1b\\c\x1bPtmux;\x1b\x1b]1\x1b\x1b\\\x1b\\d";
    assert_eq!(emulate(80, closed).0, "abcd");
    for opener in ["]", "P", "X", "^", "_"] {
        let unclosed = format!("a\x1b{opener}é\r\nb\x1b{opener}c\x1b[1md");
        assert_eq!(emulate(80, &unclosed).0, format!("a␛{opener}é\nb␛{opener}cd"));
    }
}

#[test]
fn shell_eol_mark_is_removed() {
    let mark = format!("\x1b[7m%\x1b[m{}\r \r\r", " ".repeat(39));
    assert_eq!(emulate(40, &format!("abc{mark}$ ")).0, "abc$ ");
    assert_eq!(emulate(40, &format!("abc\r\n{mark}$ ")).0, "abc\n$ ");
}

/// Feeds each of the `chunks` at its time in milliseconds, with line buffering. Returns the text
/// that is available after each.
fn emulate_with_buffering(chunks: &[(u64, &str)]) -> Vec<String> {
    let ms = Duration::from_millis;
    let (mut emulator, delays) =
        (Emulator::new(80), CommitDelays { new_row: ms(100), redrawn_row: ms(3000) });
    let feed_chunk = |&(time_ms, chunk): &(u64, &str)| {
        let mut text = String::new();
        let mut collect_event = |event: EmulatorEvent| {
            if let EmulatorEvent::Line(line) = event {
                text.extend([line.text, line.ending]);
            }
        };
        emulator.set_line_buffering(Some(LineBuffering {
            now: ms(time_ms),
            frame_duration: ms(25),
            is_paused: false,
        }));
        emulator.feed(chunk.replace('\n', "\r\n").as_bytes(), &mut collect_event);
        emulator.commit_stable_rows(ms(time_ms), delays, &mut collect_event);
        text + if emulator.can_stream(ms(time_ms), delays) { emulator.cursor_line() } else { "" }
    };
    chunks.iter().map(feed_chunk).collect()
}

#[test]
fn new_line_is_buffered_unless_it_grows() {
    assert_eq!(emulate_with_buffering(&[(0, "a\n"), (99, ""), (100, "")]), ["", "", "a\n"]);
    assert_eq!(
        emulate_with_buffering(&[(0, "a\nb"), (30, "c"), (31, "\n")]),
        ["", "a\nbc", "bc\n"]
    );
}

#[test]
fn deleted_rows_are_not_emitted() {
    assert_eq!(
        emulate_with_buffering(&[(0, "a\nb\nc\x1b[2A\x1b[3Md\n"), (3000, "")]).concat(),
        "d\n"
    );
}

#[test]
fn slow_spinner_is_not_emitted() {
    let chunks = [(0, "| a"), (50, "\r\x1b[K/ a"), (900, ""), (950, "\r\x1b[Kb\n"), (1050, "")];
    assert_eq!(emulate_with_buffering(&chunks), ["", "", "", "", "b\n"]);
}

#[test]
fn growing_redraw_region_is_emitted_once() {
    let frames = [(0, "a\n"), (50, "\x1b[Aa1\nb\n"), (900, ""), (950, "\x1b[2Aa2\nb2\nc\n")];
    assert_eq!(emulate_with_buffering(&frames).concat(), "");
    let later = [(2000, "done\n"), (2100, "")];
    assert_eq!(
        emulate_with_buffering(&[&frames[..], &later].concat()).concat(),
        "a2\nb2\nc\ndone\n"
    );
}

#[test]
fn lines_above_a_redraw_region_are_not_buffered_with_it() {
    let up = "\x1b[2K\x1b[A\x1b[2K\r";
    let (log, frame) = (format!("{up}log\na\nb"), format!("{up}a\nb"));
    assert_eq!(
        emulate_with_buffering(&[(0, "a\nb"), (50, &log), (200, &frame)]),
        ["", "", "log\n"]
    );
}

#[test]
fn queries_are_answered() {
    let responses = emulate(80, "\r\nab\x1b[6n\x1b[c\x1b]11;?\x07").1;
    assert_eq!(responses, "\x1b[2;3R\x1b[?62;22c\x1b]11;rgb:0000/0000/0000\x1b\\");
}
