//! The layout and the tables of the kernels for a power of two of points.

use firnace_kernels::block::bins::{Phasors, Quantity};
use firnace_kernels::block::dft::{Dft, THREADS};
use firnace_kernels::block::register_dft::{COLUMNS, HELD, OUTER_COLUMNS, SIZES, row_pitch};
use firnace_kernels::thread::phasor::Angle;
use firnace_kernels::{Real, Span};

use super::block_dft::BANK_BYTES;
use super::factors::phasor;
use super::tables::{Session, TableName};
use crate::error::Result;
use crate::ops::spectral::frames::FramedLines;
use crate::ops::spectral::settings::Framing;

const TWIDDLES: usize = (HELD.ilog2() * COLUMNS) as usize;

#[derive(Clone, Copy)]
pub(super) struct RegisterLayout {
    points: usize,
    /// The transforms of a block, as a power of two.
    pub slots: u32,
    /// The distance between them.
    pitch: usize,
    point_bytes: usize,
}

impl RegisterLayout {
    /// `None` if these frames need the general kernel.
    pub fn new(framing: &Framing, lines: &FramedLines) -> Option<Self> {
        let (settings, points) = (&framing.settings, framing.points());
        let converts = lines.problem.conversion.input.is_some();
        let has_kernel = match settings.quantity {
            _ if converts && framing.filter.real_bytes == 8 => false,
            Quantity::Cross => false,
            Quantity::Complex if settings.averages => false,
            Quantity::Analytic => settings.len == settings.size && !converts,
            _ => settings.transforms && settings.imaginary.is_empty(),
        };
        if !(has_kernel && points.is_power_of_two() && (SIZES[0]..=SIZES[1]).contains(&points)) {
            return None;
        }
        let (lanes, point_bytes) = (points / HELD, 2 * framing.filter.real_bytes);
        let (slots, banks) = ((THREADS as usize / lanes).ilog2(), BANK_BYTES / point_bytes);
        // The transforms that one access meets start on evenly spaced banks.
        let gap = match lines.problem.inner {
            1 => banks / 2,
            _ => (banks >> slots).max(16 / point_bytes),
        };
        let pitch = lanes * row_pitch(point_bytes) as usize + gap;
        Some(Self { points, slots, pitch, point_bytes })
    }

    /// The threads of a transform.
    pub fn lanes(&self) -> usize {
        self.points / HELD
    }

    pub fn shared_bytes(&self) -> usize {
        (self.pitch * self.point_bytes) << self.slots
    }

    /// At most, with the roots of the analytic signal.
    pub fn table_bytes(&self) -> usize {
        (TWIDDLES + self.points) * self.point_bytes
    }

    pub fn arguments<R: Real>(&self, session: Session<'_>) -> Result<Dft<R>> {
        let twiddle = |index: usize| {
            let (power, column) = (index / COLUMNS as usize, index % COLUMNS as usize);
            let (column, size) = match column.checked_sub(OUTER_COLUMNS as usize) {
                Some(column) => (column, 2 * self.lanes()),
                None => (column, self.points),
            };
            phasor(Angle::new(-1, size as u32), column << power)
        };
        Ok(Dft {
            places: Span::new(0, 0),
            factors: session.table_of(TableName::Twiddles, TWIDDLES, twiddle)?,
            passes: 0,
            points: self.points as u32,
            gaps: 0,
            outputs: 0,
            pitch: self.pitch as u32,
            slots: self.slots,
        })
    }

    /// Those of the analytic signal, which also scale its inverse transform.
    pub fn roots<R: Real>(&self, session: Session<'_>) -> Result<Phasors<R>> {
        let angle = Angle::new(-1, 2 * self.points as u32);
        let root = |bin| phasor(angle, bin) / self.points as f64;
        Ok(Phasors { angle, table: session.table_of(TableName::Roots, self.points, root)? })
    }
}
