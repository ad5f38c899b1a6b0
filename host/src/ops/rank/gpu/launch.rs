//! One launch of a rank filter, whose arguments lack only their addresses.

use std::fmt;

use firnace_kernels::block::signal::Extent;
use firnace_kernels::grid::rank::maximum::MaximumArguments;
use firnace_kernels::grid::rank::networks::NetworkArguments;
use firnace_kernels::grid::rank::select::SelectArguments;
use firnace_kernels::grid::rank::{KeyedArrays, THREADS, WindowAxis};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::SELECT;
use firnace_kernels::{Kernel, Span};

use super::{GpuRank, TableName, select};
use crate::array::{Dimension, Volume};
use crate::error::Result;
use crate::exec::arguments::footprint;
use crate::exec::sizes::shape;
use crate::exec::{Addresses, Launchable, Requirements};
use crate::ops::rank::operation::Selection;
use crate::runtime::{Allocator, DeviceProperties, Launcher};

/// The gap between two launches, and the least that a block lasts.
pub(super) const LAUNCH_MICROSECONDS: f64 = 5.0;

pub(super) struct Recipe {
    pub kernel: RankKernel,
    pub volume: Volume,
    pub blocks: usize,
    pub shared_bytes: u32,
    pub microseconds: f64,
}

/// The length of each table is right already.
pub(super) enum RankKernel {
    Networks(&'static Kernel<NetworkArguments>, Box<NetworkArguments>),
    Maximum(&'static Kernel<MaximumArguments>, Box<MaximumArguments>),
    Select(Box<SelectArguments>),
}

/// The blocks that a launch takes the time of. Its last round is half empty on average, and fewer `resident` blocks hide
/// less of each other's waits, which add this `share` to a lone one.
pub(super) fn charged(
    properties: DeviceProperties,
    blocks: usize,
    resident: usize,
    share: f64,
) -> f64 {
    let at_once = f64::from(properties.multiprocessors) * resident as f64;
    (blocks as f64 + at_once / 2.0) * (1.0 + share / resident as f64)
}

pub(super) fn window_axis(axis: &Dimension) -> WindowAxis {
    WindowAxis {
        extent: Extent { samples: axis.samples as i64, rule: axis.filter.edge.rule(), fill: 0 },
        origin: axis.window().start,
        strides: [axis.strides.input as i64, axis.strides.output as i64],
        length: Divisor::new(axis.length as u32),
        window: Divisor::new(axis.filter.len as u32),
    }
}

pub(super) fn keyed_arrays(selection: &Selection, volume: &Volume, at: Addresses) -> KeyedArrays {
    let bytes = volume.extents().zip_with(volume.sizes(), |len, size| (len * size) as u64);
    let spans = at.arrays().zip_with(bytes, Span::new);
    KeyedArrays { input: spans.input, output: spans.output, keys: selection.keys }
}

pub(super) struct WithTables<'a> {
    pub recipe: &'a Recipe,
    pub selection: &'a Selection,
    pub gpu: &'a GpuRank,
    pub allocator: &'a Allocator,
}

impl WithTables<'_> {
    fn table_len(&self) -> usize {
        match &self.recipe.kernel {
            RankKernel::Networks(..) => 0,
            RankKernel::Maximum(_, arguments) => arguments.chords.len() as usize,
            RankKernel::Select(arguments) => arguments.masks.len() as usize,
        }
    }
}

impl Launchable for WithTables<'_> {
    fn requirements(&self) -> Requirements {
        let (table_bytes, microseconds) = (4 * self.table_len(), self.recipe.microseconds);
        Requirements { table_bytes, microseconds, ..Requirements::NONE }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let (Recipe { kernel, volume, blocks, shared_bytes, .. }, window) =
            (self.recipe, &self.selection.window);
        let (shape, writes) =
            (shape(&[*blocks], THREADS, *shared_bytes)?, [footprint(volume, at.output)]);
        let arrays = keyed_arrays(self.selection, volume, at);
        match kernel {
            RankKernel::Networks(kernel, arguments) => {
                let mut arguments = **arguments;
                arguments.tile.arrays = arrays;
                launcher.launch(kernel, shape, &arguments, &writes)
            }
            RankKernel::Maximum(kernel, arguments) => {
                let mut arguments = **arguments;
                arguments.tile.arrays = arrays;
                if !window.is_box() {
                    let chords = window
                        .slowest_chords()
                        .flat_map(|chord| [chord.first as u32, chord.len as u32]);
                    let name = (TableName::Chords, self.table_len());
                    arguments.chords = self.gpu.table(self.allocator, name, || chords.collect())?;
                }
                launcher.launch(kernel, shape, &arguments, &writes)
            }
            RankKernel::Select(arguments) => {
                let name = (TableName::Masks, self.table_len());
                let masks = self.gpu.table(self.allocator, name, || select::masks(window))?;
                launcher.launch(
                    &SELECT,
                    shape,
                    &SelectArguments { arrays, masks, ..**arguments },
                    &writes,
                )
            }
        }
    }
}

impl fmt::Display for WithTables<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, tile) = match &self.recipe.kernel {
            RankKernel::Networks(_, arguments) => ("networks", &arguments.tile),
            RankKernel::Maximum(_, arguments) => ("maximum", &arguments.tile),
            RankKernel::Select(arguments) => {
                let (strips, outputs) = (arguments.block_strips.count, arguments.outputs.count);
                return write!(f, "kernel select on {strips} strips of {outputs} outputs");
            }
        };
        let rows = tile.rows[..tile.rank as usize].iter().rev();
        let kept: Vec<_> = rows.chain([&tile.columns]).map(|axis| axis.kept).collect();
        write!(f, "kernel {name} in tiles of {kept:?}")
    }
}
