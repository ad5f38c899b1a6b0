//! Between the caller's blocks, in any format and layout, and a stream's own lines of plain samples.

use bytemuck::cast_slice_mut;

use crate::array::{Filter, Format, Shift};
use crate::ops::fir::cpu::convert::{decode, encode, turn};

/// Lines in the caller's memory. Distances count elements.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    pub format: Format,
    pub count: usize,
    /// The distance between lines, and that between the samples of one.
    pub strides: [usize; 2],
}

impl Lines {
    /// Copies `len` samples of each line, from sample `first` on, to the front of `plain`, and shifts them.
    pub fn load(
        &self,
        filter: &Filter,
        [first, len]: [usize; 2],
        shift: Shift,
        stored: &[u8],
        plain: &mut [u8],
    ) {
        let (Self { format, count, strides: [pitch, step] }, parts) = (*self, filter.parts);
        for (line, plain) in
            plain.chunks_exact_mut(len * filter.sample_bytes()).take(count).enumerate()
        {
            let from = (stored, line * pitch + first * step, step as isize);
            match filter.real_bytes {
                4 => decode::<f32>(&format, from, parts, cast_slice_mut(plain)),
                _ => decode::<f64>(&format, from, parts, cast_slice_mut(plain)),
            }
            match filter.real_bytes {
                _ if !shift.turns() => {}
                4 => turn::<f32>(shift, 1, cast_slice_mut(plain)),
                _ => turn::<f64>(shift, 1, cast_slice_mut(plain)),
            }
        }
    }

    /// The way back, which may change `plain`.
    pub fn store(
        &self,
        filter: &Filter,
        [first, len]: [usize; 2],
        plain: &mut [u8],
        stored: &mut [u8],
    ) {
        let Self { format, count, strides: [pitch, step] } = *self;
        for (line, plain) in
            plain.chunks_exact_mut(len * filter.sample_bytes()).take(count).enumerate()
        {
            let to = (&mut *stored, line * pitch + first * step, step);
            match filter.real_bytes {
                4 => encode::<f32>(&format, cast_slice_mut(plain), to),
                _ => encode::<f64>(&format, cast_slice_mut(plain), to),
            }
        }
    }
}
