//! What each kernel costs. Every crossover of the planner follows from this one table.
//!
//! Each figure stands beside the measurement that it is fitted to: `firnace bench` on an H100, in
//! copies of the 256 MiB input. One copy is 47 million cycles of a single multiprocessor.

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::strip;
use firnace_kernels::grid::{decimate, direct, polyphase};

use super::Facts;

/// The longest filters that go over an image in one pass: separable-33 takes 2.26, as two passes do.
pub(super) const SEPARABLE_TAPS: u32 = 33;

/// Spectra may take this much, or eight times what the taps do, before a recipe is a last resort.
pub(super) const TABLE_BYTES: usize = 64 << 20;

/// A copy takes 0.180 ms on 132 multiprocessors at 1.98 GHz.
const BYTES_PER_CYCLE: f64 = 11.4;

/// The instructions that a multiprocessor issues in a cycle, over all threads.
const LANES: f64 = 128.0;

/// The gap between two launches: 2 µs.
const LAUNCH: f64 = 4000.0;

/// Storing one byte of a transform's outputs.
const STORE: f64 = 0.05;

/// A block's transform: the cycles that it keeps a busy multiprocessor, the cycles that it takes
/// alone, and the fewest copies that its kernel ever costs.
const fn transform(double: bool, points: u32) -> (f64, f64, f64) {
    match (double, points) {
        // f32-512 1.02, f32-768 1.11, f32-1024 1.32
        (false, 1024) => (720.0, 6000.0, 1.025),
        // f32-512 1.06, f32-1024 1.08, f32-2049 1.17, f32-4096 1.66
        (false, 4096) => (3700.0, 9000.0, 1.06),
        // f32-1024 1.14, f32-2049 1.17, f32-4096 1.29, f32-8192 1.82
        (false, 8192) => (8400.0, 13_000.0, 1.14),
        // f32-4096 1.46, f32-8192 1.61, f32-16384 2.24
        (false, _) => (21_800.0, 24_000.0, 1.4),
        // f64-1024 1.05, f64-2049 1.47
        (true, 2048) => (3200.0, 8000.0, 1.05),
        // f64-1024 1.11, f64-2049 1.20, f64-4096 1.64
        (true, 4096) => (7500.0, 12_000.0, 1.10),
        // f64-4096 1.52, f64-8192 2.08
        (true, _) => (19_800.0, 24_000.0, 1.45),
    }
}

/// The copies of its points that a block's transform costs between outer passes. It reads as much
/// spectrum as it does points, but finds some of the points still cached.
const fn inner_copies(double: bool, points: u32) -> f64 {
    match (double, points) {
        // f32-32768 3.57
        (false, 1024) => 1.11,
        // f32-32768 3.37, f32-131072 3.58
        (false, 4096) => 1.13,
        // f32-200000 3.80, f32-524288 4.27
        (false, 8192) => 1.33,
        // f32-524288 4.42, f32-1048576 4.88
        (false, _) => 1.7,
        // f64-16384 3.24
        (true, 2048) => 0.95,
        // f64-131072 3.94
        (true, 4096) => 1.06,
        // f64-131072 4.15
        (true, _) => 1.48,
    }
}

/// Estimates in cycles of the card's clock.
pub(super) struct Costs {
    multiprocessors: f64,
    sample_bytes: f64,
    point_bytes: f64,
    /// The issue slots of one multiply-add.
    multiply: f64,
}

impl Costs {
    pub fn new<T: Packed, H>(facts: Facts) -> Self {
        let real = size_of::<T::Real>();
        Self {
            multiprocessors: facts.multiprocessors.into(),
            sample_bytes: size_of::<T>() as f64,
            point_bytes: 2.0 * real as f64,
            multiply: (size_of::<T>() / real * size_of::<H>() / 4) as f64,
        }
    }

    /// A launch whose blocks take `busy` cycles in all, and `alone` each on an idle multiprocessor.
    fn launch(&self, busy: f64, alone: f64) -> f64 {
        LAUNCH + alone + busy / self.multiprocessors
    }

