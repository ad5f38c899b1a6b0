//! `firnace convolve --kernel`: a kernel of several dimensions, over an array in memory.

use anyhow::{Context, Result, ensure};
use firnace::FirNd;
use ndarray::Axis;

use crate::files::Numbers;
use crate::signal::{self, Signal};
use crate::value::{Value, with_kind};
use crate::{filtering, note};

/// A last axis this short probably holds colours.
const MOST_COLOURS: usize = 4;

/// Filters along `axes`, or the last ones, with the settings that `configure` adds.
pub fn run(
    kernel: Numbers,
    axes: &[isize],
    configure: impl FnOnce(FirNd) -> FirNd,
    signal: Signal,
) -> Result<()> {
    let (input, rank) = (&signal.reader, kernel.values.ndim());
    let shapes = format!(
        "{} has shape {:?}, and {} has shape {}",
        kernel.name,
        kernel.values.shape(),
        input.name,
        input.header.shape_text()
    );
    let first = (1 + input.header.frame_shape.len()).checked_sub(rank);
    let first =
        first.with_context(|| format!("the kernel has more axes than the input: {shapes}"))?;
    ensure!(
        axes.is_empty() || axes.len() == rank,
        "--axes must name {rank}, one for each of the kernel's: {shapes}"
    );
    let named = axes.iter().map(|&axis| filtering::resolve_axis(Some(axis), input));
    let axes: Vec<usize> = if axes.is_empty() {
        (first..first + rank).collect()
    } else {
        named.collect::<Result<_>>()?
    };
    let has_colours = input.header.frame_shape.last().is_some_and(|&len| len <= MOST_COLOURS);
    if first > 0 && has_colours && axes.contains(&(first + rank - 1)) && rank > 1 {
        note!(
            "warning: the kernel mixes the last axis; if that holds colours, name the others with --axes ({shapes})"
        );
    }

    let fir = match kernel.complex {
        true => FirNd::new(kernel.values.view()),
        false => FirNd::new(kernel.values.map(|tap| tap.re).view()),
    };
    let (fir, axes) =
        (configure(fir.context(kernel.name)?), axes.into_iter().map(Axis).collect::<Vec<_>>());
    with_kind!(signal::result_kind(input, kernel.complex), T => filter::<T>(&fir, &axes, signal))
}

fn filter<T: Value>(
    fir: &FirNd,
    axes: &[Axis],
    Signal { mut reader, output, device }: Signal,
) -> Result<()> {
    let (plan, mut head) = (fir.plan::<T>(axes, &device)?, Vec::new());
    if reader.count().is_none() {
        reader.read(usize::MAX, &mut head)?;
    }
    let shape = reader.header.shape(head.len());
    let writer = output.create_array(T::KIND, &plan.output_shape(&shape)?)?;
    note!("{}", plan.explain(&shape)?);
    signal::write_array(writer, plan.apply(reader.read_rest(head)?.view())?.view())
}
