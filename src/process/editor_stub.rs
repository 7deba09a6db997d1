//! The editor stub, which a tool gets as `$EDITOR`. It is the acp-wrap binary, which exits at once
//! with [`ERROR_MESSAGE`]. A real editor would take over the terminal, which the user can't see.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "acp-wrap-no-editor";
pub const ERROR_MESSAGE: &str = "An editor can't be used from a chat. Give the text in the command, as with \
                          `git commit -m TEXT` or `--no-edit`, or run it in a terminal.";

/// Creates the editor stub in `directory`, and returns its path.
pub fn create(directory: &Path) -> io::Result<PathBuf> {
    cfg_select! {
        unix => {
            let path = directory.join(FILE_NAME);
            crate::os::create_symlink(&crate::os::get_own_executable()?, &path)?;
        }
        // On Windows, most users are not allowed to make a symlink.
        windows => {
            let path = directory.join(FILE_NAME).with_extension("cmd");
            std::fs::write(&path, format!("@echo {ERROR_MESSAGE} 1>&2\r\n@exit /b 1\r\n"))?;
        }
    }
    Ok(path)
}

/// Whether a process with the arguments `args` was invoked as the editor stub.
pub fn is_invoked(args: &[OsString]) -> bool {
    args.first().is_some_and(|program| Path::new(program).ends_with(FILE_NAME))
}
