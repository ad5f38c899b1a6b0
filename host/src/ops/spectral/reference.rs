//! Spectra by the definition.

use std::f64::consts::TAU;

use firnace_kernels::block::frames::Detrend;
use num_complex::Complex64;

/// The discrete Fourier transform of `samples`, with zeros after them up to `size`.
pub fn dft(samples: &[Complex64], size: usize) -> Vec<Complex64> {
    let roots: Vec<_> = (0..size).map(|k| Complex64::cis(-TAU * k as f64 / size as f64)).collect();
    let bin =
        |k: usize| samples.iter().enumerate().map(|(n, sample)| sample * roots[n * k % size]).sum();
    (0..size).map(bin).collect()
}

/// The two-sided spectrum of one `frame`, without its trend, under `window` and padded to `size`.
pub fn spectrum(
    frame: &[Complex64],
    detrend: Detrend,
    window: &[f64],
    size: usize,
) -> Vec<Complex64> {
    let mut frame = frame.to_vec();
    let middle = (frame.len() as f64 - 1.0) / 2.0;
    // A second round of the mean takes away what the first left by rounding.
    let powers: &[i32] = match detrend {
        Detrend::None => &[],
        Detrend::Constant => &[0, 0],
        Detrend::Linear => &[0, 0, 1],
    };
    for &power in powers {
        let shape: Vec<f64> = (0..frame.len()).map(|n| (n as f64 - middle).powi(power)).collect();
        let energy = shape.iter().map(|value| value * value).sum::<f64>().max(0.5);
        let share =
            frame.iter().zip(&shape).map(|(sample, value)| sample * value).sum::<Complex64>()
                / energy;
        frame.iter_mut().zip(shape).for_each(|(sample, value)| *sample -= share * value);
    }
    frame.iter_mut().zip(window).for_each(|(sample, weight)| *sample *= weight);
    dft(&frame, size)
}
