//! Times firnace's CPU backend beside `fft-convolver` and `ndarray-conv`, and checks every result.
//!
//! With the argument `costs`, it measures the table behind the choice of method instead. With `live`, it
//! times a reverb block by block. `offline.py` calls it with `offline`.

mod costs;
mod live;
mod offline;
mod rivals;

use std::time::Instant;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => rivals::print_table(),
        ["costs"] => in_pool(1, costs::print_table),
        ["live"] => live::print_table(),
        ["offline", job, channels, folder] => offline::run(job, channels.parse()?, folder.as_ref()),
        _ => bail!("unknown arguments {arguments:?}; give none, `costs` or `live`"),
    }
}

fn in_pool<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(work)
}

/// The median of `runs` runs, after one that is not timed.
fn median_ms(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}

/// Uniform in [-1, 1).
fn noise(len: usize) -> Vec<f32> {
    let states = std::iter::successors(Some(len as u64), |state| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
    });
    states.skip(2).take(len).map(|state| (state as i64 >> 40) as f32 / (1 << 23) as f32).collect()
}

/// Fails unless 200 outputs, spread from the first to the last, agree with the reference.
fn check<T: firnace::Sample>(
    name: &str,
    reference: &firnace::reference::Reference,
    signal: &[T],
    output: &[T],
) -> Result<()> {
    const SPOTS: usize = 200;
    // Room for a rival's rounding, but none for a wrong sum.
    const LIMIT: f64 = 1e-5;
    let last = reference.output_len(signal.len())? - 1;
    let (mut error, mut energy) = (0.0, 0.0);
    for index in (0..SPOTS).map(|spot| spot * last / (SPOTS - 1)) {
        let exact = reference.output(signal.len(), |i| signal[i], index)?;
        error += (firnace::reference::widen(output[index]) - exact).norm_sqr();
        energy += exact.norm_sqr();
    }
    let relative = (error / energy).sqrt();
    anyhow::ensure!(relative <= LIMIT, "{name} is wrong: its relative error is {relative:e}");
    Ok(())
}
