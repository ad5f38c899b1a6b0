//! The choices for one call: whether one kernel does it all, and how it is cut into launches.

use firnace_kernels::block::dft::THREADS;
use firnace_kernels::block::frames::{Detrend, TrendSums};
use firnace_kernels::grid::spectral::fused::NOTE_BYTES;

use super::block_dft::BlockDft;
use super::register_dft::RegisterLayout;
use super::transform::GpuTransform;
use crate::exec::{Cutter, LAUNCH_OUTPUTS};
use crate::ops::spectral::frames::FramedLines;
use crate::ops::spectral::settings::Framing;
use crate::runtime::{DeviceProperties, Memory};

/// The points of a block, in bytes. Interleaved lines may take twice that, for more of each cache line.
const BLOCK_BYTES: usize = 32 << 10;
/// A block sums at most this many frames in the samples' precision.
const MOST_ROUNDS: usize = 64;
/// The partial sums of a mean take no more, however long the signal is.
const MEAN_BYTES: usize = 16 << 20;
/// The points that a thread takes of a frame that blocks share, while there are no more than `MOST_BLOCKS`.
const THREAD_POINTS: usize = 16;
const MOST_BLOCKS: usize = 4096;

/// The shared memory of a block of the kernel `spectra`.
#[derive(Clone, Copy)]
pub(super) struct FusedBlock {
    /// `Some` for the kernels that take a power of two of points.
    pub registers: Option<RegisterLayout>,
    pub slots: u32,
    pub loads_across: bool,
    pub warp_bits: u32,
    pub notes_at: usize,
    pub trends_at: usize,
    pub rows_at: usize,
    pub row_pitch: usize,
    pub bytes: usize,
}

impl FusedBlock {
    /// It depends on no length, so that a stream gives the bits of one call.
    fn fitting(
        framing: &Framing,
        dft: &BlockDft,
        lines: &FramedLines,
        properties: DeviceProperties,
    ) -> Option<Self> {
        let (settings, real_bytes) = (&framing.settings, framing.filter.real_bytes);
        let (signals, loads_across) = (settings.quantity.signals(), lines.problem.inner > 1);
        let wide = if loads_across { dft.slots_in(2 * BLOCK_BYTES).min(3) } else { 0 };
        let wanted = dft.slots_in(BLOCK_BYTES);
        let of = |slots: u32, registers: Option<RegisterLayout>| {
            let warp_bits = if loads_across {
                5_u32.saturating_sub(slots)
            } else {
                (THREADS.ilog2() - slots).min(5)
            };
            let sums = if settings.detrend == Detrend::None { 0 } else { THREADS >> warp_bits };
            let (points, notes, pitch) = match registers {
                // The rows that a warp adds to lie side by side on the banks.
                Some(own) => (own.shared_bytes(), 0, framing.points() + own.lanes().min(16)),
                None => (dft.shared_bytes(slots), (2 * NOTE_BYTES) << slots, framing.bins | 1),
            };
            let notes_at = points.next_multiple_of(16);
            let trends_at = notes_at + notes as usize;
            let end = trends_at + (sums * TrendSums::<f32>::POINTS) as usize * 2 * real_bytes;
            let keeps_rows = settings.averages || settings.bands.is_some();
            let row_pitch = if keeps_rows { pitch * framing.parts() } else { 0 };
            let bytes = end + ((row_pitch * real_bytes) << (slots - signals));
            Self {
                registers,
                slots,
                loads_across,
                warp_bits,
                notes_at,
                trends_at,
                rows_at: if keeps_rows { end } else { 0 },
                row_pitch,
                bytes,
            }
        };
        let general = (signals..=wanted.max(wide).max(signals)).rev().map(|slots| of(slots, None));
        let tuned = RegisterLayout::new(framing, lines).map(|own| of(own.slots, Some(own)));
        tuned
            .into_iter()
            .chain(general)
            .find(|block| block.bytes <= properties.shared_bytes_per_block as usize)
    }
}

