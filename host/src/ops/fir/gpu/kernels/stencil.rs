//! A kernel of several dimensions, tap by tap.

use std::fmt;

use firnace_kernels::block::plane::PlaneTile;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::stencil::{STAGE_ROWS, StencilArguments, THREADS, VECTORS, slot_bytes};
use firnace_kernels::{Kernel, Plain};

use super::family::{Family, Kernels, Offer, cheapest};
use super::planes::{Bounds, PlaneLayout};
use crate::array::{Dimension, Filter, InOut, Method, Role, Volume};
use crate::error::Result;
use crate::ops::fir::gpu::call::{DeviceProblem, DeviceVolume};
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::problem::{ALONG, INNER, Problem};
use crate::size::even_part;

pub const NAME: &str = "stencil";

// Fitted to kernel-3 1.02, kernel-7 1.38, kernel-11 2.9, kernel-13 3.8.
const PRODUCT_RATIO: f64 = 1.15;
/// For each column of taps in a stage.
const TAP_COLUMN_SLOTS: f64 = 20.0;

const BOUNDS: Bounds = Bounds { threads: THREADS, warps: 16, vectors: VECTORS };

/// The most planes in a walk.
const WALKS: [usize; 3] = [1, 8, 16];

#[derive(Clone, Copy, Debug)]
pub struct Stencil {
    tile: PlaneTile,
    stage: [u32; 2],
    /// The planes that a block takes one after another, and those that it then holds.
    walk: usize,
    slots: u32,
}

fn slices(layout: &PlaneLayout<'_>) -> usize {
    layout.volume.taps() / (layout.rows.filter.len * layout.columns.filter.len)
}

fn instance<T: Packed, H>(
    kernels: &Kernels<T, H>,
    volume: &Volume,
) -> Option<&'static Kernel<StencilArguments<T, H>>> {
    if volume.types().skips_zeros {
        kernels.direct.stencil_without_zeros
    } else {
        Some(kernels.direct.stencil)
    }
}

impl Stencil {
    pub fn offer_for_kernel<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        volume: &Volume,
    ) -> Offer<Self> {
        let costs = kernels.allow_converting(NAME, Method::Direct, volume.types())?;
        let layout = instance(kernels, volume).and(PlaneLayout::of::<T>(volume, BOUNDS))?;
        let along = layout
            .others()
            .next()
            .filter(|axis| axis.filter.len > 1 && axis.filter.len == slices(&layout));
        let walks = WALKS.into_iter().filter_map(|most| {
            if most == 1 { Some(1) } else { Some(even_part(along?.length, most)) }
        });
        cheapest(walks.flat_map(|walk| {
            let layout = layout.walking(walk);
            layout.shapes().map(move |shape| Self::offer_of(kernels, &costs, &layout, shape))
        }))
    }

    fn offer_of<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        costs: &Costs,
        layout: &PlaneLayout<'_>,
        (bands, most): (usize, usize),
    ) -> Offer<Self> {
        let PlaneLayout { channels, walk, volume, .. } = *layout;
        let [down, across] = [layout.rows, layout.columns].map(|axis| axis.filter.len);
        let stage = [down.min(STAGE_ROWS as usize), even_part(across, 1 + most / 2 / channels)];
        let (halo, parts) =
            ((stage[1] - 1) * channels, down.div_ceil(stage[0]) * across.div_ceil(stage[1]));
        let kept = layout.share(most - halo);
        let width = if kept == layout.row_len() {
            kept + halo
        } else {
            (kept + halo).next_multiple_of(8).min(most)
        };
        let (slots, stages) = match (walk, parts) {
            (1, _) => (1, (slices(layout) * parts) as f64),
            (_, 1) => (slices(layout) as u32, 1.0 + (slices(layout) - 1) as f64 / walk as f64),
            _ => return None,
        };
        let (taps, stage) = (stage[0], stage.map(|len| len as u32));
        let bytes = |tile| slots.saturating_mul(slot_bytes::<T, H>(tile, stage));
        let tile = layout.tile(bands, width, kept, kernels.properties, bytes)?;
        let sums = PRODUCT_RATIO * costs.products((volume.taps() * layout.height) as f64)
            + TAP_COLUMN_SLOTS * (volume.taps() / taps) as f64;
        let cycles = layout.cycles(costs, tile, bytes(tile), stages, taps, sums);
        Some((Self { tile, stage, walk, slots }, cycles))
    }

    pub fn launch_kernel<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceVolume<'_>,
    ) -> Result<()> {
        let Self { tile, stage, walk, slots } = *self;
        let layout = PlaneLayout::of::<T>(call.volume, BOUNDS)
            .expect("a part has the whole's layout")
            .walking(walk);
        let (taps, slices) = (call.tables.whole()?, slices(&layout) as u32);
        let arguments = |planes| StencilArguments { taps, slices, stage, slots, planes };
        layout.launch(
            call.launcher,
            instance(kernels, call.volume).expect("it was offered"),
            tile,
            slots * slot_bytes::<T, H>(tile, stage),
            call.addresses,
            arguments,
        )
    }
}

/// A filter down columns, as a kernel that is one tap wide.
fn as_kernel(problem: &Problem) -> Volume {
    let mut volume = Volume::from(problem);
    let (along, inner) = (volume.axes[ALONG], volume.axes[INNER]);
    volume.axes[ALONG].role = Role::Kernel(1);
    volume.axes[INNER] =
        Dimension { role: Role::Kernel(1), filter: Filter { len: 1, ..along.filter }, ..inner };
    volume
}

/// It takes columns that must be converted, which `column` does not.
impl Family for Stencil {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        let Problem { filter, conversion, .. } = problem;
        let is_one_filter = filter.count == 1 && filter.skipped == 0 && filter.keeps_rate();
        let suits = is_one_filter && !problem.is_rows() && !conversion.shift.turns();
        (suits && kernels.should_convert(problem))
            .then(|| Self::offer_for_kernel(kernels, &as_kernel(problem)))?
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let &DeviceProblem { launcher, tables, ref problem, input, output, scratch } = call;
        let (volume, addresses) = (&as_kernel(problem), InOut { input, output });
        self.launch_kernel(kernels, &DeviceVolume { launcher, tables, volume, addresses, scratch })
    }
}

impl fmt::Display for Stencil {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "kernel {NAME} in {} bands of {} columns, {} deep",
            self.tile.bands, self.tile.width, self.walk
        )
    }
}
