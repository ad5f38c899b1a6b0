//! Copying rows of samples into a stream's window.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::array::{Conversion, Filter, InOut, Sample, Stored};
use crate::device::{Device, Pitched, Source, Target};
use crate::error::Result;
use crate::ops::fir::problem::Problem;
use crate::ops::fir::{cpu, gpu};
use crate::runtime::Launcher;

/// Copies `[rows, len]` samples with the input's `conversion`. From the host to a GPU there must be none.
pub(super) fn copy_samples<S: Stored, T: Sample>(
    device: &Device,
    [rows, len]: [usize; 2],
    conversion: Conversion,
    (from, from_pitch): Pitched<Source<'_, S>>,
    (to, to_pitch): Pitched<Target<'_, T>>,
) -> Result<()> {
    let filter = Filter {
        parts: size_of::<T>() / size_of::<T::Real>(),
        ..Filter::pointwise(size_of::<T::Real>())
    };
    let mut problem = Problem { conversion, ..Problem::dense(filter, [rows, len, 1], 0, len) };
    (problem.input.outer, problem.output.outer) = (from_pitch, to_pitch);
    match (from, to) {
        _ if len == 0 => {}
        // A kernel starts sooner than the driver's copy does.
        (Source::Device(input), Target::Device(output)) => {
            let launcher = Launcher::on(device.gpu_queue().stream());
            gpu::copy(launcher, &(&problem).into(), InOut { input, output })?;
        }
        (Source::Host(from), Target::Host(to)) => {
            cpu::copy_rows(&problem, cast_slice(from), cast_slice_mut(to))
        }
        (Source::Host(from), to) => {
            device.copy_rows(
                [rows, len],
                (Source::Host(cast_slice(from)), from_pitch),
                (to, to_pitch),
            )?;
        }
        _ => unreachable!("a chunk on a GPU goes to a stream that is there too"),
    }
    Ok(())
}
