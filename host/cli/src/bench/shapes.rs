//! Random problems of every shape, so that no kernel is judged on the sizes it was tuned for.

use anyhow::{Context, Result};
use firnace::unstable::{Tuning, estimate, kernels};
use firnace::{DeviceKind, Error};
use ndarray::Axis;

use super::case::{Case, Work};
use super::check::scramble;
use super::context::Bench;
use super::job::Job;
use super::resident;
use crate::note;
use crate::value::{Value, with_kind};

const PROBLEMS: u64 = 200;
const SIMULATED_PROBLEMS: u64 = 12;
const WORST: usize = 10;

/// A sweep leaves out kernels that are expected to take this many times the best.
const HOPELESS: f64 = 2.5;

/// The name of problem `number` of a seed, which runs it again.
fn name(seed: u64, number: u64) -> String {
    let mut state = scramble(seed) ^ scramble(!number);
    let mut uniform = || {
        state = scramble(state);
        state as f64 / 2_f64.powi(64)
    };
    let up_to = |most: usize, share: f64| (((most + 1) as f64).powf(share) as usize).min(most);
    let samples = up_to(1 << 24, uniform());
    let channels = if uniform() < 0.5 { 1 } else { up_to(4096, uniform()) };
    let changes_rate = uniform() < 1.0 / 3.0;
    let (up, down) = (up_to(2000, uniform()), up_to(2000, uniform()));
    let (up, down) = match (3.0 * uniform()) as u32 {
        _ if !changes_rate => (1, 1),
        0 => (up.max(2), 1),
        1 => (1, down.max(2)),
        _ => (up / num_integer::gcd(up, down), down / num_integer::gcd(up, down)),
    };
    let taps = if changes_rate { 20 * up.max(down) + 1 } else { up_to(4096, uniform()) };
    let kind = match (4.0 * uniform()) as u32 {
        0 if !changes_rate => "c32",
        0 | 1 => "c32-real",
        _ => "f32",
    };
    format!("{kind}-{samples}-{channels}-{taps}-{up}-{down}")
}

fn cases(bench: &Bench) -> impl Iterator<Item = (String, super::case::Filter)> + use<> {
    let count =
        if bench.device.kind() == DeviceKind::Simulator { SIMULATED_PROBLEMS } else { PROBLEMS };
    let seed = bench.seed;
    (0..count).map(move |number| match name(seed, number).parse() {
        Ok(Case { name, work: Work::Filter(filter) }) => (name, filter),
        other => unreachable!("the name of a shape gave {other:?}"),
    })
}

/// Times them all, and prints the worst.
pub fn run(bench: &mut Bench) -> Result<()> {
    let mut timed = Vec::new();
    for (name, filter) in cases(bench) {
        let record = resident::filter(bench, filter).context(name.clone())?;
        timed.push((record.ms / record.yardstick.1, name, record));
    }
    timed.sort_by(|a, b| b.0.total_cmp(&a.0));
    let shown = if bench.report.is_json() { timed.len() } else { WORST };
    timed.iter().take(shown).try_for_each(|(_, name, record)| bench.report.print(name, record))?;
    let [median, most, worst] = [timed.len() / 2, timed.len() / 20, 0].map(|rank| timed[rank].0);
    note!(
        "shapes, seed {}: median {median:.2} copies, 95% within {most:.2}, worst {worst:.2}",
        bench.seed
    );
    Ok(())
}

/// Times each kernel that could win, beside the planner's estimate for it.
pub fn sweep(bench: &mut Bench) -> Result<()> {
    for (name, filter) in cases(bench) {
        let job = Job::new(bench, filter)?;
        with_kind!(filter.kind, T => sweep_one::<T>(bench, &name, &job)).context(name)?;
    }
    Ok(())
}

fn sweep_one<T: Value>(bench: &mut Bench, name: &str, job: &Job) -> Result<()> {
    let (copy, expected) = (job.copy_time::<T>(bench)?, job.expected::<T>()?);
    let best = estimate(&job.plan::<T>(&bench.tuning)?, &job.input_shape, Axis(1))?;
    for kernel in kernels() {
        let plan = job.plan::<T>(&Tuning { kernel: Some(kernel), ..bench.tuning.clone() })?;
        let ms = match estimate(&plan, &job.input_shape, Axis(1)) {
            Err(Error::KernelRefused { .. }) => continue,
            Ok(ms) if ms > HOPELESS * best => continue,
            other => other?,
        };
        let mut record = job.measure(&plan, job.workspace(bench)?, &expected, copy)?;
        record.recipe += &format!("; expected {:.3}", ms / copy.1);
        bench.report.print(&format!("{name}/{kernel}"), &record)?;
    }
    Ok(())
}
