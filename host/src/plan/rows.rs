//! Recipes for contiguous rows.

use firnace_kernels::Complex;
use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::{decimate, direct, multipass, overlap_save, polyphase};

use super::{Choice, Offer, Planner, Recipe, Rows, Transforms, cheapest, costs};
use crate::problem::Problem;

/// What a tiled kernel takes at most, so that several blocks share a multiprocessor.
const TILE_BYTES: u32 = 56 << 10;

/// Positions within a transform are 32-bit.
const LONGEST_TRANSFORM: u32 = 1 << 29;

/// The numbers of outer passes that are tried, and whether they are wide.
const OUTER_PASSES: [(u32, bool); 5] = [(1, false), (1, true), (2, false), (3, false), (4, false)];

impl<T: Packed, H> Planner<T, H> {
    /// The fastest way to filter `problem`'s rows, keeping every `down`-th output.
    pub(super) fn rows(&self, problem: &Problem, down: usize, scratch_bytes: usize) -> Offer<Rows> {
        match (self.up, down) {
            (1, 1) => cheapest([self.direct(problem), self.fft(problem, scratch_bytes)]),
            (1, _) => self.decimate(problem),
            _ => self.polyphase(problem),
        }
    }

    /// The recipe for a kernel that holds all the taps, if it can do `problem`.
    pub fn baked(&self, problem: &Problem, name: &'static str) -> Option<Recipe> {
        let (threads, _) =
            Self::tiles(problem, direct::VECTORS, self.kernels.direct.direct.max_threads());
        let suits =
            problem.is_rows() && (self.up, self.down) == (1, 1) && self.allows(Choice::Direct);
        let fits =
            direct::shared_bytes::<T, H>(threads, self.taps) <= self.facts.shared_bytes_per_block;
        (suits && fits).then_some(Recipe::Baked { name, threads })
    }

    fn tile_bytes(&self) -> u32 {
        TILE_BYTES.min(self.facts.shared_bytes_per_block)
    }

    /// The block size and the number of blocks, when a thread sums `vectors` vectors of outputs.
    fn tiles(problem: &Problem, vectors: usize, most: u32) -> (u32, f64) {
        let runs = problem.length.div_ceil(vectors * Self::VECTOR as usize);
        let threads = runs.min(most as usize).next_multiple_of(32);
        (threads as u32, problem.outer as f64 * runs.div_ceil(threads) as f64)
    }

    fn direct(&self, problem: &Problem) -> Offer<Rows> {
        let (threads, blocks) =
            Self::tiles(problem, direct::VECTORS, self.kernels.direct.direct.max_threads());
        // Whole turns of the window.
        let stage = Self::stage(self.taps, 264 * Self::VECTOR);
        let cost = self.costs().direct(blocks, threads, self.taps);
        self.allows(Choice::Direct).then_some((Rows::Direct { threads, stage }, cost))
    }

    fn decimate(&self, problem: &Problem) -> Offer<Rows> {
        if !self.allows(Choice::Decimate) {
            return None;
        }
        let (threads, blocks) = Self::tiles(problem, decimate::VECTORS, decimate::THREADS);
        let down =
            u32::try_from(self.down).ok().filter(|down| down.checked_mul(threads).is_some())?;
        let stage = Self::stage(self.taps.div_ceil(down), 512 * Self::VECTOR);
        let live = down.min(self.taps);
        let mut phases = if stage * down < self.taps { 1 } else { live.min(8).next_power_of_two() };
        while phases > 1
            && decimate::shared_bytes::<T, H>(threads, phases, stage) > self.tile_bytes()
        {
            phases /= 2;
        }
        let cost = self.costs().decimate(blocks, threads, self.taps, live);
        Some((Rows::Decimate { threads, phases, stage }, cost))
    }

