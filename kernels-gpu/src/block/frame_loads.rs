//! Loading the points of one frame.

use super::dft::Share;
use super::frames::{Detrend, Frames, TrendSums, median};
use super::signal::Extent;
use super::stored::Stored;
use crate::machine::{opaque, unknown_zero};
use crate::{Complex, Number, Plain, Real, Span, Thread, View, unroll};

/// The loads that a thread keeps in flight.
pub const BATCH: usize = 8;

/// Points that a thread has loaded together.
pub struct Batch<R, const N: usize = BATCH> {
    first: u32,
    step: u32,
    /// How far past the first there are points, unless all are.
    left: Option<u32>,
    /// The points.
    pub values: [Complex<R>; N],
}

impl<R: Real, const N: usize> Batch<R, N> {
    #[inline(always)]
    fn empty(first: u32, step: u32, left: Option<u32>) -> Self {
        // The top bit is 0. Adding it keeps the multiples of the step out of registers between batches.
        Self { first, step: step + (first >> 31), left, values: [Complex::ZERO; N] }
    }

    #[inline(always)]
    fn has(&self, k: usize) -> bool {
        k == 0 || self.left.is_none_or(|left| k as u32 * self.step < left)
    }

    /// Calls `visit(number, point)` for each.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(u32, Complex<R>)) {
        self.zip(
            &self.values,
            #[inline(always)]
            |number, point, _| visit(number, point),
        );
    }

    /// What `change` gives for the number of each.
    #[inline(always)]
    pub fn map(&self, change: impl Fn(u32) -> Complex<R>) -> [Complex<R>; N] {
        let mut changed = self.values;
        unroll!(k in 0..N => if self.has(k) {
            changed[k] = change(self.first + k as u32 * self.step);
        });
        changed
    }

    /// Calls `visit(number, point, other)` for each.
    #[inline(always)]
    pub fn zip(
        &self,
        others: &[Complex<R>; N],
        mut visit: impl FnMut(u32, Complex<R>, Complex<R>),
    ) {
        unroll!(k in 0..N => if self.has(k) {
            visit(self.first + k as u32 * self.step, self.values[k], others[k]);
        });
    }

    /// Adds them to the sums for a trend.
    #[inline(always)]
    pub fn add_to(
        &self,
        TrendSums { pivot, plain, moment }: &mut TrendSums<R>,
        frames: &Frames<R>,
    ) {
        match frames.detrend {
            Detrend::None => {}
            Detrend::Constant => self.for_each(
                #[inline(always)]
                |_, value| *plain = *plain + (value - *pivot),
            ),
            Detrend::Linear => {
                // With the zero, the differences are not made before the branch, where all would need registers.
                let zero = R::from_parts(|_| unknown_zero().into());
                let pivot = *pivot + Complex::new(zero, zero);
                self.for_each(
                    #[inline(always)]
                    |point, value| {
                        *plain = *plain + (value - pivot);
                        *moment = (value - pivot).scale_add(frames.position(point), *moment)
                    },
                )
            }
        }
    }
}

/// One of some [`Frames`]. Unless it `CONVERTS`, its samples are stored as reals `R` that need no scaling.
#[derive(Clone, Copy)]
pub struct Frame<'a, M, R, const CONVERTS: bool> {
    thread: M,
    frames: &'a Frames<R>,
    /// Where its first sample would lie in the array, and its index in its line.
    start: i64,
    first: i64,
}

impl<'a, M: Thread, R: Real, const CONVERTS: bool> Frame<'a, M, R, CONVERTS> {
    /// That of a signal, at an index along `outer`, the frames and `inner`.
    #[inline(always)]
    pub fn new(thread: M, frames: &'a Frames<R>, signal: u32, index: [u32; 3]) -> Self {
        let [signal, outer, frame, column] = [signal, index[0], index[1], index[2]].map(i64::from);
        let line = signal * frames.strides[0] + outer * frames.strides[1] + column;
        let first = frames.origin + frame * i64::from(frames.hop);
        Self::at(thread, frames, [line + first * frames.strides[2], first])
    }

    /// The inverse of [`Frame::place`].
    #[inline(always)]
    pub fn at(thread: M, frames: &'a Frames<R>, [start, first]: [i64; 2]) -> Self {
        Self { thread, frames, start, first }
    }

    /// What another thread needs to find it.
    #[inline(always)]
    pub fn place(&self) -> [i64; 2] {
        [self.start, self.first]
    }

    #[inline(always)]
    fn is_inside(&self) -> bool {
        self.first >= 0 && self.first + i64::from(self.frames.len) <= self.frames.extent.samples
    }

    /// A real of an array that needs no conversion.
    #[inline(always)]
    fn reals(&self, array: &Stored<R>, index: i64) -> M::Global<R> {
        let span = Span::new(array.bytes.address(), array.bytes.len() / size_of::<R>() as u64);
        self.thread.global(span).offset(index)
    }

    /// A sample of the line, counted from the frame's first.
    #[inline(always)]
    fn stored(&self, index: i64) -> Complex<R> {
        let (input, element) = (&self.frames.input, self.start + index * self.frames.strides[2]);
        if const { CONVERTS } {
            return input.at(self.thread, element).load_one();
        }
        let [re, im] = match input.is_paired {
            true => self.reals(input, 2 * element).load_array(0),
            false => [self.reals(input, element).load(0), R::ZERO],
        };
        Complex::new(re, im)
    }

    /// A sample of the frame.
    #[inline(always)]
    fn sample(&self, index: u32) -> Complex<R> {
        // Without the zero, what the edge rule works out would take registers from all frames.
        let samples = self.frames.extent.samples + i64::from(unknown_zero());
        match (Extent { samples, ..self.frames.extent }).source(self.first + i64::from(index)) {
            Some(index) => self.stored(index - self.first),
            None => self.frames.extent.fill,
        }
    }

