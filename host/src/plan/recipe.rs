//! How a call runs on a GPU, as plain data.

use std::fmt;

use firnace_kernels::block::fft::Radices;

use super::Choice;
use crate::settings::Method;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recipe {
    /// One thread an output.
    Simple,
    Rows(Rows),
    /// Contiguous rows through the user's kernel of this name.
    Baked {
        name: &'static str,
        threads: u32,
    },
    Column {
        threads: u32,
        walk: u32,
    },
    /// Piece by piece through scratch memory: columns are turned into rows there and back, and
    /// the outputs of a transform are thinned on the way out.
    Staged {
        piece: Piece,
        rows: Rows,
    },
}

/// A way to filter contiguous rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rows {
    Direct { threads: u32, stage: u32 },
    Decimate { threads: u32, phases: u32, stage: u32 },
    Polyphase { threads: u32, period: u32 },
    Fft(Transforms),
}

/// Overlap-save.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Transforms {
    /// The part of a transform that one block does.
    pub radices: Radices,
    /// The outer passes on each side of that. With none, the whole convolution is one launch.
    pub levels: u32,
    /// Whether the one outer pass has a second step.
    pub wide: bool,
    /// The length of a whole transform.
    pub points: u32,
    /// The outputs of a segment.
    pub step: u32,
    /// With outer passes, the transforms in scratch memory at a time.
    pub batch: usize,
    pub scratch_bytes: usize,
}

/// The largest part of a call that is in scratch memory at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
    /// The distance between its rows of samples; 0 if the call's own rows are read in place.
    pub input_pitch: usize,
    /// The distance between its rows of outputs.
    pub output_pitch: usize,
    /// Every how many of those outputs one is kept.
    pub thinning: usize,
    pub input_bytes: usize,
    pub output_bytes: usize,
}

impl Recipe {
    pub fn rows(&self) -> Option<&Rows> {
        match self {
            Self::Rows(rows) | Self::Staged { rows, .. } => Some(rows),
            Self::Simple | Self::Baked { .. } | Self::Column { .. } => None,
        }
    }

    pub fn method(&self) -> Method {
        if matches!(self.rows(), Some(Rows::Fft(_))) { Method::Fft } else { Method::Direct }
    }

    pub fn scratch_bytes(&self) -> usize {
        let staged = match self {
            Self::Staged { piece, .. } => piece.input_bytes + piece.output_bytes,
            _ => 0,
        };
        match self.rows() {
            Some(Rows::Fft(transforms)) => staged + transforms.scratch_bytes,
            _ => staged,
        }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Simple => write!(f, "kernel {}", Choice::Simple.name()),
            Self::Column { threads, .. } => {
                write!(f, "kernel {} in blocks of {threads}", Choice::Column.name())
            }
            Self::Baked { name, threads } => {
                write!(f, "baked kernel {name} in blocks of {threads}")
            }
            Self::Rows(rows) => write!(f, "{rows}"),
            Self::Staged { rows, .. } => write!(f, "{rows}, through scratch memory"),
        }
    }
}

impl fmt::Display for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (choice, threads) = match *self {
            Self::Direct { threads, .. } => (Choice::Direct, threads),
            Self::Decimate { threads, .. } => (Choice::Decimate, threads),
            Self::Polyphase { threads, .. } => (Choice::Polyphase, threads),
            Self::Fft(Transforms { radices, levels, wide, points, step, .. }) => {
                let name = Choice::Fft { points: radices.points(), levels, wide }.name();
                return write!(f, "kernel {name} with {step} outputs from {points} points");
            }
        };
        write!(f, "kernel {} in blocks of {threads}", choice.name())
    }
}
