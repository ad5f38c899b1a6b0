//! Spectra on the CPU, a frame at a time while it is in cache.

mod engine;
mod forward;
mod inverse;

use std::sync::OnceLock;

use super::frames::{FramedLines, OverlappedLines};
use super::settings::Framing;
use crate::error::Result;
use crate::exec::cache::kept;
use engine::Engine;
pub(super) use engine::frame_nanoseconds;

/// Its tables are made by the first call.
pub(super) enum CpuSpectra {
    Single(OnceLock<Engine<f32>>),
    Double(OnceLock<Engine<f64>>),
}

macro_rules! with_engine {
    ($self:ident, $framing:ident.$run:ident($($argument:ident),*)) => {
        match $self {
            Self::Single(cell) => $run::run(kept(cell, || Engine::new($framing))?, $framing, $($argument),*),
            Self::Double(cell) => $run::run(kept(cell, || Engine::new($framing))?, $framing, $($argument),*),
        }
    };
}

impl CpuSpectra {
    pub fn new(framing: &Framing) -> Self {
        if framing.filter.real_bytes == 4 {
            Self::Single(OnceLock::new())
        } else {
            Self::Double(OnceLock::new())
        }
    }

    pub fn held_bytes(&self) -> usize {
        match self {
            Self::Single(cell) => cell.get().map_or(0, Engine::held_bytes),
            Self::Double(cell) => cell.get().map_or(0, Engine::held_bytes),
        }
    }

    pub fn forward(
        &self,
        framing: &Framing,
        lines: &FramedLines,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        with_engine!(self, framing.forward(lines, input, output))
    }

    pub fn inverse(
        &self,
        framing: &Framing,
        lines: &OverlappedLines,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        with_engine!(self, framing.inverse(lines, input, output))
    }
}
