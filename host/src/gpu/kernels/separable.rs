//! Two short filters over an image in one launch.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::lines::Lines;
use firnace_kernels::grid::separable::{
    HEIGHT, SeparableArguments, THREADS, shared_bytes, tile_columns,
};

use super::family::Kernels;
use crate::error::Result;
use crate::gpu::call::{Ahead, Call};
use crate::gpu::sizes::{shape, vector};
use crate::problem::{Image, Method};

pub const NAME: &str = "separable";

/// The longest filters that gain by it: separable-33 takes 2.26, as two passes do.
const LONGEST: usize = 33;

#[derive(Clone, Copy, Debug)]
pub struct Separable;

impl Separable {
    /// `Some` if it beats a pass for each filter.
    pub fn offer<T: Packed, H>(
        kernels: [&Kernels<T, H>; 2],
        Image(passes): &Image,
    ) -> Option<Self> {
        let costs = kernels[0].allow(NAME, Method::Direct, &passes[0])?;
        kernels[1].allow(NAME, Method::Direct, &passes[1])?;
        let taps = passes.map(|pass| pass.filter.len as u32);
        let (most_taps, longest_taps) = (taps[0].max(taps[1]) as usize, 128);
        let columns = tile_columns::<T>(taps[1]) as usize;
        // Its halo costs a third more arithmetic, which must not outweigh the pass that it saves.
        let arithmetic = costs.arithmetic(costs.products(f64::from(taps[0] + taps[1])));
        let gains = most_taps <= LONGEST
            && columns > 16 * vector::<T>()
            && arithmetic <= costs.memory(6.0 * size_of::<T>() as f64);
        let fits =
            most_taps <= longest_taps && columns > 0 && kernels[0].fit(shared_bytes::<H>(taps));
        (fits && (gains || kernels[0].forced.is_some())).then_some(Self)
    }

    /// The first call has the input, and the second the output.
    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        [down, along]: [&Call<'_>; 2],
    ) -> Result<()> {
        let (columns, rows) = (down.lines::<T>(), along.lines::<T>());
        let taps = [down, along].map(|call| call.problem.filter.len as u32);
        let across = along.problem.length.div_ceil(tile_columns::<T>(taps[1]) as usize);

        // Tiles go across the image first, so a later block lies to the right, or below in a narrow image.
        let (ahead, height) = (Ahead::NEAR.samples::<T>(kernels.facts), i64::from(HEIGHT));
        let below = (ahead / rows.length).max(height) * columns.input.along;
        let lookahead =
            if height * rows.length > 2 * ahead { ahead / height / 128 * 128 } else { below };
        let mut output = rows.output;
        output.along = output.outer;
        let arguments = SeparableArguments {
            lines: Lines { output, lookahead, ..columns },
            filters: [down.tables.reversed(&down.problem)?, along.tables.reversed(&along.problem)?],
            row_extent: rows.extent,
            row_origin: rows.origin,
            row_length: rows.length,
            tiles_across: across as u32,
        };
        let blocks = [down.problem.length.div_ceil(HEIGHT as usize), across];
        along.launch(
            kernels.direct.separable,
            shape(&blocks, THREADS, shared_bytes::<H>(taps))?,
            &arguments,
        )
    }
}

impl fmt::Display for Separable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {NAME}")
    }
}
