#![no_main]

use acp_wrap::profile::{Profile, ProfileSource};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let _ = Profile::read(ProfileSource::File(file.path().into()), None);
});
