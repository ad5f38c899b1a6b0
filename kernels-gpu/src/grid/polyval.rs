//! A polynomial at every element of an array, at the speed of a copy.
//!
//! Tiles are cut where the output is aligned. If the input is aligned there too, a thread moves
//! whole vectors. Otherwise, and in the two end tiles, it moves as many single elements.

use crate::{Real, Shape, Span, Thread, View, horner, unroll, unroll_array};

/// The threads in a block.
pub const THREADS: u32 = 128;

/// The 16-byte loads that a thread has in flight.
pub const VECTORS: usize = 4;

/// The arguments of [`polyval`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PolyvalArguments<R> {
    /// The points.
    pub input: Span<R>,
    /// A value for each point.
    pub output: Span<R>,
    /// From 1 to `u32::MAX` coefficients, highest power first.
    pub coefficients: Span<R>,
}

impl<R: Copy> PolyvalArguments<R> {
    /// The launch that covers the output. No GPU holds an array that one grid cannot cover.
    pub fn shape(&self) -> Shape {
        let bytes = self.output.address() % 16 + self.output.len() * size_of::<R>() as u64;
        let blocks = bytes.div_ceil(u64::from(THREADS) * VECTORS as u64 * 16);
        Shape::new(blocks.try_into().unwrap_or(u32::MAX), THREADS)
    }
}

/// What a thread holds.
type Points<R, const P: usize> = [[R; P]; VECTORS];

/// Where a polynomial's coefficients come from.
pub trait Series<R> {
    /// The polynomial at each of the points, by Horner's rule.
    fn evaluate<const P: usize>(&self, thread: impl Thread, points: &Points<R, P>) -> Points<R, P>;
}

impl<R: Real> Series<R> for Span<R> {
    #[inline(always)]
    fn evaluate<const P: usize>(&self, thread: impl Thread, points: &Points<R, P>) -> Points<R, P> {
        let coefficients = thread.global(*self);
        let mut sums = [[coefficients.load(0); P]; VECTORS];
        unroll!(next in 1..self.len() as u32, by 4 => {
            let coefficient = coefficients.load(next);
            unroll!(k in 0..VECTORS => unroll!(lane in 0..P => {
                sums[k][lane] = sums[k][lane].fma(points[k][lane], coefficient);
            }));
        });
        sums
    }
}

impl<R: Real, const N: usize> Series<R> for [R; N] {
    #[inline(always)]
    fn evaluate<const P: usize>(&self, _: impl Thread, points: &Points<R, P>) -> Points<R, P> {
        unroll_array!(k in 0..VECTORS => unroll_array!(lane in 0..P => horner(self, points[k][lane])))
    }
}

/// Evaluates coefficients from device memory. `P` is the number of elements in 16 bytes.
#[inline(always)]
pub fn polyval<M: Thread, R: Real, const P: usize>(thread: M, arguments: &PolyvalArguments<R>) {
    polyval_from::<M, R, P>(thread, arguments, &arguments.coefficients);
}

/// Evaluates `series`, and ignores the coefficients in `arguments`.
#[inline(always)]
pub fn polyval_from<M: Thread, R: Real, const P: usize>(
    thread: M,
    arguments: &PolyvalArguments<R>,
    series: &impl Series<R>,
) {
    let (input, output) = (thread.global(arguments.input), thread.global(arguments.output));
    let size = THREADS * (VECTORS * P) as u32;
    let first = i64::from(thread.block()) * i64::from(size) - i64::from(output.misalignment());
    let left = arguments.output.len() as i64 - first;
    let inside = (-first).max(0) as u32..left.min(size.into()) as u32;
    let is_vectorised = inside == (0..size) && input.misalignment() == output.misalignment();

    let own = thread.index() * if is_vectorised { P as u32 } else { 1 };
    let (input, output) =
        (input.offset(first + i64::from(own)), output.offset(first + i64::from(own)));
    let at = |k: usize, lane: usize| (k * P + lane) as u32 * THREADS;
    let is_inside = |k, lane| inside.contains(&(own + at(k, lane)));

    let points = if is_vectorised {
        unroll_array!(k in 0..VECTORS => input.load_array::<P>(at(k, 0)))
    } else {
        unroll_array!(k in 0..VECTORS => unroll_array!(lane in 0..P => {
            if is_inside(k, lane) { input.load(at(k, lane)) } else { R::ZERO }
        }))
    };
    let values = series.evaluate(thread, &points);
    if is_vectorised {
        unroll!(k in 0..VECTORS => output.store_array(at(k, 0), values[k]));
    } else {
        unroll!(k in 0..VECTORS => unroll!(lane in 0..P => if is_inside(k, lane) {
            output.store(at(k, lane), values[k][lane]);
        }));
    }
}
