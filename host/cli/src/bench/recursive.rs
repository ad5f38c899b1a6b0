//! Recursive filters on the device, checked against a true recursion in `f64`.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use firnace::design::{Band, butterworth, notch};
use firnace::{DeviceBuffer, Fir, Padding, Plan, Scaling, Stored};
use ndarray::Axis;
use rayon::prelude::*;

use super::case::{INPUT_BYTES, Recursive, RecursiveFilter, RecursiveTypes};
use super::check::{self, Expected, noise};
use super::context::Bench;
use super::job::COPY;
use super::report::Record;
use super::timing;
use crate::value::Value;

/// Against a copy.
pub fn run(bench: &mut Bench, case: Recursive) -> Result<Record> {
    match case.types {
        RecursiveTypes::F32 => run_as::<f32, f32>(bench, case, noise),
        RecursiveTypes::F64 => run_as::<f64, f64>(bench, case, noise),
        RecursiveTypes::Wide => run_as::<f32, f64>(bench, case, noise),
        RecursiveTypes::I16 => {
            run_as::<i16, f64>(bench, case, |index| (noise::<f32>(index) * 3e4) as i16)
        }
    }
}

fn sections_of(filter: RecursiveFilter) -> Result<Vec<[f64; 6]>> {
    Ok(match filter {
        RecursiveFilter::Band => butterworth(3, Band::Bandpass(300.0, 6000.0), 30_000.0)?,
        RecursiveFilter::Notch => notch(50.0, 30.0, 48_000.0)?,
        RecursiveFilter::Drift => butterworth(2, Band::Highpass(0.1), 30_000.0)?,
        RecursiveFilter::Steep => butterworth(16, Band::Lowpass(3000.0), 30_000.0)?,
        RecursiveFilter::Integrator => vec![[1.0, 0.0, 0.0, 1.0, -1.0, 0.0]],
    })
}

/// The output's rounding, or what arithmetic in `f32` is promised, and the rounding of the reference, which each
/// section's feedback amplifies.
fn tolerance<T: Value>(sections: &[[f64; 6]], frames: usize, recipe: &str) -> f64 {
    let noise_gain = |&[.., a1, a2]: &[f64; 6]| {
        let power = (1.0 + a2) / ((1.0 - a2) * (1.0 + a2 + a1) * (1.0 + a2 - a1));
        if power.is_finite() { power } else { frames as f64 }.sqrt()
    };
    let rounding = if T::KIND.double { 0.0 } else { f64::from(f32::EPSILON) };
    let output = if recipe.contains("in f32") { 1e-6 } else { rounding };
    output + 8.0 * f64::EPSILON * sections.iter().map(noise_gain).sum::<f64>()
}

fn run_as<I: Stored + Into<f64>, T: Value>(
    bench: &mut Bench,
    case: Recursive,
    sample: fn(usize) -> I,
) -> Result<Record> {
    let (Recursive { lines, is_rows, zero_phase, .. }, sections) =
        (case, sections_of(case.filter)?);
    let (frames, padding) =
        (bench.samples(INPUT_BYTES / size_of::<I>().max(4)) / lines, 3 * (2 * sections.len() + 1));
    ensure!(frames > padding, "{lines} lines leave only {frames} samples for each");
    let (shape, axis) =
        if is_rows { ([lines, frames], Axis(1)) } else { ([frames, lines], Axis(0)) };
    let fir = Fir::sections(&sections)?.tuning(bench.tuning.clone());
    let fir = if zero_phase { fir.zero_phase(Padding::Odd, Some(padding)) } else { fir };
    let plan: Plan<T, I> = fir.plan(&bench.device)?.reading(Scaling::NONE)?;

    let (spots, len) = (check::spots(shape, 1), frames * lines);
    let of_line = |line: usize| {
        let indices = (0..frames)
            .map(move |frame| if is_rows { line * frames + frame } else { frame * lines + line });
        let samples = indices.clone().map(|index| sample(index).into());
        let outputs: Box<dyn Iterator<Item = f64>> = match zero_phase {
            true => Box::new(both_ways(&sections, samples.collect(), padding).into_iter()),
            false => Box::new(samples.map(recursion(&sections, 0.0))),
        };
        let mut wanted = spots
            .iter()
            .filter(|&spot| line == if is_rows { spot / frames } else { spot % lines })
            .peekable();
        Vec::from_iter(
            indices.zip(outputs).filter(|(index, _)| wanted.next_if_eq(&index).is_some()),
        )
    };
    let exact: HashMap<_, _> = (0..lines).into_par_iter().flat_map_iter(of_line).collect();
    let expected = Expected::new(spots, &|index| Ok(exact[&index].into()))?;

    let samples: Vec<I> = (0..len).into_par_iter().map(sample).collect();
    let input = DeviceBuffer::from_slice(&bench.device, &samples)?;
    let workspace = bench.workspaces.get::<T>(&bench.device, len)?;
    let copy_ms =
        workspace.copy_ms(len * (size_of::<I>() + size_of::<T>()) / (2 * size_of::<T>()))?;
    workspace.poison(0..len)?;
    let ms = timing::on_device(&bench.device, &mut || {
        plan.enqueue_array(&input, &shape, axis, workspace.output.slice_mut(0..len)?)
    })?;
    let (device, recipe) =
        (bench.device.to_string(), plan.explain_enqueue(&shape, axis)?.to_string());
    let error = workspace.check(0..len, &expected, tolerance::<T>(&sections, frames, &recipe))?;
    Ok(Record { device, ms, yardstick: (COPY, copy_ms), error, recipe })
}

/// Gives an output for each sample, from the steady state of a constant `level`. Each `a0` is 1.
fn recursion(sections: &[[f64; 6]], mut level: f64) -> impl FnMut(f64) -> f64 {
    let mut states = Vec::from_iter(sections.iter().map(|&[b0, b1, b2, _, a1, a2]| {
        let before = level;
        if level != 0.0 {
            level *= (b0 + b1 + b2) / (1.0 + a1 + a2);
        }
        [level - b0 * before, b2 * before - a2 * level]
    }));
    move |sample| {
        sections.iter().zip(&mut states).fold(sample, |x, (&[b0, b1, b2, _, a1, a2], state)| {
            let y = b0 * x + state[0];
            *state = [b1 * x - a1 * y + state[1], b2 * x - a2 * y];
            y
        })
    }
}

fn both_ways(sections: &[[f64; 6]], mut line: Vec<f64>, padding: usize) -> Vec<f64> {
    let len = line.len();
    for _ in 0..2 {
        let last = line.len() - 1;
        (1..=padding).for_each(|distance| line.push(2.0 * line[last] - line[last - distance]));
        line.reverse();
    }
    for _ in 0..2 {
        line = line.iter().copied().map(recursion(sections, line[0])).collect();
        line.reverse();
    }
    line[padding..][..len].to_vec()
}
