//! Recursive filters on the device, checked against a true recursion in `f64`.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use firnace::design::{Band, butterworth, notch};
use firnace::{Fir, Padding};
use ndarray::Axis;
use rayon::prelude::*;

use super::case::{INPUT_BYTES, Recursive};
use super::check::{self, Expected, noise};
use super::context::Bench;
use super::job::FLOOR;
use super::report::Record;
use super::timing;
use crate::value::Value;

/// SciPy's for the band pass.
const PADDING: usize = 21;

/// Against its floor.
pub fn run(
    bench: &mut Bench,
    Recursive { channels, is_notch, zero_phase }: Recursive,
) -> Result<Record> {
    let sections = match is_notch {
        true => notch(50.0, 30.0, 48_000.0)?,
        false => butterworth(3, Band::Bandpass(300.0, 6000.0), 30_000.0)?,
    };
    let frames = bench.samples(INPUT_BYTES / size_of::<f32>()) / channels;
    ensure!(frames > PADDING, "{channels} channels leave only {frames} samples for each");
    let (shape, len) = ([frames, channels], frames * channels);
    let fir = Fir::sections(&sections)?.tuning(bench.tuning.clone());
    let fir = if zero_phase { fir.zero_phase(Padding::Odd, None) } else { fir };
    let plan = fir.plan::<f32>(&bench.device)?;

    let spots = check::spots(shape, 1);
    let of_channel = |channel: usize| {
        let line = (0..frames).map(|frame| f64::from(noise::<f32>(frame * channels + channel)));
        let outputs: Box<dyn Iterator<Item = f64>> = match zero_phase {
            true => Box::new(both_ways(&sections, line.collect()).into_iter()),
            false => Box::new(line.map(recursion(&sections, 0.0))),
        };
        let mut wanted = spots.iter().filter(|&spot| spot % channels == channel).peekable();
        let indexed = (channel..).step_by(channels).zip(outputs);
        Vec::from_iter(indexed.filter(|(index, _)| wanted.next_if_eq(&index).is_some()))
    };
    let exact: HashMap<_, _> = (0..channels).into_par_iter().flat_map_iter(of_channel).collect();
    let expected = Expected::new(spots, &|index| Ok(exact[&index].into()))?;

    let workspace = bench.workspaces.get::<f32>(&bench.device, len)?;
    let copy_ms = workspace.copy_ms(len)?;
    workspace.poison(0..len)?;
    let ms = timing::on_device(&bench.device, &mut || {
        let (input, output) = (workspace.input.slice(0..len)?, workspace.output.slice_mut(0..len)?);
        plan.enqueue_array(input, &shape, Axis(0), output)
    })?;
    let explanation = plan.explain_enqueue(&shape, Axis(0))?;
    let tolerance = check::tolerance(f32::KIND, explanation.method(), plan.reach()?);
    let error = workspace.check(0..len, &expected, tolerance)?;
    let (device, recipe) = (bench.device.to_string(), explanation.to_string());
    Ok(Record { device, ms, yardstick: (FLOOR, copy_ms), error, recipe })
}

/// Gives an output for each sample, from the steady state of a constant `level`. Each `a0` is 1.
fn recursion(sections: &[[f64; 6]], mut level: f64) -> impl FnMut(f64) -> f64 {
    let mut states = Vec::from_iter(sections.iter().map(|&[b0, b1, b2, _, a1, a2]| {
        let before = level;
        level *= (b0 + b1 + b2) / (1.0 + a1 + a2);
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

fn both_ways(sections: &[[f64; 6]], mut line: Vec<f64>) -> Vec<f64> {
    let len = line.len();
    for _ in 0..2 {
        let last = line.len() - 1;
        (1..=PADDING).for_each(|distance| line.push(2.0 * line[last] - line[last - distance]));
        line.reverse();
    }
    for _ in 0..2 {
        line = line.iter().copied().map(recursion(sections, line[0])).collect();
        line.reverse();
    }
    line[PADDING..][..len].to_vec()
}
