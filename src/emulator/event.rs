//! The events that the emulator emits while it processes output.

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    /// The line's ending as printed. Empty for a chunk of a line that continues.
    pub ending: &'static str,
    /// Part of it was overwritten, as a spinner or a progress bar is.
    pub is_redrawn: bool,
    /// It has been committed before, and was overwritten since.
    pub is_revised: bool,
    /// It begins in colour, bold or dim.
    pub is_styled: bool,
    /// It is committed because the screen is being cleared, and may not have been finished.
    pub is_from_cleared_screen: bool,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str, ending: &'static str) -> Self {
        Self {
            text,
            ending,
            is_redrawn: false,
            is_revised: false,
            is_styled: false,
            is_from_cleared_screen: false,
        }
    }
}

/// An event that the emulator emits to its caller.
pub enum EmulatorEvent<'a> {
    /// A finished line. On a grid, it is a row that has scrolled off the top.
    Line(Line<'a>),
    ScrollbackCleared,
    /// Bracketed paste was enabled or disabled, as line editors do before and after they read a
    /// line. `line` is the text of the cursor's line at that time.
    BracketedPaste {
        is_enabled: bool,
        line: &'a str,
    },
    /// The response to a terminal query. Tools hang without it.
    QueryResponse(&'a str),
    /// A line-oriented program has entered the alternate screen, or left it.
    AlternateScreen(bool),
    /// The driver has echoed a Ctrl-C, so what follows was printed after its signal.
    InterruptEcho,
}
