//! The colours and attributes of text, reduced to what distinguishes a selected menu item or a
//! drawn cursor from its neighbours.

use vte::Params;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct CellStyle {
    weight: FontWeight,
    is_underlined: bool,
    is_reversed: bool,
    foreground: ColourClass,
    background: ColourClass,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum FontWeight {
    #[default]
    Normal,
    Bold,
    Dim,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum ColourClass {
    #[default]
    Default,
    BlackOrWhite,
    Grey,
    Colour,
}

impl ColourClass {
    /// `index` is one of the terminal's 256 colours.
    fn from_index(index: u16) -> Self {
        match index {
            0 | 7 | 15 | 16 | 231 | 250.. => Self::BlackOrWhite,
            8 | 59 | 102 | 145 | 232.. => Self::Grey,
            _ => Self::Colour,
        }
    }

    fn from_rgb(red: u16, green: u16, blue: u16) -> Self {
        let (min_channel, max_channel) = (red.min(green).min(blue), red.max(green).max(blue));
        match max_channel {
            _ if max_channel - min_channel > 32 => Self::Colour,
            32..184 => Self::Grey,
            _ => Self::BlackOrWhite,
        }
    }

    /// Reads the colour that follows a 38 or a 48.
    fn from_params(mut values: impl Iterator<Item = u16>) -> Self {
        let mut next = || values.next().unwrap_or(0);
        if next() == 2 { Self::from_rgb(next(), next(), next()) } else { Self::from_index(next()) }
    }
}

impl CellStyle {
    /// Applies the parameters of `ESC [ ... m`.
    pub fn apply_sgr(&mut self, params: &Params) {
        let mut params = params.iter();
        while let Some(param) = params.next() {
            let mut parse_colour = || match *param {
                [_] => ColourClass::from_params(params.by_ref().map(|param| param[0])),
                [_, 2, .., red, green, blue] => ColourClass::from_rgb(red, green, blue),
                _ => ColourClass::from_params(param[1..].iter().copied()),
            };
            match param[0] {
                0 => *self = Self::default(),
                1 => self.weight = FontWeight::Bold,
                2 => self.weight = FontWeight::Dim,
                22 => self.weight = FontWeight::Normal,
                code @ (4 | 24) => self.is_underlined = code == 4,
                code @ (7 | 27) => self.is_reversed = code == 7,
                code @ 30..=37 => self.foreground = ColourClass::from_index(code - 30),
                code @ 90..=97 => self.foreground = ColourClass::from_index(code - 82),
                code @ 40..=47 => self.background = ColourClass::from_index(code - 40),
                code @ 100..=107 => self.background = ColourClass::from_index(code - 92),
                38 => self.foreground = parse_colour(),
                48 => self.background = parse_colour(),
                39 => self.foreground = ColourClass::Default,
                49 => self.background = ColourClass::Default,
                // The underline colour is not used, but its parameters have to be skipped.
                58 => {
                    parse_colour();
                }
                _ => {}
            }
        }
    }

    /// Whether it is in colour, bold or dim.
    pub fn is_styled(self) -> bool {
        self.foreground != ColourClass::Default || self.weight != FontWeight::Normal
    }

    pub fn is_faint(self) -> bool {
        self.weight == FontWeight::Dim || self.foreground == ColourClass::Grey
    }

    /// Whether it is in reverse video, or has a coloured background.
    pub fn is_highlighted(self) -> bool {
        self.is_reversed || self.background == ColourClass::Colour
    }

    /// A score for how much the text stands out. Of the items of a menu, the selected one has the
    /// highest.
    pub fn emphasis_score(self) -> i8 {
        let weighted_attributes = [
            (self.is_highlighted(), 8),
            (self.is_underlined, 4),
            (self.foreground == ColourClass::Colour, 2),
            (self.weight == FontWeight::Bold, 1),
            (self.is_faint(), -3),
        ];
        weighted_attributes
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, score)| score)
            .sum()
    }
}
