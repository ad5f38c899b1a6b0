//! The filter of a channelizer: for each frame, a sum for each branch.
//!
//! Branch `r` of `M` takes the samples whose index is `r` modulo `M`, so a frame's bands are the
//! transform of its sums. After `lcm(M, down)` samples each tap meets the same branch again. Frames that
//! far apart make a *run*, and over a run, taps that far apart are an ordinary convolution: a *chain*.
//! Where `down` divides `M`, a branch is one chain.
//!
//! The order of a sum does not depend on where a call starts, and no tap is padded with zero.

use super::stored::Stored;
use crate::machine::{opaque, unknown_zero};
use crate::thread::index::Divisor;
use crate::thread::phasor::{Shift, phasor};
use crate::{Complex, Number, Plain, Real, Span, Thread, View, unroll};

/// The frames of a run. A thread also loads this many samples, or taps, at a time.
pub const RUN: usize = 16;

/// Where one signal lies among those of a launch.
#[derive(Clone, Copy)]
pub struct Line {
    /// Its first sample.
    pub first: i64,
    /// The distance between its samples.
    pub step: i64,
}

impl Line {
    /// That of a launch with one signal.
    pub const ONLY: Self = Self { first: 0, step: 1 };
}

/// A signal with zeros past its ends, and the real taps that its frames are summed with.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Branches<R> {
    /// The signal.
    pub input: Stored<R>,
    /// The frequency shift of the signal.
    pub shift: Shift,
    /// The signal's length.
    pub samples: i64,
    /// The index of the oldest sample under frame 0.
    pub origin: i64,
    /// `lcm(bands, down)`.
    pub stride: i64,
    /// The reversed taps.
    pub taps: Span<R>,
    /// `stride`, or the number of taps if that is less.
    pub tap_stride: Divisor,
    /// The distance between the frames of a run, or `frames` if that is less.
    pub period: Divisor,
    /// The number of branches.
    pub bands: u32,
    /// The branch of sample `origin`.
    pub oldest_branch: u32,
    /// The samples from one frame to the next.
    pub down: u32,
    /// The number of frames, at most 2^30.
    pub frames: u32,
}

impl<R: Real> Branches<R> {
    /// Frame `step` of a run. It may lie past the last.
    #[inline(always)]
    pub fn frame(&self, run: u32, step: u32) -> u32 {
        let (round, class) = self.period.unravel(run);
        class + (round * RUN as u32 + step) * self.period.count
    }

    /// A branch's sums for the frames of a run. The thread may use [`RUN`] places that lie `apart` from
    /// `staging` on.
    #[inline(always)]
    pub fn sums<M: Thread>(
        &self,
        thread: M,
        line: Line,
        [run, branch]: [u32; 2],
        staging: (M::Shared<Complex<R>>, u32),
    ) -> [Complex<R>; RUN] {
        let (mut sums, frame) = (const { [Complex::ZERO; RUN] }, self.frame(run, 0));
        if frame >= self.frames {
            return sums;
        }
        let ahead = u64::from(self.period.unravel(run).1) * u64::from(self.down);
        let oldest =
            ((ahead + u64::from(self.oldest_branch)) % u64::from(self.bands.max(1))) as u32;
        let mut tap = if branch < oldest { branch + self.bands - oldest } else { branch - oldest };
        while tap < self.tap_stride.count {
            let first = self.origin + i64::from(frame) * i64::from(self.down) + i64::from(tap);
            self.add_chain(thread, line, first, tap, staging, &mut sums);
            tap += self.bands;
        }
        sums
    }

    /// A batch of taps reaches over two batches of samples. So each batch of samples ends the products of
    /// one batch of taps and begins those of the next, and only one of each is in registers.
    #[inline(always)]
    fn add_chain<M: Thread>(
        &self,
        thread: M,
        line: Line,
        mut first: i64,
        mut tap: u32,
        staging: (M::Shared<Complex<R>>, u32),
        sums: &mut [Complex<R>; RUN],
    ) {
        let mut left = self.tap_stride.unravel(self.taps.len() as u32 - 1 - tap).0 + 1;
        let (mut weights, mut has_begun) = (self.weights(thread, tap), false);
        loop {
            let samples = self.batch(thread, line, first, staging);
            if has_begun {
                let live = opaque(left);
                unroll!(q in 0..RUN => if (q as u32) < live {
                    unroll!(i in 0..RUN => if i + q >= RUN {
                        sums[i] = samples[i + q - RUN][0].scale_add(weights[q], sums[i]);
                    });
                });
                if left <= RUN as u32 {
                    return;
                }
                (left, tap) = (left - RUN as u32, tap + RUN as u32 * self.tap_stride.count);
                weights = self.weights(thread, tap);
            }
            unroll!(q in 0..RUN => if (q as u32) < left {
                unroll!(i in 0..RUN => if i + q < RUN {
                    sums[i] = samples[i + q][0].scale_add(weights[q], sums[i]);
                });
            });
            if left == 1 {
                return;
            }
            (first, has_begun) = (first + RUN as i64 * self.stride, true);
        }
    }

    /// A chain's taps from `tap` on. Past its end they are some other tap, so that no load has a test.
    #[inline(always)]
    fn weights<M: Thread>(&self, thread: M, tap: u32) -> [R; RUN] {
        let (taps, last) = (thread.global(self.taps), self.taps.len() as u32 - 1);
        let (mut weights, apart) =
            (const { [R::ZERO; RUN] }, self.tap_stride.count + unknown_zero());
        unroll!(q in 0..RUN => [weights[q]] = taps.look_up((tap + q as u32 * apart).min(last)));
        weights
    }

    /// A chain's samples from `first` on.
    #[inline(always)]
    fn batch<M: Thread>(
        &self,
        thread: M,
        line: Line,
        first: i64,
        (staging, apart): (M::Shared<Complex<R>>, u32),
    ) -> [[Complex<R>; 1]; RUN] {
        // Without the zero, the loop around this would keep an address for each format in registers.
        let zero = unknown_zero();
        let (first, stride) = (first + i64::from(zero), self.stride + i64::from(zero));
        let (place, apart) =
            (self.input.at::<M, Complex<R>>(thread, line.first + first * line.step), apart + zero);
        // Edges and shifts take loops over shared memory, which keeps them out of the registers too.
        let each = 0..opaque(RUN as u32);
        if first >= 0 && first + (RUN as i64 - 1) * stride < self.samples {
            let samples = place.load(stride * line.step, |_| true);
            if !self.shift.turns() {
                return samples;
            }
            unroll!(k in 0..RUN => staging.store(k as u32 * apart, samples[k][0]));
        } else {
            unroll!(k in each.clone(), by 1 => {
                let ahead = i64::from(k) * stride;
                let exists = ((first + ahead) as u64) < self.samples as u64;
                let sample = if exists { place.offset(ahead * line.step).load_one() } else { Complex::ZERO };
                staging.store(k * apart, sample);
            });
        }
        if self.shift.turns() {
            unroll!(k in each, by 1 => {
                let phase = self.shift.from(first + i64::from(k) * stride).phase;
                staging.store(k * apart, staging.load(k * apart) * phasor(phase));
            });
        }
        let (mut samples, apart) = (const { [[Complex::ZERO]; RUN] }, apart + unknown_zero());
        unroll!(k in 0..RUN => samples[k][0] = staging.load(k as u32 * apart));
        samples
    }
}
