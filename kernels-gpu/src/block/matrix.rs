//! Moving short runs of many lines between device memory and a matrix in shared memory.
//!
//! The matrix has a *column* for each of `width` neighbouring lines in each of `runs` runs, and the
//! `rows` of a column lie together. Neighbouring threads take neighbouring lines, then neighbouring
//! rows, and each walks down a few evenly spaced elements. So any layout is read in whole sectors.

use super::signal::for_strided;
use crate::{Plain, Thread, View, unroll};

/// Division of small numbers by one multiplication. Their product must be under 2^31.
#[derive(Clone, Copy)]
struct SmallDivisor {
    by: u32,
    reciprocal: u32,
}

impl SmallDivisor {
    #[inline(always)]
    fn new(by: u32) -> Self {
        Self { by, reciprocal: (1 << 31) / by.max(1) + 1 }
    }

    #[inline(always)]
    fn unravel(self, index: u32) -> (u32, u32) {
        let quotient = ((u64::from(2 * index) * u64::from(self.reciprocal)) >> 32) as u32;
        (quotient, index - quotient * self.by)
    }
}

/// The shape of a matrix.
#[derive(Clone, Copy)]
pub struct Matrix {
    /// The neighbouring lines.
    pub width: u32,
    /// The runs.
    pub runs: u32,
    /// The elements of a column.
    pub rows: u32,
    /// The distance between columns. It is odd, so that neighbours start in different banks.
    pub pitch: u32,
}

/// A few evenly spaced elements of one line of a matrix. Each pair is a run and a row.
pub struct Walk {
    /// The line.
    pub across: u32,
    /// The first element.
    pub first: [u32; 2],
    /// The distance to the next.
    pub step: [u32; 2],
    /// The number of elements, at least 1.
    pub count: u32,
    /// The first one's place in shared memory, and the distance to the next.
    pub places: [u32; 2],
}

impl Matrix {
    /// Calls `visit` for the thread's share of walks of up to `most` elements. They go over the runs if there are `enough`.
    #[inline(always)]
    pub fn walks(&self, thread: impl Thread, [enough, most]: [u32; 2], visit: impl Fn(Walk)) {
        let over_runs = self.runs >= enough;
        let (spread, walked) =
            if over_runs { (self.rows, self.runs) } else { (self.runs, self.rows) };
        let parts = walked.div_ceil(most);
        let (shortest, longer) = SmallDivisor::new(parts).unravel(walked);
        let (by_width, by_spread) = (SmallDivisor::new(self.width), SmallDivisor::new(spread));
        let place = |[run, row]: [u32; 2]| run * self.width * self.pitch + row;
        for_strided(
            thread.index(),
            self.width * spread * parts,
            thread.block_size(),
            #[inline(always)]
            |task| {
                let (rest, across) = by_width.unravel(task);
                let (part, other) = by_spread.unravel(rest);
                let (first, step) = if over_runs {
                    ([part, other], [parts, 0])
                } else {
                    ([other, part], [0, parts])
                };
                let places = [place(first) + across * self.pitch, place(step)];
                visit(Walk {
                    across,
                    first,
                    step,
                    count: shortest + u32::from(part < longer),
                    places,
                });
            },
        );
    }
}

/// Copies `count` elements, at most `V * P`, with all loads in flight at once. Each side is a place
/// and the distance to the next.
#[inline(always)]
pub fn copy_strided<T: Plain, const P: usize, const V: usize>(
    count: u32,
    (mut from, from_step): (impl View<T>, i64),
    (mut to, to_step): (impl View<T>, i64),
) {
    let mut values = const { [[T::ZERO; P]; V] };
    macro_rules! copy {
        ($is_live:expr) => {{
            // Past the last it reads that again, since a test would make each load wait.
            unroll!(k in 0..V => unroll!(at in 0..P => {
                values[k][at] = from.load(0);
                if $is_live(k * P + at + 1) {
                    from = from.offset(from_step);
                }
            }));
            unroll!(k in 0..V => unroll!(at in 0..P => {
                if $is_live(k * P + at) {
                    to.store(0, values[k][at]);
                }
                to = to.offset(to_step);
            }));
        }};
    }
    if count == (V * P) as u32 {
        copy!(|_| true);
    } else if count > 0 {
        copy!(|index| (index as u32) < count);
    }
}
