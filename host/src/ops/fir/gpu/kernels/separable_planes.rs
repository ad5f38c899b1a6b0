//! Two short filters over planes of any format in one launch.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::plane::PlaneTile;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::separable_planes::{PlanesArguments, THREADS, VECTORS, shared_bytes};

use super::family::{Kernels, Offer, cheapest};
use super::planes::{Bounds, PlaneLayout};
use crate::array::{InOut, Method, Volume};
use crate::error::Result;
use crate::exec::sizes::vector;
use crate::ops::fir::gpu::taps::Tables;
use crate::ops::fir::problem::Problem;
use crate::runtime::Launcher;

pub const NAME: &str = "separable-planes";

// Fitted to separable-5 1.13, separable-17 1.4, separable-33 2.1.
const PRODUCT_RATIO: f64 = 1.12;
const OUTPUT_SLOTS: f64 = 4.0;

const BOUNDS: Bounds = Bounds { threads: THREADS, warps: 24, vectors: VECTORS };

#[derive(Clone, Copy, Debug)]
pub struct SeparablePlanes {
    tile: PlaneTile,
}

/// The taps down the columns and along the rows, and the vectors in a line of `tile`.
fn sizes<T>(layout: &PlaneLayout<'_>, tile: PlaneTile) -> ([u32; 2], u32) {
    let taps = [layout.rows, layout.columns].map(|axis| axis.filter.len as u32);
    (taps, tile.width / (layout.channels * vector::<T>()) as u32)
}

fn bytes<T, H>(layout: &PlaneLayout<'_>, tile: PlaneTile) -> u32 {
    let (taps, line_vectors) = sizes::<T>(layout, tile);
    shared_bytes::<T, H>(tile, taps, layout.channels as u32, line_vectors)
}

impl SeparablePlanes {
    /// For a volume with two filtered axes, which have a set of `kernels` each.
    pub fn offer<T: Packed, H>(kernels: [&Kernels<T, H>; 2], volume: &Volume) -> Offer<Self> {
        let layout = kernels[0].direct.sliding.planes.and(PlaneLayout::of::<T>(volume, BOUNDS))?;
        let (channels, [down, along]) =
            (layout.channels, [layout.rows.filter, layout.columns.filter]);
        let costs = kernels[0].allow_converting(NAME, Method::Direct, &down)?;
        kernels[1].allow_converting(NAME, Method::Direct, &along)?;
        if !down.keeps_rate() || !along.keeps_rate() || down.len.max(along.len) > 128 {
            return None;
        }
        cheapest(layout.shapes().map(|(bands, most)| {
            let (run, line) = (layout.height, most / channels / vector::<T>() * vector::<T>());
            let kept = layout.share(
                (line + 1).saturating_sub(along.len).min(line / run * run).checked_sub(1)?
                    * channels
                    + channels,
            );
            let outputs = kept.div_ceil(channels);
            let line = (outputs + along.len - 1)
                .max(outputs.next_multiple_of(run))
                .next_multiple_of(vector::<T>());
            let bytes = |tile| bytes::<T, H>(&layout, tile);
            let tile = layout.tile(bands, line * channels, kept, kernels[0].properties, bytes)?;
            let slots = PRODUCT_RATIO * costs.products(((down.len + along.len) * run) as f64)
                + OUTPUT_SLOTS * run as f64;
            Some((Self { tile }, layout.cycles(&costs, tile, bytes(tile), 1.0, down.len, slots)))
        }))
    }

    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        launcher: Launcher<'_>,
        tables: &[&Tables],
        volume: &Volume,
        addresses: InOut<u64>,
    ) -> Result<()> {
        let (Self { tile }, layout) =
            (*self, PlaneLayout::of::<T>(volume, BOUNDS).expect("a part has the whole's layout"));
        let taps = |axis: usize| {
            tables[axis].reversed(&Problem::dense(
                volume.axes[layout.numbers[axis]].filter,
                [1; 3],
                0,
                1,
            ))
        };
        let (filters, line_vectors) = ([taps(0)?, taps(1)?], sizes::<T>(&layout, tile).1);
        let arguments = |planes| PlanesArguments { filters, line_vectors, planes };
        layout.launch(
            launcher,
            kernels.direct.sliding.planes.expect("it was offered"),
            tile,
            bytes::<T, H>(&layout, tile),
            addresses,
            arguments,
        )
    }
}

impl fmt::Display for SeparablePlanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {NAME} in {} bands of {} columns", self.tile.bands, self.tile.width)
    }
}