/// Where the arrays of a launch lie in scratch memory. Those of the transforms come first.
#[derive(Clone, Copy)]
pub(super) struct ScratchLayout {
    pub trends: usize,
    /// Rows of bins that are yet to be weighed.
    pub bins: usize,
    /// Rows that are yet to be added up.
    pub rows: usize,
    pub totals: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Recipe<'a> {
    pub framing: &'a Framing,
    pub transform: &'a GpuTransform,
    /// `None` if frames go through scratch memory.
    pub fused: Option<FusedBlock>,
    /// The frames that a block sums into one row.
    pub rounds: usize,
    /// The `outer`, the frames and the `inner` of a launch.
    pub piece: [usize; 3],
}

impl<'a> Recipe<'a> {
    pub fn choose(
        framing: &'a Framing,
        transform: &'a GpuTransform,
        lines: &FramedLines,
        properties: DeviceProperties,
        limit: usize,
    ) -> Self {
        let problem = &lines.problem;
        let fused =
            transform.whole().and_then(|dft| FusedBlock::fitting(framing, dft, lines, properties));
        let piece = [
            problem.outer,
            lines.mean.map_or(problem.length, |mean| mean.group.min(problem.length)),
            problem.inner,
        ];
        let mut recipe = Self { framing, transform, fused, rounds: 1, piece };
        let mut limit = limit;
        if let (Some(block), Some(_)) = (fused, lines.mean) {
            (recipe.rounds, limit) = (recipe.rounds_for(block, properties), limit.min(MEAN_BYTES));
        }

        let each = (transform.row_points() * framing.signals())
            .max(framing.bins.max(lines.width) * framing.parts());
        let excess = |piece: &[usize]| {
            let is_countable =
                piece.iter().fold(each, |count, &len| count.saturating_mul(len)) <= LAUNCH_OUTPUTS;
            if is_countable {
                recipe.layout([piece[0], piece[1], piece[2]]).bytes
            } else {
                usize::MAX
            }
        };
        let mut cutter = Cutter::new(&piece, excess);
        for (axis, least) in [(0, 1), (1, recipe.rounds), (2, 1), (1, 1)] {
            cutter.shrink(axis, least, limit);
        }
        Self { piece: [0, 1, 2].map(|axis| cutter.piece[axis]), ..recipe }
    }

    /// As many as fill a whole number of waves of blocks.
    fn rounds_for(&self, block: FusedBlock, properties: DeviceProperties) -> usize {
        let by_registers = if self.framing.filter.real_bytes == 4 { 3 } else { 2 };
        let resident = (properties.shared_bytes_per_block as usize / block.bytes).min(by_registers);
        let at_once = (properties.multiprocessors as usize * resident)
            << (block.slots - self.framing.settings.quantity.signals());
        let [outer, frames, inner] = self.piece;
        let waves = (outer * inner).saturating_mul(frames.div_ceil(MOST_ROUNDS)).div_ceil(at_once);
        frames.div_ceil((waves * at_once / (outer * inner)).max(1))
    }

    /// The blocks that share a frame in scratch memory.
    pub fn blocks_per_frame(&self) -> usize {
        self.framing
            .points()
            .div_ceil(THREADS as usize * THREAD_POINTS)
            .min(MOST_BLOCKS)
            .next_power_of_two()
    }

    /// For launches of up to that shape, whose size can be counted.
    pub fn layout(&self, [outer, frames, inner]: [usize; 3]) -> ScratchLayout {
        let Self { framing, .. } = *self;
        let (settings, real_bytes) = (&framing.settings, framing.filter.real_bytes);
        let (lines, width) = (outer * inner, framing.width() * framing.parts());
        let staged = if self.fused.is_some() { 0 } else { lines * frames };
        let mut end = self.transform.scratch_bytes(staged * framing.signals());
        let mut reserve = |is_needed: bool, bytes: usize| {
            let next = end + if is_needed { bytes.next_multiple_of(Memory::ALIGNMENT) } else { 0 };
            std::mem::replace(&mut end, next)
        };
        let sums = staged
            * framing.signals()
            * self.blocks_per_frame()
            * TrendSums::<f32>::POINTS as usize;
        ScratchLayout {
            trends: reserve(settings.detrend != Detrend::None, sums * 2 * real_bytes),
            bins: reserve(settings.bands.is_some(), staged * framing.bins * real_bytes),
            rows: reserve(
                settings.averages,
                lines * frames.div_ceil(self.rounds) * width * real_bytes,
            ),
            totals: reserve(settings.averages, lines * width * 8),
            bytes: reserve(false, 0),
        }
    }
}
