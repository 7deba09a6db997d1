//! A REPL that costs almost nothing, so that the benchmark sees only what wraps it.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

fn main() -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let mut write_output = |bytes: &[u8]| stdout.write_all(bytes).and_then(|()| stdout.flush());
    write_output(b"repl> ")?;
    for line in io::stdin().lines() {
        match line?.split_once(' ') {
            Some(("cat", path)) => write_output(&std::fs::read(path)?)?,
            Some(("count", text)) => write_output(format!("{}\n", text.len()).as_bytes())?,
            Some(("change", paths)) => {
                for path in paths.split(' ') {
                    std::fs::File::options().append(true).open(path)?.write_all(b"more\n")?;
                }
            }
            // Each token is the time at which it was written, in nanoseconds.
            Some(("tokens", count)) => {
                for _ in 0..count.parse().unwrap_or(0) {
                    std::thread::sleep(Duration::from_millis(2));
                    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                    write_output(format!("{},", now.as_nanos()).as_bytes())?;
                }
            }
            _ => {}
        }
        write_output(b"repl> ")?;
    }
    Ok(())
}
