//! Arrays of any rank and format, as the kernels' arguments describe them.

use firnace_kernels::block::plane::Axis;
use firnace_kernels::block::signal::Extent;
use firnace_kernels::block::stored::{Conversion, Stored};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::{Footprint, Plain, Real, Span};

use super::sizes::rounded;
use crate::array::{Dimension, Format, InOut, Role, Volume};

pub(crate) fn axis<T: Plain>(dimension: &Dimension) -> Axis<T> {
    let &Dimension { role, filter, samples, length, strides, .. } = dimension;
    Axis {
        extent: Extent {
            samples: samples as i64,
            rule: filter.edge.rule(),
            fill: rounded(filter.fill()),
        },
        origin: dimension.window().start,
        strides: [strides.input as i64, strides.output as i64],
        length: Divisor::new(length as u32),
        taps: filter.len as u32,
        tap_stride: if let Role::Kernel(stride) = role { stride as u32 } else { 0 },
    }
}

/// An array of `extent` elements.
pub(crate) fn stored<R: Real>(format: Format, address: u64, extent: usize) -> Stored<R> {
    Stored {
        bytes: Span::new(address, (extent * format.bytes) as u64),
        scale: R::from_f64(format.factor),
        offset: R::from_f64(format.offset),
        is_scaled: format.is_scaled(),
        is_paired: format.parts == 2,
        size_log2: format.bytes.ilog2(),
        encoding: format.encoding,
    }
}

/// The input and the output at `addresses`.
pub(crate) fn conversion<R: Real>(volume: &Volume, addresses: InOut<u64>) -> Conversion<R> {
    let (formats, extents) = (volume.conversion.formats(volume.types()), volume.extents());
    Conversion {
        input: stored(formats.input, addresses.input, extents.input),
        output: stored(formats.output, addresses.output, extents.output),
        shift: volume.conversion.shift,
    }
}

/// The outputs at `address`, which a launch must write once each if a footprint can say so.
pub(crate) fn footprint(volume: &Volume, address: u64) -> Footprint {
    let size = volume.sizes().output as u64;
    let (mut run, mut repeats, mut count) = (size, [(1, 0); 2], 0);
    for axis in volume.axes.iter().rev().filter(|axis| axis.length > 1) {
        let (len, pitch) = (axis.length as u64, axis.strides.output as u64 * size);
        match count {
            0 if pitch == run => run *= len,
            0 | 1 => (repeats[count], count) = ((len, pitch), count + 1),
            _ => {
                return Footprint::any(Span::<u8>::new(
                    address,
                    volume.extents().output as u64 * size,
                ));
            }
        }
    }
    Footprint::exact(address, run, repeats)
}
