#![no_main]

#[path = "../../rust/support/engine_invariants.rs"]
mod invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    invariants::check_pty_invariants(bytes);
    invariants::check_json_invariants(bytes);
});
