//! Windows has no counterpart of a pseudo-terminal's slave.

/// This type has no values. It gives the methods that take one the same signature as on Unix.
pub enum PtySlave {}
