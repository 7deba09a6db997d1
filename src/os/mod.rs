//! Operating system services that have the same interface on Unix and Windows.
//!
//! All OS-specific code and all `unsafe` code is either here or in [`crate::process`].

mod executable;

pub use executable::{get_own_executable, set_own_executable};

cfg_select! {
    unix => {
        mod unix;
        pub use unix::*;
    }
    windows => {
        mod windows;
        pub use windows::*;
    }
}
