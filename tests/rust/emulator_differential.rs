//! Compares the terminal emulator with Alacritty on generated output.

use acp_wrap::emulator::Emulator;
use alacritty_terminal::event::VoidListener;
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::vte::ansi::Processor;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::create_seeded_config;

const COLUMN_COUNT: usize = 20;
const ROW_COUNT: usize = 6;

/// Generates text and control sequences. Each sequence follows a move, since terminals differ in
/// what they do while the cursor is past the margin.
fn generate_output() -> impl Strategy<Value = String> {
    let action = prop_oneof![
        (1..9usize, select(&b"ABCDEFGdXP@LMST"[..]))
            .prop_map(|(count, action)| format!("\x1b[{count}{}", char::from(action))),
        select(
            &[
                "\x1b[K", "\x1b[1K", "\x1b[2K", "\x1b[J", "\x1b[2J", "\n", "\r", "\x08", "\x1bM",
                "\x1bE", "\x1b[31m", "x\x1b[3b"
            ][..]
        )
        .prop_map(String::from),
    ];
    let step = prop_oneof![
        "[a-z é]{1,30}(\r\n)?",
        (1..=ROW_COUNT, 1..=COLUMN_COUNT, action).prop_map(|(row, column, action)| {
            // Asked to delete past the margin, alacritty also blanks cells before the cursor.
            let column = if action.ends_with('P') { column.min(COLUMN_COUNT - 8) } else { column };
            format!("\x1b[{row};{column}H{action}")
        }),
    ];
    (prop::option::of(1..4usize), prop::collection::vec(step, 1..25)).prop_map(|(top, steps)| {
        let scroll_region = top.map_or_default(|top| format!("\x1b[{top};{ROW_COUNT}r"));
        scroll_region + &steps.concat()
    })
}

fn render_with_alacritty(output: &str) -> Vec<String> {
    let size = TermSize::new(COLUMN_COUNT, ROW_COUNT);
    let mut term = alacritty_terminal::Term::new(Default::default(), &size, VoidListener);
    Processor::<alacritty_terminal::vte::ansi::StdSyncHandler>::new()
        .advance(&mut term, output.as_bytes());
    let row = |row: usize| {
        let cells = (0..COLUMN_COUNT).map(|column| &term.grid()[Line(row as i32)][Column(column)]);
        let text: String = cells
            .filter(|cell| !cell.flags.contains(Flags::WIDE_CHAR_SPACER))
            .map(|cell| cell.c)
            .collect();
        text.trim_end().to_owned()
    };
    (0..ROW_COUNT).map(row).collect()
}

fn get_row_texts(emulator: &Emulator) -> Vec<String> {
    let mut rows: Vec<_> = emulator.get_screen_text().rows().map(str::to_owned).collect();
    rows.resize(ROW_COUNT, String::new());
    rows
}

proptest! {
    #![proptest_config(create_seeded_config(1500))]

    #[test]
    fn grid_mode_matches_alacritty(output in generate_output()) {
        let mut emulator = Emulator::with_grid(COLUMN_COUNT as u16, ROW_COUNT as u16);
        emulator.feed(output.as_bytes(), |_| {});
        prop_assert_eq!(get_row_texts(&emulator), render_with_alacritty(&output));
    }

    #[test]
    fn line_mode_edits_match_alacritty(output in r"([a-c日]{1,2}\r?|\x08|\x1b\[[1-3][DPX]|\x1b\[[12]?K){1,5}") {
        let mut emulator = Emulator::new(COLUMN_COUNT as u16);
        // Terminals differ in what they leave of a wide character that is half overwritten.
        let safe_output = if output.contains(char::is_control) { output.replace('日', "é") } else { output };
        emulator.feed(safe_output.as_bytes(), |_| {});
        prop_assert_eq!(get_row_texts(&emulator), render_with_alacritty(&safe_output));
    }
}
