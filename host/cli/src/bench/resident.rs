//! Cases whose samples are on the device already.

use anyhow::{Context, Result};
use firnace::reference::Reference;
use firnace::{DeviceBuffer, Fir, Method, Mode, Polynomial};

use super::case::{Filter, INPUT_BYTES, Layout};
use super::check::{self, Expected, noise};
use super::context::Bench;
use super::job::{COPY, Job};
use super::report::Record;
use super::timing;
use crate::value::{Value, with_kind};

/// Against a copy.
pub fn filter(bench: &mut Bench, filter: Filter) -> Result<Record> {
    let job = Job::new(bench, filter)?;
    with_kind!(filter.kind, T => {
        let plan = job.plan::<T>(&bench.tuning)?;
        let copy = job.copy_time::<T>(bench)?;
        job.measure(&plan, job.workspace(bench)?, &job.expected::<T>()?, copy)
    })
}

/// Against a copy of the input.
pub fn polynomial(bench: &mut Bench, degree: usize) -> Result<Record> {
    let len = bench.samples(INPUT_BYTES / size_of::<f64>());
    let coefficients = check::real_taps(degree + 1);
    let polynomial = Polynomial::<f64>::new(&coefficients, &bench.device)?;
    let expected = Expected::new(check::spots([1, len], degree), &|index| {
        let terms = coefficients
            .iter()
            .rev()
            .zip(0..)
            .map(|(c, power)| c * noise::<f64>(index).powi(power));
        Ok(terms.sum::<f64>().into())
    })?;

    let workspace = bench.workspaces.get::<f64>(&bench.device, len)?;
    let copy_ms = workspace.copy_ms(len)?;
    workspace.poison(0..len)?;
    let ms = timing::on_device(&bench.device, &mut || {
        polynomial.enqueue(workspace.input.slice(0..len)?, workspace.output.slice_mut(0..len)?)
    })?;
    let error = workspace.check(
        0..len,
        &expected,
        check::tolerance(f64::KIND, Method::Direct, degree + 1),
    )?;
    Ok(Record {
        device: bench.device.to_string(),
        ms,
        yardstick: (COPY, copy_ms),
        error,
        recipe: "polynomial".into(),
    })
}

/// 4096 samples against an empty kernel. One launch is too short for events, so both are timed in trains.
pub fn small(bench: &mut Bench, taps: usize) -> Result<Record> {
    let layout = Layout::Signal(4096 * size_of::<f32>() * bench.shrink.pow(2));
    let job = Job::new(bench, Filter { layout, ..Filter::plain(taps) })?;
    let (plan, device) = (job.plan::<f32>(&bench.tuning)?, bench.device.clone());
    let time_each = |run: timing::Run| timing::in_trains(&device, run);
    let empty_ms = time_each(&mut || firnace::unstable::launch_empty(&device))?;
    let workspace = job.workspace::<f32>(bench)?;
    workspace.poison(job.output())?;
    let ms = time_each(&mut || job.enqueue(&plan, workspace))?;
    job.record(&plan, workspace, &job.expected::<f32>()?, ms, ("empty launch", empty_ms))
}

/// Making a plan and waiting for its first call, against a later call. Unless `warm`, loading its kernels counts.
pub fn new_plan(bench: &mut Bench, taps: usize, warm: bool) -> Result<Record> {
    let job = Job::new(bench, Filter::plain(taps))?;
    let (device, tuning) = (bench.device.clone(), bench.tuning.clone());
    let workspace = job.workspace::<f32>(bench)?;
    workspace.poison(job.output())?;
    // Kept, so that freeing them is not timed.
    let mut plans = Vec::new();
    let mut plan_and_call = || {
        let plan = job.plan::<f32>(&tuning)?;
        job.enqueue(&plan, workspace)?;
        plans.push(plan);
        device.synchronize()
    };
    let ms = if warm {
        timing::on_host(&device, &mut plan_and_call)?
    } else {
        timing::once(&mut plan_and_call)?
    };
    let plan = plans.pop().context("no plan was made")?;
    let record = job.record(&plan, workspace, &job.expected::<f32>()?, ms, ("", 0.0))?;
    let later_ms = timing::on_host(&device, &mut || {
        job.enqueue(&plan, workspace).and_then(|()| device.synchronize())
    })?;
    Ok(Record { yardstick: ("later call", later_ms), ..record })
}

