//! A radio's samples on the device: shifted and decimated, or split into bands.

use anyhow::Result;
use firnace::reference::{self, Reference};
use firnace::{Channelizer, Complex, Fir, Method, Mode, Scaling, Stored};
use ndarray::Axis;
use num_complex::Complex32;

use super::arrays::narrow;
use super::case::{Bands, INPUT_BYTES};
use super::check::{self, Expected, noise};
use super::context::Bench;
use super::report::Record;
use crate::value::Value;

const BYTES: Scaling = Scaling { scale: 1.0 / 128.0, offset: 127.5 };

/// In turns a sample.
const SHIFT: f64 = -0.123_456_789;

fn stored<S: Stored>(index: usize, scaling: Scaling) -> S {
    reference::store(noise(index), scaling)
}

/// With as many taps as `resample_poly` takes, against a copy.
pub fn tune(bench: &mut Bench, down: usize) -> Result<Record> {
    let (samples, taps) = (bench.samples(INPUT_BYTES / 2), check::real_taps(20 * down + 1));
    let fir = Fir::new(&taps)?.shift(SHIFT).rate(1, down).tuning(bench.tuning.clone());
    let plan = fir.plan::<Complex32>(&bench.device)?.reading::<Complex<u8>>(BYTES)?;
    let (outputs, sample) = (plan.output_len(samples)?, |index| stored(index, BYTES));
    let exact = Reference::new(&taps).shift(SHIFT).rate(1, down);
    let expected = Expected::new(check::spots([1, outputs], taps.len()), &|index| {
        exact.output(samples, |at| reference::load(sample(at), BYTES), index)
    })?;
    let explanation = plan.explain_enqueue(&[samples], Axis(0))?;
    let check = (&expected, check::tolerance(Complex32::KIND, explanation.method(), taps.len()));
    narrow(bench, [samples, outputs], sample, explanation, check, |input, output| {
        plan.enqueue(input, output)
    })
}

/// Against a copy.
pub fn channelize(bench: &mut Bench, bands: Bands) -> Result<Record> {
    match bands.reads_bytes {
        true => channelize_from::<Complex<u8>>(bench, bands, BYTES),
        false => channelize_from::<Complex32>(bench, bands, Scaling::NONE),
    }
}

fn channelize_from<I: Stored>(
    bench: &mut Bench,
    Bands { count, down, taps, .. }: Bands,
    scaling: Scaling,
) -> Result<Record> {
    let frames = bench.samples(INPUT_BYTES / size_of::<Complex32>()).div_ceil(count.max(down));
    let (samples, sample) = (frames * down, |index| stored::<I>(index, scaling));
    let prototype = check::real_taps(taps);
    let channelizer = Channelizer::new(&prototype, count)?.down(down).tuning(bench.tuning.clone());
    let plan = channelizer.plan::<Complex32>(&bench.device)?.reading::<I>(scaling)?;
    let exact = Reference::new(&prototype).mode(Mode::Causal).rate(1, down);
    let expected = Expected::new(check::spots([frames, count], 4 * taps), &|index| {
        let band = exact.clone().band(index % count, count);
        band.output(samples, |at| reference::load(sample(at), scaling), index / count)
    })?;
    let check = (&expected, check::tolerance(Complex32::KIND, Method::Fft, taps));
    let explanation = plan.prepare(samples)?.explain()?;
    narrow(bench, [samples, frames * count], sample, explanation, check, |input, output| {
        plan.enqueue(input, output)
    })
}
