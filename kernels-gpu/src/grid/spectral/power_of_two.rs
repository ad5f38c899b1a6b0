//! [`spectra`](super::fused::spectra) for a power of two of points, which go from device memory straight into the
//! first pass, and from the last into the outputs.

use super::fused::SpectraArguments;
use crate::block::bins::{Bins, Quantity, magnitude};
use crate::block::dft::weigh;
use crate::block::fft::store_run;
use crate::block::frame_loads::Frame;
use crate::block::frames::{Detrend, TrendSums, windowed};
use crate::block::register_dft::{Butterflies, HELD, Mirrored, RegisterDft};
use crate::machine::unknown_zero;
use crate::thread::phasor::Angle;
use crate::{Complex, Number, Plain, Real, Span, Thread, View, unroll};

/// The bins of a thread: those of its two butterflies, and the middle one of a paired frame.
const BINS: usize = HELD + 1;

/// Where those lie. Bins `2 k` and `2 k + 1` are as far from the first as from the last.
#[derive(Clone, Copy)]
struct OwnBins {
    butterflies: Butterflies,
    last: u32,
}

impl OwnBins {
    #[inline(always)]
    fn number(self, k: usize) -> u32 {
        let low = self.butterflies.bin(k / 2 % 2, k / 4);
        if k.is_multiple_of(2) { low } else { self.last - low }
    }

    /// Calls `visit(k, number)` for each that the thread has.
    #[inline(always)]
    fn for_each(mut self, mut visit: impl FnMut(usize, u32)) {
        // The zero keeps the numbers out of registers until here.
        self.butterflies.step += unknown_zero();
        unroll!(k in 0..BINS => if k < HELD || self.butterflies.is_on_axis {
            visit(k, self.number(k));
        });
    }

    /// Their outputs, but for the phases. A real one is the real part.
    #[inline(always)]
    fn outputs<R: Real>(
        self,
        thread: impl Thread,
        bins: &Bins<R>,
        last: &Mirrored<R>,
    ) -> [Complex<R>; BINS] {
        let mut values = const { [Complex::ZERO; BINS] };
        unroll!(k in 0..HELD / 2 => {
            (values[2 * k], values[2 * k + 1]) = (last.points[k % 2][k / 2], last.image(k % 2, k / 2));
        });
        values[HELD] = (last.points[0][HELD / 4] + last.points[0][HELD / 4]).conj();
        if bins.paired > 0 {
            unroll!(k in 0..HELD / 2 => {
                let pair = [values[2 * k], values[2 * k + 1]];
                [values[2 * k], values[2 * k + 1]] = bins.parted::<true>(thread, self.number(2 * k), pair);
            });
        }
        let gain =
            |k: usize| if k < 2 && self.number(0) == 0 { bins.ends[k] } else { bins.interior };
        match bins.quantity {
            Quantity::Power => {
                unroll!(k in 0..BINS => values[k].re = values[k].norm_sqr() * gain(k))
            }
            Quantity::Magnitude => {
                unroll!(k in 0..BINS => values[k].re = magnitude(values[k]) * gain(k))
            }
            _ => unroll!(k in 0..BINS => values[k] = values[k].scale(gain(k))),
        }
        values
    }
}

impl<R: Real> SpectraArguments<R> {
    /// Waits for the threads of this one's transform.
    #[inline(always)]
    fn wait(&self, thread: impl Thread) {
        if self.is_within_warps() { thread.sync_warp() } else { thread.sync_block() }
    }

    /// Loads a frame and runs the first pass. It gives the points as they were loaded.
    #[inline(always)]
    fn begin<M: Thread, const P: usize, const CONVERTS: bool>(
        &self,
        thread: M,
        dft: RegisterDft<'_, M, R>,
        round: u32,
    ) -> [Complex<R>; HELD] {
        let (share, detrend) = (dft.share, self.frames.detrend);
        let frame = Frame::<_, _, CONVERTS>::new(
            thread,
            &self.frames,
            0,
            self.find(thread, share.slot, round).0,
        );
        let (batch, pivot) = frame.at_once::<HELD>(share, dft.row());
        let mut values = batch.values;
        if detrend != Detrend::None {
            let mut sums = TrendSums::around(pivot);
            batch.add_to(&mut sums, &self.frames);
            sums = self.add_within_warp(thread, sums);
            if !self.is_within_warps() {
                self.leave_sums(thread, share, sums);
                thread.sync_block();
                sums = self.total_sums(thread, share);
            }
            let trend = self.frames.trend(sums);
            if detrend == Detrend::Linear {
                unroll!(k in 0..HELD => values[k] = trend.removed(share.lane + k as u32 * share.lanes, values[k]));
            } else {
                unroll!(k in 0..HELD => values[k] = trend.without_mean(values[k]));
            }
        }
        let window = thread.global(self.window).offset(share.lane.into());
        weigh(&mut values, window, share.lanes, windowed);
        dft.first_pass::<P>(values);
        batch.values
    }
}

