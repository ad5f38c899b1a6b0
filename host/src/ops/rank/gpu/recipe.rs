//! The recipe of one launch, whose arguments lack only their addresses.

use firnace_kernels::block::signal::Extent;
use firnace_kernels::grid::rank::maximum::MaximumArguments;
use firnace_kernels::grid::rank::networks::NetworkArguments;
use firnace_kernels::grid::rank::select::SelectArguments;
use firnace_kernels::grid::rank::{KeyedArrays, WindowAxis};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::{Kernel, Span};

use crate::array::{Dimension, Volume};
use crate::exec::Addresses;
use crate::ops::rank::selection::Selection;
use crate::runtime::DeviceProperties;

/// The gap between two launches, and the least that a block lasts.
pub(super) const LAUNCH_MICROSECONDS: f64 = 5.0;

/// What recipes are made for.
#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub selection: &'a Selection,
    pub properties: DeviceProperties,
}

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
