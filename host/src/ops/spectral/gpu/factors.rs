//! Every transform as DFTs of a smooth size, with factors before, between and after them.
//!
//! With factors between two DFTs it is a circular convolution. The second DFT stands for an inverse, so its
//! results are read backwards.

use firnace_kernels::thread::phasor::Angle;
use num_complex::Complex64;
use rustfft::FftPlanner;

use crate::error::Result;
use crate::ops::spectral::settings::Framing;
use crate::ops::spectral::sizes::{is_smooth, quick_size};
use crate::size;

/// What is done to the points of a frame.
#[derive(Clone, Copy)]
pub(crate) struct Transform {
    pub(super) points: usize,
    /// For the Hilbert transform, the samples that the points hold. Otherwise it is a DFT.
    pub(super) hilbert: Option<usize>,
    /// Whether the points have yet to meet a complex window.
    pub(super) is_windowed: bool,
    /// Whether the points stay as they are.
    pub(super) is_identity: bool,
}

/// `exp(2 pi i multiple * angle)`.
pub(super) fn phasor(angle: Angle, multiple: usize) -> Complex64 {
    let point = angle.times(multiple as u32);
    Complex64::new(point.re, point.im)
}

impl Transform {
    pub fn dft(points: usize) -> Self {
        Self { points, hilbert: None, is_windowed: false, is_identity: false }
    }

    /// The size of its DFTs. A convolution of another size is laid out as a linear one.
    pub(super) fn size(&self) -> usize {
        if self.is_identity || is_smooth(self.points) {
            self.points
        } else {
            quick_size(2 * self.points - 1)
        }
    }

    /// Whether it is a DFT by Bluestein's algorithm.
    pub(super) fn is_chirped(&self) -> bool {
        self.hilbert.is_none() && self.size() != self.points
    }

    pub(super) fn convolves(&self) -> bool {
        self.hilbert.is_some() || self.is_chirped()
    }

    pub(super) fn has_factors_before(&self) -> bool {
        self.is_windowed || self.is_chirped()
    }

    /// Bluestein's `exp(-pi i point^2 / points)`, which is also the factor after.
    pub(super) fn chirp(&self, point: usize) -> Complex64 {
        let period = 2 * self.points as u64;
        phasor(Angle::new(-1, period as u32), ((point as u64).pow(2) % period) as usize)
    }

    /// The factor on a point before the first DFT.
    pub(super) fn before(&self, point: usize, framing: Option<&Framing>) -> Complex64 {
        let window = framing
            .filter(|_| self.is_windowed)
            .map_or(Complex64::ONE, |framing| framing.window(point));
        if self.is_chirped() { window * self.chirp(point) } else { window }
    }

    /// The factors between the DFTs, which also divide by their size.
    pub(super) fn spectrum(&self) -> Result<Vec<Complex64>> {
        let (points, size) = (self.points, self.size());
        let mut values = size::zeros::<Complex64>(size)?;
        if let Some(samples) = self.hilbert.filter(|_| size == points) {
            // Paired points take the kernel one sample early.
            let advance = Angle::new((samples / points - 1) as i64, samples as u32);
            for (bin, value) in values.iter_mut().enumerate().skip(1) {
                let sign = if 2 * bin < samples { -1.0 } else { 1.0 };
                *value = Complex64::new(0.0, sign / size as f64) * phasor(advance, bin);
            }
            return Ok(values);
        }
        for lag in 0..points {
            let [late, early] = match self.hilbert {
                None => [self.chirp(lag).conj(); 2],
                Some(samples) => [lag, (points - lag) % points].map(|lag| {
                    hilbert_kernel(samples, if samples == points { lag } else { 2 * lag + 1 })
                        .into()
                }),
            };
            (values[lag], values[(size - lag) % size]) = (late / size as f64, early / size as f64);
        }
        let plan = FftPlanner::new().plan_fft_forward(size);
        plan.process_with_scratch(&mut values, &mut size::zeros(plan.get_inplace_scratch_len())?);
        Ok(values)
    }
}

/// The circular kernel whose spectrum is `-i` at positive frequencies. At an even size, `lag` must be odd.
fn hilbert_kernel(samples: usize, lag: usize) -> f64 {
    // The kernel is odd, and small angles keep their digits.
    let (sign, lag) = if 2 * lag > samples { (-1.0, samples - lag) } else { (1.0, lag) };
    let angle = std::f64::consts::PI * lag as f64 / samples as f64;
    let value = match (samples % 2, lag % 2) {
        (0, _) => 2.0 / angle.tan(),
        (_, 1) => 1.0 / (angle / 2.0).tan(),
        _ => -(angle / 2.0).tan(),
    };
    sign * value / samples as f64
}
