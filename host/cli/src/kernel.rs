//! `firnace convolve --kernel`: a kernel of several dimensions, over an array in memory.

use anyhow::{Context, Result};
use firnace::{FirNd, Mode};
use ndarray::Axis;

use crate::files::Numbers;
use crate::signal::{self, Signal};
use crate::taps::{self, Alignment};
use crate::value::{Value, with_kind};
use crate::{axes, note};

/// Filters along `axes`, or the usual ones, with the settings that `configure` adds, such as `mode`.
pub fn run(
    kernel: Numbers,
    axes: &[isize],
    mode: Mode,
    configure: impl FnOnce(FirNd) -> FirNd,
    mut signal: Signal,
) -> Result<()> {
    taps::check_design(&kernel, false, &signal, 1)?;
    let input = &signal.reader;
    let axes = axes::of_kernel(axes, (&kernel.name, kernel.values.shape()), input)?;
    if let Some(along_time) = axes.iter().position(|&axis| axis == 0) {
        let alignment = Alignment::of(kernel.values.view(), Axis(along_time));
        signal.output.options.timeline.first = alignment.first(mode, input.header.frames);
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
