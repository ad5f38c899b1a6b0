//! One resampling of interleaved samples in a file, for `offline.py`, which times the rivals that are not Rust.
//!
//! It prints the best time in milliseconds, and writes the output for that script to check.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use firnace::ndarray::{ArrayView2, ArrayViewMut2, Axis};
use firnace::{Device, Fir};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{
    Async, Fft, FixedAsync, FixedSync, Resampler, SincInterpolationParameters,
    SincInterpolationType, WindowFunction,
};

use crate::in_pool;

const RUNS: usize = 5;
const FROM: usize = 44_100;
const TO: usize = 48_000;
const RATIO: f64 = TO as f64 / FROM as f64;
/// The frames that a stream takes at a time.
const BLOCK: usize = 1024;

/// `folder` holds the input, `x.f32`, and gets the output, `y.f32`.
pub fn run(job: &str, channels: usize, folder: &Path) -> Result<()> {
    let bytes = std::fs::read(folder.join("x.f32"))?;
    let signal = Vec::from_iter(bytes.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes)));
    let sinc = |len, window, interpolation, phases| {
        let sinc = SincInterpolationParameters::new(len, window).interpolation(interpolation);
        Async::new_sinc(
            RATIO,
            1.01,
            &sinc.oversampling_factor(phases),
            BLOCK,
            channels,
            FixedAsync::Input,
        )
    };
    let (ms, output) = match job {
        "fixed" => in_pool(1, || fixed(&signal, channels))?,
        "variable" => variable(&signal, channels)?,
        "rubato-fft" => rubato(Fft::new(FROM, TO, BLOCK, channels, FixedSync::Both)?, &signal)?,
        "rubato-cubic" => rubato(
            sinc(256, WindowFunction::BlackmanHarris2, SincInterpolationType::Cubic, 128)?,
            &signal,
        )?,
        // As few taps as firnace's, and the cheapest interpolation that reaches -120 dB.
        "rubato-linear" => rubato(
            sinc(192, WindowFunction::Blackman2, SincInterpolationType::Linear, 1024)?,
            &signal,
        )?,
        _ => bail!("there is no job {job:?}"),
    };
    let bytes = Vec::from_iter(output.into_iter().flat_map(f32::to_ne_bytes));
    std::fs::write(folder.join("y.f32"), bytes)?;
    println!("{ms}");
    Ok(())
}

fn best_ms(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..RUNS).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        work()?;
        Ok(best.min(start.elapsed().as_secs_f64() * 1e3))
    })
}

fn fixed(signal: &[f32], channels: usize) -> Result<(f64, Vec<f32>)> {
    let (plan, frames) = (Fir::resampler(TO, FROM)?.plan(&Device::cpu())?, signal.len() / channels);
    let (input, len) =
        (ArrayView2::from_shape((frames, channels), signal)?, plan.output_len(frames)?);
    let mut output = vec![f32::NAN; len * channels];
    let ms = best_ms(|| {
        let target = ArrayViewMut2::from_shape((len, channels), &mut output)?;
        Ok(plan.apply_axis_into(input, Axis(0), target)?)
    })?;
    Ok((ms, output))
}

fn variable(signal: &[f32], channels: usize) -> Result<(f64, Vec<f32>)> {
    let mut live =
        Fir::variable_resampler(RATIO)?.plan::<f32>(&Device::cpu())?.live(channels, BLOCK)?;
    let mut output = vec![f32::NAN; live.output_len(signal.len() / channels)? * channels];
    let ms = best_ms(|| {
        live.reset();
        let mut written = 0;
        for block in signal.chunks(BLOCK * channels) {
            written += channels * live.push_interleaved(block, &mut output[written..])?;
        }
        Ok(())
    })?;
    Ok((ms, output))
}

fn rubato(mut resampler: impl Resampler<f32>, signal: &[f32]) -> Result<(f64, Vec<f32>)> {
    let (channels, frames) = (resampler.nbr_channels(), signal.len() / resampler.nbr_channels());
    let room = resampler.process_all_needed_output_len(frames);
    let (input, mut output) =
        (InterleavedSlice::new(signal, channels, frames)?, vec![f32::NAN; room * channels]);
    let mut written = 0;
    let ms = best_ms(|| {
        resampler.reset();
        let mut target = InterleavedSlice::new_mut(&mut output, channels, room)?;
        written = resampler.process_all_into_buffer(&input, &mut target, frames, None)?.1;
        Ok(())
    })?;
    output.truncate(written * channels);
    Ok((ms, output))
}