/// One NaN in the signal, against none.
pub fn nan(bench: &mut Bench, taps: usize) -> Result<Record> {
    let clean_ms = filter(bench, Filter::plain(taps))?.ms;
    let mut job = Job::new(bench, Filter::plain(taps))?;
    let index = job.input().end / 3;
    job.nan_at = Some(index);
    let (plan, expected) = (job.plan::<f32>(&bench.tuning)?, job.expected::<f32>()?);
    let workspace = job.workspace::<f32>(bench)?;
    workspace.input.slice_mut(index..index + 1)?.copy_from_host(&[f32::NAN])?;
    let record = job.measure(&plan, workspace, &expected, ("no NaN", clean_ms));
    workspace.input.slice_mut(index..index + 1)?.copy_from_host(&[noise(index)])?;
    record
}

/// 1024 taps over `factor` times the samples, against the standard number.
pub fn scale(bench: &mut Bench, factor: usize) -> Result<Record> {
    let standard = Filter::plain(1024);
    let standard_ms = filter(bench, standard)?.ms;
    let record =
        filter(bench, Filter { layout: Layout::Signal(factor * INPUT_BYTES), ..standard })?;
    Ok(Record { yardstick: ("f32-1024", standard_ms), ..record })
}

/// Replacing the taps by others on the device and filtering, against a copy of the samples alone.
pub fn new_taps(bench: &mut Bench, filter: Filter) -> Result<Record> {
    let mut job = Job::new(bench, filter)?;
    let mut plan = job.plan::<f32>(&bench.tuning)?;
    job.taps.reverse();
    let taps: Vec<f32> = job.taps.iter().map(|tap| tap.re as f32).collect();
    let taps = DeviceBuffer::from_slice(&bench.device, &taps)?;
    let taps = taps.view_2d([taps.len() / filter.taps, filter.taps], filter.taps)?;
    let (copy, device) = (job.copy_time::<f32>(bench)?, bench.device.clone());
    let workspace = job.workspace::<f32>(bench)?;
    job.enqueue(&plan, workspace)?;
    workspace.poison(job.output())?;
    let ms = timing::on_device(&device, &mut || {
        plan.set_taps(taps).and_then(|()| job.enqueue(&plan, workspace))
    })?;
    job.record(&plan, workspace, &job.expected::<f32>()?, ms, copy)
}

/// One chunk of a stream on the device, against a plain call of that size.
pub fn chunk(bench: &mut Bench, samples: usize, count: usize) -> Result<Record> {
    let (samples, taps) = (samples.div_ceil(bench.shrink), check::real_taps(count));
    let plan = Fir::new(&taps)?
        .mode(Mode::Causal)
        .tuning(bench.tuning.clone())
        .plan::<f32>(&bench.device)?;
    let mut stream = plan.streaming(1)?;
    let workspace = bench.workspaces.get::<f32>(&bench.device, samples)?;
    let plain_ms = timing::in_trains(&bench.device, &mut || {
        plan.enqueue(workspace.input.slice(0..samples)?, workspace.output.slice_mut(0..samples)?)
    })?;
    workspace.poison(0..samples)?;
    let mut pushed = 0;
    let ms = timing::in_trains(&bench.device, &mut || {
        pushed += samples;
        stream
            .enqueue(workspace.input.slice(0..samples)?, workspace.output.slice_mut(0..samples)?)
            .map(drop)
    })?;

    let (reference, explanation) =
        (Reference::new(&taps).mode(Mode::Causal), stream.explain(samples)?);
    let expected = Expected::new(check::spots([1, samples], count), &|index| {
        reference.output(pushed, |at| noise::<f32>(at % samples), pushed - samples + index)
    })?;
    let error = workspace.check(
        0..samples,
        &expected,
        check::tolerance(f32::KIND, explanation.method(), count),
    )?;
    let (device, recipe) = (bench.device.to_string(), explanation.to_string());
    Ok(Record { device, ms, yardstick: ("plain call", plain_ms), error, recipe })
}
