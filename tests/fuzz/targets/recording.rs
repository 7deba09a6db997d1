#![no_main]

use acp_wrap::engine::Engine;
use acp_wrap::recording::Recording;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    if let Ok(recording) = Recording::open(file.path(), None) {
        let mut engine = Engine::new(recording.profile.clone());
        let _ = recording.play(|now, input| {
            engine.handle_input(now, input);
            Ok(())
        });
    }
});
