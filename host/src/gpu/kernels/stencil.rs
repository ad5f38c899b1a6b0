//! A kernel of several dimensions, tap by tap.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::plane::Tile;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::stencil::{STAGE_ROWS, StencilArguments, VECTORS, shared_bytes};

use super::family::{Kernels, Offer, cheapest};
use super::planes::{Layout, fits};
use crate::error::Result;
use crate::gpu::call::VolumeCall;
use crate::problem::{Method, Volume};
use crate::size::even_part;

pub const NAME: &str = "stencil";

#[derive(Clone, Copy, Debug)]
pub struct Stencil {
    tile: Tile,
    stage: [u32; 2],
}

fn slices(layout: &Layout<'_>) -> usize {
    layout.volume.taps() / (layout.rows.filter.len * layout.columns.filter.len)
}

impl Stencil {
    pub fn offer<T: Packed, H: Plain>(kernels: &Kernels<T, H>, volume: &Volume) -> Offer<Self> {
        let costs = kernels.allow_converting(NAME, Method::Direct, volume.types())?;
        let layout = Layout::of::<T>(volume, VECTORS)?;
        let (channels, [down, across]) =
            (layout.channels, [layout.rows, layout.columns].map(|axis| axis.filter.len));
        cheapest(layout.shapes().map(|(bands, most)| {
            let stage = [down.min(STAGE_ROWS as usize), even_part(across, 1 + most / 2 / channels)];
            let halo = (stage[1] - 1) * channels;
            let kept = layout.share(most - halo);
            let width = if kept == layout.row_len() {
                kept + halo
            } else {
                (kept + halo).next_multiple_of(8).min(most)
            };
            let stages = slices(&layout) * down.div_ceil(stage[0]) * across.div_ceil(stage[1]);
            let (taps, stage) = (stage[0], stage.map(|len| len as u32));
            let tile = layout.tile(bands, [width, kept], |tile| {
                fits(kernels.facts, shared_bytes::<T, H>(tile, stage))
            })?;
            let slots = 1.1 * costs.products((volume.taps() * layout.height) as f64)
                + 20.0 * (volume.taps() / taps) as f64;
            Some((Self { tile, stage }, layout.cycles(&costs, tile, [stages, taps], slots)))
        }))
    }

    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &VolumeCall<'_>,
    ) -> Result<()> {
        let (Self { tile, stage }, layout) =
            (*self, Layout::of::<T>(call.volume, VECTORS).expect("a part has the whole's layout"));
        let (taps, slices) = (call.tables.whole()?, slices(&layout) as u32);
        let arguments = |planes| StencilArguments { taps, slices, stage, planes };
        layout.launch(
            (call.launcher, kernels.direct.stencil),
            (tile, shared_bytes::<T, H>(tile, stage)),
            call.addresses,
            arguments,
        )
    }
}

impl fmt::Display for Stencil {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {NAME} in {} bands of {} columns", self.tile.bands, self.tile.width)
    }
}
