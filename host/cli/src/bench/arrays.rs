//! Cases along several axes, and those in narrow formats.

use anyhow::Result;
use firnace::reference::{self, Reference, ReferenceNd};
use firnace::{DeviceBuffer, Edge, Explanation, Fir, FirNd, PlanNd, Scaling, Stored, design};
use ndarray::{ArrayD, Axis};
use num_complex::Complex64;
use rayon::prelude::*;

use super::case::{Array, INPUT_BYTES};
use super::check::{self, Expected, noise};
use super::context::Bench;
use super::job::{self, COPY, IMAGE_SIDE};
use super::report::Record;
use super::timing;
use crate::value::Value;

/// A cube of about as many samples as the other cases have.
const VOLUME_SIDE: usize = 406;

impl Array {
    /// The array's shape, and the axes that are filtered.
    fn layout(self, bench: &Bench) -> (Vec<usize>, Vec<Axis>) {
        let side = IMAGE_SIDE / bench.shrink;
        let (shape, axes) = match self {
            Self::Image => (vec![side; 2], 0..2),
            Self::Channels(channels) => (vec![side, side.div_ceil(channels), channels], 0..2),
            Self::Tiles(len) => (vec![side.div_ceil(len).pow(2), len, len], 1..3),
            Self::Volume => (vec![VOLUME_SIDE / if bench.shrink > 1 { 16 } else { 1 }; 3], 0..3),
        };
        (shape, axes.map(Axis).collect())
    }
}

/// A kernel of noise, `len` taps long on each axis.
pub fn kernel(bench: &mut Bench, array: Array, len: usize) -> Result<Record> {
    let (shape, axes) = array.layout(bench);
    let count = len.checked_pow(axes.len() as u32).filter(|&count| count <= Fir::MAX_TAPS);
    let taps = check::real_taps(count.ok_or_else(|| anyhow::anyhow!("too many taps"))?);
    let taps = ArrayD::from_shape_vec(vec![len; axes.len()], taps)?;
    let fir = FirNd::new(taps.view())?.edge(Edge::Nearest).tuning(bench.tuning.clone());
    let reference = ReferenceNd::new(taps.view(), &axes).edge(Edge::Nearest);
    let expected = Expected::new(spots(&shape, taps.len()), &|index| {
        reference.output(&shape, |at| noise::<f32>(ravel(&shape, at)), &unravel(&shape, index))
    })?;
    let plan = fir.plan(&axes, &bench.device)?;
    measure(bench, &plan, &shape, &expected, taps.len())
}

/// A filter of `len` taps of noise along each axis.
pub fn separable(bench: &mut Bench, array: Array, len: usize) -> Result<Record> {
    let (shape, axes) = array.layout(bench);
    let taps = check::real_taps(axes.len() * len);
    let (plan, expected) =
        separably(bench, (&shape, &axes), taps.chunks(len), &|index| noise::<f32>(index).into())?;
    measure(bench, &plan, &shape, &expected, len)
}

/// A Gaussian blur of an image of three bytes a pixel.
pub fn colour(bench: &mut Bench, len: usize) -> Result<Record> {
    let (side, taps) = (IMAGE_SIDE / bench.shrink, design::gaussian((len / 2) as f64 / 4.0, 4.0)?);
    let (shape, axes) = ([side, side, 3], [Axis(0), Axis(1)]);
    let byte = |index| (128.0 + 100.0 * noise::<f32>(index)) as u8;
    let (plan, expected) =
        separably(bench, (&shape, &axes), [&taps[..]; 2].into_iter(), &|index| byte(index).into())?;
    let plan = plan.reading::<u8>(Scaling::NONE)?.writing::<u8>(Scaling::NONE)?;
    // Rounding moves an output near 128 by at most a half.
    let (count, check) = (shape.iter().product(), (&expected, 0.5 / 127.0));
    narrow(bench, [count; 2], byte, plan.explain_enqueue(&shape)?, check, |input, output| {
        plan.enqueue(input, &shape, output)
    })
}

/// One line of `i16` to `f32`, or that many interleaved ones.
pub fn pcm(bench: &mut Bench, channels: usize, len: usize) -> Result<Record> {
    let (shape, taps) =
        ([bench.samples(INPUT_BYTES / 4).div_ceil(channels), channels], check::real_taps(len));
    let scaling = Scaling { scale: 1.0 / 32768.0, offset: 0.0 };
    let sample = |index| reference::store::<i16>(noise::<f64>(index).into(), scaling);
    let plan = Fir::new(&taps)?
        .tuning(bench.tuning.clone())
        .plan::<f32>(&bench.device)?
        .reading::<i16>(scaling)?;
    let (filter, explanation) = (Reference::new(&taps), plan.explain_enqueue(&shape, Axis(0))?);
    let expected = Expected::new(check::spots(shape, len), &|index| {
        filter.output(
            shape[0],
            |at| reference::load(sample(at * channels + index % channels), scaling),
            index / channels,
        )
    })?;
    let check = (&expected, check::tolerance(f32::KIND, explanation.method(), len));
    narrow(
        bench,
        [shape[0] * channels; 2],
        sample,
        explanation,
        check,
        |input, output: &mut DeviceBuffer<f32>| plan.enqueue_array(input, &shape, Axis(0), output),
    )
}

