//! The transforms of one size, and the memory that they work in.

use std::sync::{Arc, OnceLock};

use bytemuck::{cast_slice, cast_slice_mut};
use firnace_kernels::block::bins::Quantity;
use firnace_kernels::thread::phasor::Angle;
use num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner};

use crate::error::Result;
use crate::exec::pool::{Buffer, Held, Pool};
use crate::exec::simd::Real;
use crate::ops::spectral::settings::Framing;
use crate::ops::spectral::sizes::is_smooth;
use crate::size;

// Fitted: the nanoseconds of one real `f32` frame on one core.
const NS_PER_FRAME: f64 = 60.0;
const NS_PER_SAMPLE: f64 = 1.0;
const NS_PER_SAMPLE_STAGE: f64 = 0.1;

/// The points that `rustfft` keeps for each of a transform, at the most. Bluestein's algorithm takes these.
const TABLE_POINTS: usize = 6;

/// About how long a frame takes one core.
pub(crate) fn frame_nanoseconds(framing: &Framing) -> f64 {
    let (size, wide) = (framing.settings.size as f64, (framing.filter.real_bytes / 4) as f64);
    let is_twice = framing.signals() > 1 || framing.settings.quantity == Quantity::Analytic;
    let transforms = f64::from((1 + u8::from(is_twice)) << u8::from(framing.settings.is_two_sided));
    NS_PER_FRAME + transforms * wide * size * (NS_PER_SAMPLE + NS_PER_SAMPLE_STAGE * size.log2())
}

pub(crate) struct Engine<R> {
    size: usize,
    /// The reals in a sample of a transform.
    pub parts: usize,
    real_forward: OnceLock<Arc<dyn RealToComplex<R>>>,
    real_inverse: OnceLock<Arc<dyn ComplexToReal<R>>>,
    /// Forwards and backwards.
    complex: [OnceLock<Arc<dyn Fft<R>>>; 2],
    /// With its scale, and as many reals for each sample as a transform has.
    pub window: Vec<R>,
    /// Empty, or the factors that move the origin of time.
    pub phases: Vec<Complex<R>>,
    pub(super) scratch: Pool<FrameScratch<R>>,
}

#[derive(Default)]
pub(super) struct FrameScratch<R> {
    pub gathered: Buffer<R>,
    pub lines: Buffer<R>,
    pub frame: Buffer<R>,
    pub bins: Buffer<R>,
    pub spare: Buffer<R>,
}

impl<R> Held for FrameScratch<R> {
    fn held_bytes(&self) -> usize {
        [&self.gathered, &self.lines, &self.frame, &self.bins, &self.spare]
            .into_iter()
            .map(Held::held_bytes)
            .sum()
    }
}

impl<R: Real> Engine<R> {
    pub(super) fn new(framing: &Framing) -> Result<Self> {
        let (settings, step) = (&framing.settings, framing.phase_step());
        let parts = 1 + usize::from(settings.is_two_sided);
        let mut window = size::zeros(parts * settings.len)?;
        for (sample, reals) in window.chunks_exact_mut(parts).enumerate() {
            let value = framing.window(sample) * settings.scale;
            reals.copy_from_slice(&[value.re, value.im].map(R::round_from)[..parts]);
        }
        let mut phases = size::zeros(if step == Angle::ZERO { 0 } else { framing.bins })?;
        for (bin, phase) in phases.iter_mut().enumerate() {
            let point = step.times::<f64>(bin as u32);
            *phase = Complex::new(R::round_from(point.re), R::round_from(point.im));
        }
        let (real_forward, real_inverse, complex, scratch) = Default::default();
        Ok(Self {
            size: settings.size,
            parts,
            real_forward,
            real_inverse,
            complex,
            window,
            phases,
            scratch,
        })
    }

    pub(super) fn held_bytes(&self) -> usize {
        let points = self.size * self.parts / 2;
        let planned = [self.real_forward.get().is_some(), self.real_inverse.get().is_some()];
        let plans = planned.into_iter().chain(self.complex.iter().map(|plan| plan.get().is_some()));
        let each = points * if is_smooth(self.size) { 2 } else { TABLE_POINTS };
        let tables = plans.filter(|&is_planned| is_planned).count() * each + self.phases.len();
        tables * size_of::<Complex<R>>() + size_of_val(&*self.window) + self.scratch.held_bytes()
    }

    /// Transforms `frame`, which it overwrites.
    pub(super) fn forward(
        &self,
        frame: &mut [R],
        bins: &mut [Complex<R>],
        spare: &mut Buffer<R>,
    ) -> Result<()> {
        if self.parts == 2 {
            return self.complex(0, cast_slice_mut(frame), bins, spare);
        }
        let plan =
            self.real_forward.get_or_init(|| RealFftPlanner::new().plan_fft_forward(self.size));
        let spare = cast_slice_mut(spare.take(2 * plan.get_scratch_len())?);
        plan.process_with_scratch(frame, bins, spare).expect("the lengths are the plan's");
        Ok(())
    }

    /// The way back, without the division by the size.
    pub(super) fn inverse(
        &self,
        bins: &mut [Complex<R>],
        frame: &mut [R],
        spare: &mut Buffer<R>,
    ) -> Result<()> {
        if self.parts == 2 {
            return self.complex(1, bins, cast_slice_mut(frame), spare);
        }
        // No real signal has these.
        bins[0].im = R::zero();
        if self.size.is_multiple_of(2) {
            bins[self.size / 2].im = R::zero();
        }
        let plan =
            self.real_inverse.get_or_init(|| RealFftPlanner::new().plan_fft_inverse(self.size));
        let spare = cast_slice_mut(spare.take(2 * plan.get_scratch_len())?);
        plan.process_with_scratch(bins, frame, spare)
            .expect("the lengths are the plan's, and the ends real");
        Ok(())
    }

    fn complex(
        &self,
        way: usize,
        from: &mut [Complex<R>],
        to: &mut [Complex<R>],
        spare: &mut Buffer<R>,
    ) -> Result<()> {
        let direction = [rustfft::FftDirection::Forward, rustfft::FftDirection::Inverse][way];
        let plan =
            self.complex[way].get_or_init(|| FftPlanner::new().plan_fft(self.size, direction));
        let spare = cast_slice_mut(spare.take(2 * plan.get_outofplace_scratch_len())?);
        plan.process_outofplace_with_scratch(from, to, spare);
        Ok(())
    }

    /// The window of a transform whose samples are complex.
    pub(super) fn complex_window(&self) -> &[Complex<R>] {
        cast_slice(&self.window)
    }
}

/// Multiplies the outputs of all bins but 0 and that of half the size by `interior`. Each has `parts` reals.
pub(super) fn scale_interior<R: Real>(framing: &Framing, row: &mut [R], parts: usize) {
    let (size, factor) = (framing.settings.size, R::round_from(framing.settings.interior));
    if factor != R::one() {
        let (below, above) = row.split_at_mut(size.div_ceil(2) * parts);
        below[parts..].iter_mut().for_each(|real| *real = *real * factor);
        above[(1 - size % 2) * parts..].iter_mut().for_each(|real| *real = *real * factor);
    }
}
