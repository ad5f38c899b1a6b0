//! Copying rows of samples into a stream's window.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::filter::WindowFilter;
use crate::array::{Conversion, Filter, InOut};
use crate::device::{Device, Pitched, Source, Target};
use crate::error::Result;
use crate::ops::fir::problem::Problem;
use crate::ops::fir::{cpu, gpu};
use crate::runtime::Launcher;

/// Copies `[rows, len]` samples with the input's `conversion`. From the host to a GPU there must be none.
pub(super) fn copy_samples<S: Pod, T: Pod>(
    (device, filter): (&Device, &WindowFilter),
    [rows, len]: [usize; 2],
    conversion: Conversion,
    (from, from_pitch): Pitched<Source<'_, S>>,
    (to, to_pitch): Pitched<Target<'_, T>>,
) -> Result<()> {
    let Filter { parts, real_bytes, .. } = filter.settings.filter;
    let copy = Filter { parts, ..Filter::pointwise(real_bytes) };
    let mut problem = Problem { conversion, ..Problem::dense(copy, [rows, len, 1], 0, len) };
    (problem.input.outer, problem.output.outer) = (from_pitch, to_pitch);
    match (from, to) {
        _ if len == 0 => {}
        // A kernel starts sooner than the driver's copy does.
        (Source::Device(input), Target::Device(output)) if filter.converts() => {
            let launcher = Launcher::on(device.gpu_queue().stream());
            gpu::copy(launcher, &(&problem).into(), InOut { input, output })?;
        }
        (Source::Host(from), Target::Host(to)) if filter.converts() => {
            cpu::copy_rows(&problem, cast_slice(from), cast_slice_mut(to))
        }
        (from, to) => {
            let from = match from {
                Source::Host(from) => Source::Host(cast_slice(from)),
                Source::Device(address) => Source::Device(address),
            };
            device.copy_rows([rows, len], (from, from_pitch), (to, to_pitch))?;
        }
    }
    Ok(())
}
