//! What a file holds besides its samples, and how that follows a change of rate.

use std::fmt;
use std::sync::Arc;

use super::{Format, sigmf, text, wav};

#[derive(Clone, Debug, Default)]
pub enum Metadata {
    #[default]
    None,
    Wav(Arc<wav::Tags>),
    Sigmf(Arc<sigmf::Description>),
    Table(Arc<text::Layout>),
    Design(Design),
    /// The names of the columns of a new table.
    Columns(Vec<String>),
}

impl Metadata {
    /// What a file of `format` has no place for, for a message.
    pub(super) fn lost_in(&self, format: Format) -> Vec<String> {
        match (self, format) {
            (Self::Wav(tags), _) => tags.lost(format == Format::Wav),
            (Self::Sigmf(_), Format::Sigmf) | (Self::Table(_), Format::Text { .. }) => Vec::new(),
            (Self::Sigmf(_), _) => vec!["the SigMF metadata".into()],
            (Self::Table(layout), _) => layout.unfiltered(),
            (Self::None | Self::Design(_) | Self::Columns(_), _) => Vec::new(),
        }
    }
}

/// Output `m` belongs to the time of input `(first + m * down) / up`.
#[derive(Clone, Copy, Debug)]
pub struct Timeline {
    pub up: usize,
    pub down: usize,
    pub first: i64,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { up: 1, down: 1, first: 0 }
    }
}

impl Timeline {
    /// In the input after upsampling.
    pub(super) fn place_of(self, output: usize) -> i128 {
        i128::from(self.first) + output as i128 * self.down as i128
    }

    /// The output nearest to `input`.
    pub(super) fn index(self, input: u64) -> u64 {
        self.nearest(i128::from(input) * self.up as i128 - i128::from(self.first))
    }

    /// The outputs that last as long as `inputs`.
    pub(super) fn length(self, inputs: u64) -> u64 {
        self.nearest(i128::from(inputs) * self.up as i128)
    }

    /// What a counter of samples shows at the first output, if it showed `count` at the first input.
    pub(super) fn clock(self, count: u64) -> u64 {
        self.nearest(i128::from(count) * self.up as i128 + i128::from(self.first))
    }

    fn nearest(self, place: i128) -> u64 {
        let down = self.down as i128;
        ((place.max(0) + down / 2) / down).try_into().unwrap_or(u64::MAX)
    }

    pub(super) fn rate(self, input: f64) -> f64 {
        input * self.up as f64 / self.down as f64
    }
}

/// The comment in a filter's file, which is the command that made it.
#[derive(Clone, Debug, PartialEq)]
pub struct Design {
    /// Second-order sections, not taps.
    pub is_recursive: bool,
    pub rate: f64,
    arguments: String,
}

const COMMAND: &str = "firnace design ";

impl Design {
    /// `arguments` start with the kind of filter, and hold its `--rate`.
    pub fn of_arguments(arguments: &str) -> Option<Self> {
        let mut words = arguments.split(|c: char| c.is_whitespace() || "=,;\"".contains(c));
        let is_recursive = words.next()? == "butterworth";
        let rate = words.skip_while(|&word| word != "--rate").nth(1)?.parse().ok()?;
        Some(Self { is_recursive, rate, arguments: arguments.into() })
    }

    pub(super) fn of_comment(line: &str) -> Option<Self> {
        Self::of_arguments(line.trim_start_matches(['#', ' ']).strip_prefix(COMMAND)?)
    }
}

impl fmt::Display for Design {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{COMMAND}{}", self.arguments)
    }
}