    /// Threads that each move `vectors` of 16 bytes and fill `slots` issue slots.
    fn threads(&self, threads: f64, vectors: usize, slots: f64) -> f64 {
        let (memory, arithmetic) = (16.0 * vectors as f64 / BYTES_PER_CYCLE, slots / LANES);
        // The two overlap, but not perfectly where they are alike.
        let each = (memory.powi(8) + arithmetic.powi(8)).sqrt().sqrt().sqrt();
        self.launch(threads * each, 2000.0 + slots)
    }

    /// The issue slots of `taps` taps on `vectors` of outputs.
    fn products(&self, taps: u32, vectors: usize) -> f64 {
        f64::from(taps) * vectors as f64 * 16.0 / self.sample_bytes * self.multiply
    }

    /// f32-16 6.9.
    pub fn simple(&self, outputs: f64, taps: f64) -> f64 {
        self.launch(outputs * (300.0 + 20.0 * taps) / LANES, 1000.0 + 100.0 * taps)
    }

    /// direct-17 1.01, direct-31 1.11, direct-48 1.21, direct-1024 14.4.
    pub fn direct(&self, blocks: f64, threads: u32, taps: u32) -> f64 {
        let slots = 950.0 + 1.22 * self.products(taps, direct::VECTORS);
        self.threads(blocks * f64::from(threads), 2 * direct::VECTORS, slots)
    }

    /// columns-17 1.09, columns-65 1.40, columns-129 2.8.
    pub fn column(&self, blocks: f64, threads: u32, taps: u32) -> f64 {
        let slots = 500.0 + 1.7 * self.products(taps, strip::ROWS);
        self.threads(blocks * f64::from(threads), 2 * strip::ROWS, slots)
    }

    /// decimate-8 0.69; 4016 taps by 80, 1.85.
    pub fn decimate(&self, blocks: f64, threads: u32, taps: u32, phases: u32) -> f64 {
        let slots =
            300.0 + 400.0 * f64::from(phases) + 2.4 * self.products(taps, decimate::VECTORS);
        self.threads(blocks * f64::from(threads), (phases as usize + 1) * decimate::VECTORS, slots)
    }

    /// resample-160-147 1.62. Shared memory sets the pace, and moves the same bytes for every type.
    pub fn polyphase(&self, blocks: f64, period: u32, taps_per_phase: u32) -> f64 {
        let slots = 600.0 + 74.0 * f64::from(taps_per_phase);
        self.threads(blocks * f64::from(period), 2 * polyphase::VECTORS, slots)
    }

    /// Interleaved stereo with 17 taps 3.4, of which the filter is 1.0.
    pub fn transpose(&self, bytes: usize) -> f64 {
        if bytes == 0 { 0.0 } else { self.launch(2.3 * bytes as f64 / BYTES_PER_CYCLE, 2000.0) }
    }

    /// One launch of `blocks` transforms that give `outputs` in all.
    pub fn fused(&self, radices: Radices, blocks: f64, outputs: f64) -> f64 {
        let (busy, alone, copies) = transform(self.point_bytes > 8.0, radices.points());
        let bytes = outputs * self.sample_bytes;
        self.launch(
            (blocks * busy + STORE * bytes).max(2.0 * copies * bytes / BYTES_PER_CYCLE),
            alone,
        )
    }

    /// `points` in `batches` for `outputs`, each outer pass at the speed of a copy.
    pub fn multipass(
        &self,
        radices: Radices,
        levels: u32,
        [points, outputs]: [f64; 2],
        batches: usize,
    ) -> f64 {
        let double = self.point_bytes > 8.0;
        let bytes = points / batches as f64 * self.point_bytes;
        let copies = inner_copies(double, radices.points());
        let alone = transform(double, radices.points()).1;
        let inner = self.launch(2.0 * copies * bytes / BYTES_PER_CYCLE, alone);
        let pass = |moved: f64| self.launch(1.03 * moved / BYTES_PER_CYCLE, 4000.0);
        let outermost = pass(bytes + outputs / batches as f64 * self.sample_bytes);
        let outer = outermost + f64::from(levels - 1) * pass(2.0 * bytes);
        batches as f64 * (LAUNCH + inner + 2.0 * outer)
    }
}