    fn polyphase(&self, problem: &Problem) -> Offer<Rows> {
        if !self.allows(Choice::Polyphase) || self.up.max(self.down) > 1 << 14 {
            return None;
        }
        let (up, down) = (self.up as u32, self.down as u32);
        let taps = self.taps.div_ceil(up);
        let shortest = up / num_integer::gcd(up, down);
        let fits = |period: &u32| {
            taps <= TILE_BYTES
                && polyphase::shared_bytes::<T>(period * down / up, taps) <= self.tile_bytes()
        };
        let period = (1..=(256 / shortest).max(1)).rev().map(|n| n * shortest).find(fits)?;
        let threads = period.div_ceil(period.div_ceil(256)).next_multiple_of(32);
        let periods = polyphase::VECTORS * Self::VECTOR as usize;
        let blocks =
            problem.outer as f64 * problem.length.div_ceil(periods * period as usize) as f64;
        let cost = self.costs().polyphase(blocks, period.next_multiple_of(threads), taps);
        Some((Rows::Polyphase { threads, period }, cost))
    }

    fn fft(&self, problem: &Problem, scratch_bytes: usize) -> Offer<Rows> {
        let fits = |radices: &Radices| {
            overlap_save::shared_bytes::<T>(*radices) <= self.facts.shared_bytes_per_block
        };
        let fused = self.kernels.samples.overlap_save.iter().map(|(radices, _)| *radices);
        let fused =
            fused.filter(fits).map(|radices| self.transforms(problem, radices, (0, false), 0));
        // Outer passes cannot win while a quarter of the smallest fused transform holds the filter.
        let long = self.taps > 256 || self.forced.is_some();
        let inner = self.kernels.points.overlap_save.iter().map(|(radices, _)| *radices);
        let multipass = inner.filter(|radices| long && fits(radices)).flat_map(|radices| {
            OUTER_PASSES.map(|outer| self.transforms(problem, radices, outer, scratch_bytes))
        });
        cheapest(fused.chain(multipass))
    }

    fn transforms(
        &self,
        problem: &Problem,
        radices: Radices,
        (levels, wide): (u32, bool),
        scratch_limit: usize,
    ) -> Offer<Rows> {
        let outer =
            self.kernels.samples.outer_radix.pow(levels) * if wide { multipass::WIDE } else { 1 };
        let points = radices.points().checked_mul(outer)?;
        let allowed = self.allows(Choice::Fft { points: radices.points(), levels, wide });
        if !allowed || points > LONGEST_TRANSFORM {
            return None;
        }
        // Whole warps of outputs keep every segment as well aligned as the first.
        let valid = (T::PER_POINT * points).checked_sub(self.taps)? + 1;
        let step = if valid < 32 { valid } else { valid / 32 * 32 };
        let per_row = problem.length.div_ceil(step as usize);
        let count = problem.outer.saturating_mul(per_row);

        let point_bytes = size_of::<Complex<T::Real>>();
        let spectrum_bytes = points as usize * point_bytes;
        let (mut batch, mut scratch_bytes) = (count, 0);
        if levels > 0 {
            let each = spectrum_bytes + 4 * multipass::mark_words::<T>(points, self.taps) as usize;
            batch = count.div_ceil(count.div_ceil((scratch_limit / each).max(1)));
            scratch_bytes = batch * each;
        }
        let outputs = problem.outer as f64 * problem.length as f64;
        let mut cost = match levels {
            0 => self.costs().fused(radices, count as f64, outputs),
            _ => self.costs().multipass(
                radices,
                levels,
                [count as f64 * f64::from(points), outputs],
                count.div_ceil(batch),
            ),
        };

        let table_bytes = self.filters.saturating_mul(spectrum_bytes);
        let taps_bytes = self.filters * self.taps as usize * point_bytes;
        if scratch_bytes > scratch_limit || table_bytes > costs::TABLE_BYTES.max(8 * taps_bytes) {
            // A last resort, and then the smaller the better.
            cost *= (table_bytes as f64).log2();
        }
        Some((
            Rows::Fft(Transforms { radices, levels, wide, points, step, batch, scratch_bytes }),
            cost,
        ))
    }
}