fn separably<'a>(
    bench: &Bench,
    (shape, axes): (&[usize], &[Axis]),
    taps: impl Iterator<Item = &'a [f64]> + Clone,
    sample: &(dyn Fn(usize) -> f64 + Sync),
) -> Result<(PlanNd<f32>, Expected)> {
    let fir = |taps| Fir::new(taps).map(|fir| fir.edge(Edge::Nearest).tuning(bench.tuning.clone()));
    let firs: Vec<_> = taps.clone().map(fir).collect::<Result<_, _>>()?;
    let plan =
        PlanNd::separable(&axes.iter().copied().zip(&firs).collect::<Vec<_>>(), &bench.device)?;
    let terms = taps.clone().map(<[f64]>::len).product();
    let passes: Vec<_> = axes
        .iter()
        .zip(taps)
        .map(|(axis, taps)| (axis.0, Reference::new(taps).edge(Edge::Nearest)))
        .collect();
    let expected =
        Expected::new(spots(shape, terms), &|index| Ok(after(&passes, shape, index, sample)))?;
    Ok((plan, expected))
}

/// Element `index` of the array after these `passes`.
fn after(
    passes: &[(usize, Reference)],
    shape: &[usize],
    index: usize,
    sample: &dyn Fn(usize) -> f64,
) -> Complex64 {
    let Some(((axis, pass), earlier)) = passes.split_last() else { return sample(index).into() };
    let stride: usize = shape[axis + 1..].iter().product();
    let own = index / stride % shape[*axis];
    let line = |at| after(earlier, shape, index - own * stride + at * stride, sample);
    pass.output(shape[*axis], line, own).unwrap_or(job::nan())
}

fn spots(shape: &[usize], terms: usize) -> Vec<usize> {
    check::spots([shape[0], shape[1..].iter().product()], terms)
}

fn ravel(shape: &[usize], index: &[usize]) -> usize {
    shape.iter().zip(index).fold(0, |flat, (len, index)| flat * len + index)
}

fn unravel(shape: &[usize], flat: usize) -> Vec<usize> {
    (0..shape.len())
        .map(|axis| flat / shape[axis + 1..].iter().product::<usize>() % shape[axis])
        .collect()
}

/// The time to move `bytes` at the speed of a large copy.
fn copy_time(bench: &mut Bench, bytes: usize) -> Result<(&'static str, f64)> {
    let large = bench.samples(INPUT_BYTES / 4);
    let ms = bench.workspaces.get::<f32>(&bench.device, large)?.copy_ms(large)?;
    Ok((COPY, ms * bytes as f64 / (8 * large) as f64))
}

fn measure(
    bench: &mut Bench,
    plan: &PlanNd<f32>,
    shape: &[usize],
    expected: &Expected,
    terms: usize,
) -> Result<Record> {
    let (len, explanation) = (shape.iter().product(), plan.explain_enqueue(shape)?);
    let yardstick = copy_time(bench, 8 * len)?;
    let workspace = bench.workspaces.get::<f32>(&bench.device, len)?;
    workspace.poison(0..len)?;
    let ms = timing::on_device(&bench.device, &mut || {
        plan.enqueue(workspace.input.slice(0..len)?, shape, workspace.output.slice_mut(0..len)?)
    })?;
    let error = workspace.check(
        0..len,
        expected,
        check::tolerance(f32::KIND, explanation.method(), terms),
    )?;
    Ok(Record {
        device: bench.device.to_string(),
        ms,
        yardstick,
        error,
        recipe: explanation.to_string(),
    })
}

/// Times `run` from `samples` given by `sample` to `outputs`, and checks those within a tolerance.
pub fn narrow<I: Stored, O: Stored>(
    bench: &mut Bench,
    [samples, outputs]: [usize; 2],
    sample: impl Fn(usize) -> I + Send + Sync,
    explanation: Explanation,
    (expected, tolerance): (&Expected, f64),
    run: impl Fn(&DeviceBuffer<I>, &mut DeviceBuffer<O>) -> firnace::Result<()>,
) -> Result<Record> {
    let input = DeviceBuffer::from_slice(
        &bench.device,
        &(0..samples).into_par_iter().map(sample).collect::<Vec<_>>(),
    )?;
    let poison = reference::store::<O>(check::POISON.into(), Scaling::NONE);
    let mut output = DeviceBuffer::from_slice(&bench.device, &vec![poison; outputs])?;
    let ms = timing::on_device(&bench.device, &mut || run(&input, &mut output))?;
    let mut inspection = expected.inspect();
    for piece in output.to_vec()?.chunks(1 << 22) {
        let wide = |&stored| {
            if stored == poison {
                check::POISON.into()
            } else {
                reference::load(stored, Scaling::NONE)
            }
        };
        inspection.look_at(&piece.par_iter().map(wide).collect::<Vec<Complex64>>());
    }
    let (error, yardstick) = (
        inspection.verdict(tolerance)?,
        copy_time(bench, samples * size_of::<I>() + outputs * size_of::<O>())?,
    );
    Ok(Record {
        device: bench.device.to_string(),
        ms,
        yardstick,
        error,
        recipe: explanation.to_string(),
    })
}
