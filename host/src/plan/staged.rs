//! Recipes that pass through scratch memory, in pieces of bounded size.

use firnace_kernels::block::segment::Packed;

use super::{Offer, Piece, Planner, Recipe, Rows, cheapest};
use crate::problem::Problem;
use crate::settings::Method;

/// Rows in scratch memory start on cache lines, and pieces are whole tiles wide.
const ALIGNMENT: usize = 32;

impl<T: Packed, H> Planner<T, H> {
    pub(super) fn staged(&self, problem: &Problem, scratch_bytes: usize) -> Offer<Recipe> {
        let turned = || self.through_rows(problem, 1, scratch_bytes);
        // A transform gives every output, and the copy out of scratch memory drops the others.
        let thinned = || self.through_rows(problem, self.down, scratch_bytes);
        let may_thin = self.up == 1 && self.down > 1 && self.method != Method::Direct;
        cheapest([(!problem.is_rows()).then(turned).flatten(), may_thin.then(thinned).flatten()])
    }

    fn through_rows(
        &self,
        problem: &Problem,
        thinning: usize,
        scratch_bytes: usize,
    ) -> Offer<Recipe> {
        // A long filter's transforms need scratch memory of their own.
        let for_transforms = if self.taps > 1024 { scratch_bytes / 4 } else { 0 };
        let piece = self.piece(problem, thinning, scratch_bytes - for_transforms);
        let lines = piece.outer * piece.inner;
        let part = Problem { outer: lines, length: (piece.length - 1) * thinning + 1, ..*problem };
        let (rows, cost) = self.rows(&part, self.down / thinning, for_transforms)?;
        if thinning > 1 && !matches!(rows, Rows::Fft(_)) {
            return None;
        }
        let pieces = problem.outer.div_ceil(piece.outer) as f64
            * problem.length.div_ceil(piece.length) as f64
            * problem.inner.div_ceil(piece.inner) as f64;
        let costs = self.costs();
        let copies = costs.transpose(piece.input_bytes) + costs.transpose(piece.output_bytes);
        Some((Recipe::Staged { piece, rows }, pieces * (cost + copies)))
    }

    fn piece(&self, problem: &Problem, thinning: usize, bytes: usize) -> Piece {
        let taps = self.taps as usize;
        let pitches = |length: usize| {
            let samples = ((length - 1) * self.down + taps).div_ceil(self.up) + 1;
            let input = if problem.is_rows() { 0 } else { samples };
            [input, (length - 1) * thinning + 1].map(|pitch| pitch.next_multiple_of(ALIGNMENT))
        };
        let line = |length: usize| pitches(length).iter().sum::<usize>();
        let room = bytes / size_of::<T>();

        // Shorten the lines until a tile's width of them fits, but keep them as long as the filter.
        let mut length = problem.length;
        while length > taps.div_ceil(self.down)
            && line(length) > room / problem.inner.min(ALIGNMENT)
        {
            length = length.div_ceil(2);
        }
        let lines = (room / line(length)).max(1);
        let even = |total: usize, most: usize| total.div_ceil(total.div_ceil(most));
        let inner = match lines / ALIGNMENT {
            _ if lines >= problem.inner => problem.inner,
            0 => lines,
            tiles => even(problem.inner.div_ceil(ALIGNMENT), tiles) * ALIGNMENT,
        };
        // The rows of a piece must take their filters at a constant stride.
        let filters = problem.filters;
        let regular = problem.inner == 1 || filters.per_outer == filters.per_inner * problem.inner;
        let outer =
            if regular && inner == problem.inner { even(problem.outer, lines / inner) } else { 1 };

        let [input_pitch, output_pitch] = pitches(length);
        let [input_bytes, output_bytes] =
            pitches(length).map(|p| outer * inner * p * size_of::<T>());
        Piece {
            outer,
            length,
            inner,
            input_pitch,
            output_pitch,
            thinning,
            input_bytes,
            output_bytes,
        }
    }
}
