#![no_main]

use acp_wrap::emulator::Emulator;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for mut emulator in [Emulator::new(20), Emulator::with_grid(20, 10)] {
        bytes.chunks(7).for_each(|chunk| emulator.feed(chunk, |_| {}));
        emulator.commit_all_rows(|_| {});
        emulator.get_screen_text().find_boxes();
    }
});
