//! One job on samples in a file, for `offline.py`, which times the rivals that are not Rust.
//!
//! It prints the best time in milliseconds, and writes the output for that script to check.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use firnace::{Device, Fir};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{
    Async, Fft, FixedAsync, FixedSync, Resampler, SincInterpolationParameters, WindowFunction,
};

use crate::in_pool;

const RUNS: usize = 7;

/// `folder` holds the input, `x.f32`, and gets the output, `y.f32`.
pub fn run(job: &str, folder: &Path) -> Result<()> {
    let bytes = std::fs::read(folder.join("x.f32"))?;
    let signal = Vec::from_iter(bytes.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes)));
    let (ms, output) = match job {
        "resample" => {
            in_pool(1, || firnace(Fir::resampler_with(48_000, 44_100, 0.91, 125.0)?, &signal))?
        }
        "rubato-fft" => rubato(Fft::new(44_100, 48_000, 1024, 1, FixedSync::Both)?, &signal)?,
        "rubato-sinc" => {
            let sinc = SincInterpolationParameters::new(256, WindowFunction::BlackmanHarris2);
            rubato(
                Async::new_sinc(48_000.0 / 44_100.0, 1.0, &sinc, 1024, 1, FixedAsync::Input)?,
                &signal,
            )?
        }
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

fn firnace(fir: Fir, signal: &[f32]) -> Result<(f64, Vec<f32>)> {
    let plan = fir.plan(&Device::cpu())?;
    let mut output = vec![f32::NAN; plan.output_len(signal.len())?];
    let ms = best_ms(|| Ok(plan.apply_into(signal, &mut output)?))?;
    Ok((ms, output))
}

fn rubato(mut resampler: impl Resampler<f32>, signal: &[f32]) -> Result<(f64, Vec<f32>)> {
    let room = resampler.process_all_needed_output_len(signal.len());
    let (input, mut output) =
        (InterleavedSlice::new(signal, 1, signal.len())?, vec![f32::NAN; room]);
    let mut written = 0;
    let ms = best_ms(|| {
        resampler.reset();
        let mut target = InterleavedSlice::new_mut(&mut output, 1, room)?;
        written = resampler.process_all_into_buffer(&input, &mut target, signal.len(), None)?.1;
        Ok(())
    })?;
    output.truncate(written);
    Ok((ms, output))
}
