//! Auto beside each forced kernel, over the number of taps.

use anyhow::{Context, Result};
use firnace::{Error, Method};

use super::case::Filter;
use super::context::Bench;
use super::job::Job;
use crate::note;

/// A direct kernel that takes this many times the best can only fall further behind, and is dropped.
const HOPELESS: f64 = 8.0;

/// Whether a kernel could win. A transform that the filter nearly fills gives so few outputs that one
/// run takes minutes, and several passes over a very long one need seconds for its spectrum.
fn is_worth_timing(kernel: &str, taps: usize) -> bool {
    let (family, points) = kernel.rsplit_once('-').unwrap_or_default();
    let Ok(points) = points.parse::<usize>() else {
        return true;
    };
    let outer = match family {
        "3-pass" => 32,
        "wide-3-pass" => 128,
        "5-pass" => 1024,
        _ => 1,
    };
    let samples = 2 * points * outer;
    8 * taps <= 7 * samples && (outer == 1 || samples <= 130 * taps)
}

/// At powers of two and their neighbours, times each kernel that applies, then Auto, all against a copy.
pub fn run(bench: &mut Bench, most_taps: usize) -> Result<()> {
    let around = |log: u32| (1 << log) - 1..=(1 << log) + 1;
    let mut counts: Vec<usize> = (0..=most_taps.ilog2()).flat_map(around).skip(1).collect();
    counts.sort_unstable();
    counts.dedup();

    let mut kernels = firnace::unstable::kernels();
    let mut worst = (0.0, 0);
    for taps in counts {
        let (forced, auto_ms) = measure(bench, taps, &kernels)?;
        let best_ms = forced.iter().map(|timed| timed.ms).fold(f64::INFINITY, f64::min);
        if auto_ms / best_ms > worst.0 {
            worst = (auto_ms / best_ms, taps);
        }
        for timed in forced {
            if timed.method == Method::Direct && timed.ms > HOPELESS * best_ms {
                kernels.retain(|&kernel| kernel != timed.kernel);
            }
        }
    }
    note!(
        "sweep: at worst, Auto takes {:.3} times the best forced kernel, at {} taps",
        worst.0,
        worst.1
    );
    Ok(())
}

struct Timed {
    kernel: &'static str,
    method: Method,
    ms: f64,
}

/// The times of the kernels that apply, and that of Auto.
fn measure(bench: &mut Bench, taps: usize, kernels: &[&'static str]) -> Result<(Vec<Timed>, f64)> {
    let job = Job::new(bench, Filter::plain(taps))?;
    let expected = job.expected::<f32>()?;
    let copy = job.copy_time::<f32>(bench)?;
    let mut time = |kernel: Option<&'static str>| -> Result<(Method, f64)> {
        let name = format!("sweep-{taps}/{}", kernel.unwrap_or("auto"));
        let mut tuning = bench.tuning.clone();
        tuning.kernel = kernel;
        let plan = job.plan::<f32>(&tuning)?;
        let method = job.explain(&plan)?.0;
        let record =
            job.measure(&plan, job.workspace(bench)?, &expected, copy).context(name.clone())?;
        bench.report.print(&name, &record)?;
        Ok((method, record.ms))
    };

    let mut forced = Vec::new();
    for &kernel in kernels.iter().filter(|kernel| is_worth_timing(kernel, taps)) {
        match time(Some(kernel)) {
            Ok((method, ms)) => forced.push(Timed { kernel, method, ms }),
            Err(error) if matches!(error.downcast_ref(), Some(Error::KernelRefused { .. })) => {}
            Err(error) => return Err(error),
        }
    }
    Ok((forced, time(None)?.1))
}

#[cfg(test)]
mod tests {
    use super::is_worth_timing;

    #[test]
    fn only_transforms_that_could_win_are_timed() {
        for (kernel, taps) in
            [("direct", 1 << 17), ("fft-16384", 1), ("fft-1024", 1025), ("3-pass-8192", 131_073)]
        {
            assert!(is_worth_timing(kernel, taps), "{kernel} with {taps} taps");
        }
        for (kernel, taps) in
            [("fft-16384", 32_767), ("3-pass-1024", 65_535), ("5-pass-16384", 1023)]
        {
            assert!(!is_worth_timing(kernel, taps), "{kernel} with {taps} taps");
        }
    }
}