    /// The pivot of its [`TrendSums`], or 0 without detrending.
    #[inline(always)]
    pub fn pivot(&self) -> Complex<R> {
        self.pivot_by::<false>()
    }

    /// [`Self::pivot`], with no code for the edge rule if the frame `IS_INSIDE` its line.
    #[inline(always)]
    fn pivot_by<const IS_INSIDE: bool>(&self) -> Complex<R> {
        let &Frames { mut pivots, detrend, paired, .. } = self.frames;
        let mut samples = [Complex::ZERO; 3];
        let is_quick = const { !CONVERTS }
            && detrend != Detrend::None
            && (IS_INSIDE || self.is_inside() && !self.frames.input.is_paired);
        if is_quick {
            unroll!(k in 0..3 => samples[k] = self.stored(pivots[k].into()));
        }
        for _ in 0..if is_quick || detrend == Detrend::None { 0 } else { 3 + unknown_zero() } {
            (samples, pivots) =
                ([samples[1], samples[2], self.sample(pivots[0])], [pivots[1], pivots[2], 0]);
        }
        let re = median(samples.map(|sample| sample.re));
        Complex::new(re, if paired > 0 { re } else { median(samples.map(|sample| sample.im)) })
    }

    /// Fills a batch that lies within the line.
    #[inline(always)]
    fn filled<const N: usize>(&self, mut batch: Batch<R, N>) -> Batch<R, N> {
        let &Frames { ref points, strides, paired, merged, step, .. } = self.frames;
        let first = (self.start >> merged) + step * i64::from(batch.first);
        let distance = step * i64::from(batch.step);
        if const { CONVERTS } {
            // Two rounds of one load take half the code of two. The odd samples come first.
            for half in (0..opaque(1 + paired - merged)).rev() {
                let place = points.at(self.thread, first + i64::from(half) * strides[2]);
                let loaded: [[Complex<R>; 1]; N] = place.load(distance, |k| batch.has(k));
                unroll!(k in 0..N => {
                    let ([value], earlier) = (loaded[k], batch.values[k].re);
                    batch.values[k] = Complex::new(value.re, if paired > merged { earlier } else { value.im });
                });
            }
        } else if points.is_paired {
            let from = self.reals(points, 2 * first);
            unroll!(k in 0..N => if batch.has(k) {
                [batch.values[k].re, batch.values[k].im] = from.offset(2 * k as i64 * distance).load_array(0);
            });
        } else {
            let from = self.reals(points, first);
            unroll!(k in 0..N => if batch.has(k) {
                let from = from.offset(k as i64 * distance);
                batch.values[k] = Complex::new(from.load(0), from.offset(strides[2] * i64::from(paired)).load(0));
            });
            unroll!(k in 0..N => batch.values[k].im = if paired > 0 { batch.values[k].im } else { R::ZERO });
        }
        batch
    }

    /// A thread's whole `share` of `N` points, and the [pivot](Self::pivot), which is also the padding.
    ///
    /// Those of a frame that is padded or converted, or reaches past its line, pass through `staging`.
    #[inline(always)]
    pub fn at_once<const N: usize>(
        &self,
        share: Share,
        staging: impl View<Complex<R>>,
    ) -> (Batch<R, N>, Complex<R>) {
        let count = N as u32 * share.lanes;
        let is_whole = const { !CONVERTS }
            && self.is_inside()
            && self.frames.len >> self.frames.paired == count;
        let mut batch = Batch::empty(share.lane, share.lanes, None);
        let pivot;
        if is_whole {
            // The loads of both are in flight together, unless doubles leave no registers for that.
            let early =
                if const { size_of::<R>() == 8 } { Some(self.pivot_by::<true>()) } else { None };
            batch = self.filled(batch);
            pivot = early.unwrap_or_else(
                #[inline(always)]
                || self.pivot_by::<true>(),
            );
        } else {
            let shift = share.lanes.trailing_zeros();
            pivot = self.pivot();
            self.for_points(
                share,
                count,
                pivot,
                #[inline(always)]
                |batch| {
                    batch.for_each(
                        #[inline(always)]
                        |point, value| staging.store(point >> shift, value),
                    )
                },
            );
            unroll!(k in 0..N => batch.values[k] = staging.load(k as u32));
        }
        (batch, pivot)
    }

    /// Visits a thread's `share` of `count` points. Past the frame's end they are `padding`.
    #[inline(always)]
    pub fn for_points(
        &self,
        Share { lane: mut point, lanes, .. }: Share,
        count: u32,
        padding: Complex<R>,
        mut visit: impl FnMut(&Batch<R>),
    ) {
        let (&Frames { len, paired, .. }, span) = (self.frames, BATCH as u32 * lanes);
        let whole = if self.is_inside() { len >> paired } else { 0 };
        // A full batch has no test among its loads.
        while const { !CONVERTS } && point + span - lanes < whole {
            visit(&self.filled(Batch::empty(point, lanes, None)));
            point += span;
        }
        while point < whole {
            let left = whole - point;
            visit(&self.filled(Batch::empty(point, lanes, Some(left))));
            point += span.min((left + lanes - 1) & !(lanes - 1));
        }
        while point < count {
            let (mut batch, mut value, mut index) =
                (Batch::<R>::empty(point, 0, Some(0)), padding, point << paired);
            while index < len.min((point + 1) << paired) {
                let sample = self.sample(index);
                value = match (paired, index & 1) {
                    (0, _) => sample,
                    (_, 0) => Complex::new(sample.re, value.im),
                    _ => Complex::new(value.re, sample.re),
                };
                index += 1;
            }
            batch.values[0] = value;
            visit(&batch);
            point += lanes;
        }
    }
}
