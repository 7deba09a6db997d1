//! The lower bound for any wrapper: forwards bytes between its stdio and a program on a PTY.

use std::io::{self, Read, Write};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

fn forward_bytes(mut reader: impl Read, mut writer: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    while let count @ 1.. = reader.read(&mut buffer)? {
        writer.write_all(&buffer[..count])?;
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let pty = native_pty_system().openpty(PtySize::default())?;
    let command = CommandBuilder::from_argv(std::env::args_os().skip(1).collect());
    let mut child = pty.slave.spawn_command(command)?;
    let output = pty.master.try_clone_reader()?;
    // The standard library's stdout is line-buffered.
    let stdout = std::fs::File::options().write(true).open("/dev/stdout")?;
    std::thread::spawn(|| forward_bytes(output, stdout));
    forward_bytes(io::stdin(), pty.master.take_writer()?)?;
    Ok(child.kill()?)
}