/// Computes the rows of a block, of any quantity that takes one signal and has bins. Rows that it keeps must be real.
#[inline(always)]
pub fn power_of_two_spectra<M: Thread, R: Real, const P: usize, const CONVERTS: bool>(
    thread: M,
    arguments: &SpectraArguments<R>,
) {
    let SpectraArguments { bins, output, .. } = arguments;
    for round in 0..arguments.rounds {
        let first = RegisterDft::new(thread, &arguments.dft, arguments.loads_across);
        arguments.begin::<_, P, CONVERTS>(thread, first, round);
        let dft = RegisterDft::new(thread, &arguments.dft, false);
        dft.middle_pass::<false>(
            #[inline(always)]
            || arguments.wait(thread),
        );
        let last = dft.last_pass(bins.paired > 0);
        let own = OwnBins { butterflies: last.butterflies, last: bins.last };
        let values = own.outputs(thread, bins, &last);
        if let (_, Some(index)) = arguments.find(thread, dft.share.slot, round) {
            let row = thread.global(output.values).offset(output.offset(index));
            let kept = arguments.row_in_block(thread, dft.share.slot);
            macro_rules! each {
                (|$k:ident, $number:ident| $body:expr) => {
                    own.for_each(
                        #[inline(always)]
                        |$k, $number| $body,
                    )
                };
            }
            if arguments.rows_at > 0 {
                let mut sums = const { [R::ZERO; BINS] };
                if round > 0 {
                    each!(|k, number| sums[k] = kept.load(number));
                }
                each!(|k, number| kept.store(number, values[k].re + sums[k]));
            } else if bins.quantity != Quantity::Complex {
                each!(|k, number| row.store(number, values[k].re));
            } else if bins.phases.angle == Angle::ZERO {
                each!(|k, number| row.store_array(2 * number, [values[k].re, values[k].im]));
            } else {
                each!(|k, number| {
                    // Loads from a table would all start at once, and spill.
                    let value = values[k] * thread.global(bins.phases.table).load(number);
                    row.store_array(2 * number, [value.re, value.im]);
                });
            }
        }
        arguments.wait(thread);
    }
    if arguments.rows_at > 0 {
        arguments.store(thread);
    }
}

/// Computes the analytic signals of a block's paired frames.
///
/// Parting the bins, turning them by a right angle and joining them again comes to
/// `re(w) conj(Z[-k]) - i im(w) Z[k]`, with the root `w` of bin `k`.
#[inline(always)]
pub fn power_of_two_analytic<M: Thread, R: Real, const P: usize>(
    thread: M,
    arguments: &SpectraArguments<R>,
) {
    let SpectraArguments { bins, output, .. } = arguments;
    let outer = RegisterDft::new(thread, &arguments.dft, arguments.loads_across);
    let samples = arguments.begin::<_, P, false>(thread, outer, 0);
    let dft = RegisterDft::new(thread, &arguments.dft, false);
    dft.middle_pass::<false>(
        #[inline(always)]
        || arguments.wait(thread),
    );
    let last = dft.last_pass(true);
    let mut turned = last;
    unroll!(k in 0..HELD => {
        let (side, k) = (k % 2, k / 2);
        let (own, root) = (last.points[side][k], bins.roots.at::<true>(thread, last.butterflies.bin(side, k)));
        turned.points[side][k] =
            Complex::new(own.im, -own.re).scale_add(root.im, last.image(side, k).conj().scale(root.re));
    });
    if last.butterflies.is_on_axis {
        turned.points[0][0] = Complex::ZERO;
    }
    dft.first_inverse_pass(&turned);
    dft.middle_pass::<true>(
        #[inline(always)]
        || arguments.wait(thread),
    );
    let (turned, share) = (outer.last_inverse_pass::<P>(), outer.share);
    let (_, Some(index)) = arguments.find(thread, share.slot, 0) else { return };
    let row = thread.global(Span::new(output.values.address(), output.values.len() / 2));
    let row = row.offset(output.offset(index) / 2 + 2 * i64::from(share.lane));
    let is_aligned = row.misalignment() == 0;
    unroll!(k in 0..HELD => {
        let pair = [Complex::new(samples[k].re, turned[k].re), Complex::new(samples[k].im, turned[k].im)];
        let to = row.offset((2 * k as u32 * share.lanes).into());
        if is_aligned { store_run::<_, 2, P>(to, pair) } else { store_run::<_, 2, 1>(to, pair) }
    });
}
