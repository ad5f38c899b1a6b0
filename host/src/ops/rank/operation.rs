//! A rank filter along some axes, and a call of it.

use std::fmt;

use firnace_kernels::grid::rank::AXES;

use super::cpu::CpuRank;
use super::gpu::GpuRank;
use super::order::Order;
use super::selection::Selection;
use super::window::{Rank, Window};
use crate::array::{
    Conversion, Dimension, Edge, Filter, InOut, Method, Mode, PerAxis, Role, Volume,
};
use crate::error::{Error, Result};
use crate::exec::{
    AnyCall, Arrays, Call, CpuCost, Operation, Piece, Queue, TakeStep, any_call, in_pieces,
};
use crate::ops::fir::geometry::Geometry;
use crate::runtime::Allocator;
use crate::size;

/// All that a rank filter is planned from, but for its axes.
#[derive(Clone, Debug)]
pub struct RankSettings {
    /// The type of the samples.
    pub order: Order,
    /// Which sample of a window it gives.
    pub rank: Rank,
    /// The window.
    pub window: Window,
    /// One for each of the window's axes, as in `scipy.ndimage`.
    pub origins: Vec<isize>,
    /// One for each of the window's axes. Their constant is `fill`.
    pub edges: Vec<Edge<()>>,
    /// The bits of a sample.
    pub fill: u64,
    /// Whether NaNs are no part of a window.
    pub omits_nan: bool,
}

pub(crate) struct RankOperation {
    selection: Selection,
    /// For each axis of the window: the array's, and how the window lies along that.
    axes: Vec<(usize, Geometry, Filter)>,
    cpu: CpuRank,
    gpu: GpuRank,
}

impl RankOperation {
    pub fn new(settings: &RankSettings, axes: &[usize]) -> Result<Self> {
        let &RankSettings { order, ref window, ref origins, ref edges, fill, .. } = settings;
        let shape = window.shape();
        for (count, what) in
            [(axes.len(), "axes"), (origins.len(), "origins"), (edges.len(), "edges")]
        {
            if count != shape.len() {
                let what = format!("a window of shape {shape:?} with {count} {what}");
                return Err(Error::unsupported(what, "give one for each of its axes"));
            }
        }
        let mut numbers: Vec<usize> = (0..axes.len()).collect();
        numbers.sort_by_key(|&number| axes[number]);
        if numbers.windows(2).any(|pair| axes[pair[0]] == axes[pair[1]]) {
            let what = format!("filtering along the axes {axes:?}");
            return Err(Error::unsupported(what, "name each axis once"));
        }
        let along = |&number: &usize| {
            let (taps, mode) = (shape[number], Mode::Centered { origin: origins[number] });
            let geometry = Geometry { taps, mode, correlate: true, up: 1, down: 1, kept: None };
            let edge = edges[number].map(|()| Default::default());
            geometry.check()?;
            Ok((
                axes[number],
                geometry,
                Filter { len: taps, edge, ..Filter::pointwise(order.size()) },
            ))
        };
        let axes = numbers.iter().map(along).collect::<Result<_>>()?;
        let first = numbers[0];
        numbers.retain(|&number| shape[number] > 1 || (window.area() == 1 && number == first));

        let (count, rank) = (window.count(), settings.rank.among(window.count())?);
        let (is_extreme, omits_nan) =
            (rank == 0 || rank + 1 == count, settings.omits_nan && order.has_nan());
        if !is_extreme {
            window.check_size()?;
        }
        let selection = Selection {
            window: window.arranged(&numbers),
            rank: if is_extreme { count - 1 } else { rank },
            keys: order.keys(fill, rank == 0, omits_nan && is_extreme),
            omits_nan: omits_nan && !is_extreme,
        };
        Ok(Self { selection, axes, cpu: CpuRank::default(), gpu: GpuRank::default() })
    }

    /// How the window lies along its first axis.
    pub fn geometry(&self) -> Geometry {
        self.axes[0].1
    }

    /// The call for a volume whose filtered axes are the window's.
    pub fn call_on(&self, volume: Volume) -> RankCall<'_> {
        RankCall { operation: self, volume: volume.merged() }
    }

    /// The axes that the window is longer than 1 along, or else its first.
    fn filtered(&self) -> impl Iterator<Item = &(usize, Geometry, Filter)> {
        let is_point = self.selection.window.area() == 1;
        self.axes
            .iter()
            .filter(move |axis| is_point || axis.2.len > 1)
            .take(self.selection.window.shape().len())
    }
}

/// A box that covers all of an extended signal has the same maximum however much longer it is.
fn shortened(mut axis: Dimension) -> Dimension {
    let (most, after) = (axis.samples.saturating_mul(2), axis.start as usize);
    let (before, after) = ((axis.filter.len - 1 - after).min(most), after.min(most));
    (axis.start, axis.filter.len) = (after as i64, before + after + 1);
    axis
}

impl Operation for RankOperation {
    fn types(&self) -> &Filter {
        &self.axes[0].2
    }

    fn output_shape(&self, shape: &[usize], _: Option<usize>) -> Result<PerAxis<usize>> {
        match self.axes[self.axes.len() - 1].0 {
            axis if axis >= shape.len() => Err(Error::Axis { axis, rank: shape.len() }),
            _ => Ok(shape.into()),
        }
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        let lengths: PerAxis<_> =
            self.output_shape(arrays.shape, None)?.iter().map(|&len| len.max(1)).collect();
        let elements = size::product("the array's size", &lengths)?;
        size::product("the array's size in bytes", &[elements, self.types().real_bytes])?;

        let batch = |&len: &usize| Dimension::batch(self.types(), len, InOut::both(0));
        let mut axes: PerAxis<_> = arrays.shape.iter().map(batch).collect();
        for &(number, geometry, filter) in self.filtered() {
            let (start, _) = geometry.outputs(arrays.shape[number])?;
            axes[number] = Dimension { role: Role::Kernel(0), filter, start, ..axes[number] };
            if self.selection.is_maximum() && self.selection.window.is_box() {
                axes[number] = shortened(axes[number]);
            }
        }
        if let Some(order) = arrays.order {
            axes = order.iter().map(|&axis| axes[axis]).collect();
        }
        let volume = Volume { axes, conversion: Conversion::default() };
        let call = self.call_on(volume.with_dense_input().with_dense_output());
        let what = "the number of axes, with neighbours in a batch counted as one";
        size::at_most(what, call.volume.axes.len() as u128, AXES)?;
        Ok(any_call(call))
    }

    fn held_bytes(&self) -> usize {
        let cells = if self.selection.window.is_box() { 0 } else { self.selection.window.area() };
        cells + self.cpu.held_bytes() + self.gpu.held_bytes()
    }

    /// A footprint's tables are made for one order of its axes.
    fn takes_order(&self, _: &[usize], _: Option<usize>, order: &[usize]) -> bool {
        let is_filtered = |&&axis: &&usize| self.filtered().any(|other| other.0 == axis);
        self.selection.window.is_box() || order.iter().filter(is_filtered).is_sorted()
    }

    fn converts(&self) -> bool {
        false
    }
}

impl fmt::Debug for RankOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes: Vec<_> = self.axes.iter().map(|axis| axis.0).collect();
        write!(f, "rank filter of {} samples along {axes:?}", self.selection.window.count())
    }
}

pub(crate) struct RankCall<'a> {
    operation: &'a RankOperation,
    volume: Volume,
}

impl Call for RankCall<'_> {
    fn outputs(&self) -> usize {
        self.volume.outputs()
    }

    fn cpu_cost(&self) -> CpuCost {
        let RankOperation { selection, cpu, .. } = self.operation;
        CpuCost::of(cpu.choose(selection, &self.volume).1, &self.volume)
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        let RankOperation { selection, cpu, .. } = self.operation;
        Ok((Method::Direct, cpu.choose(selection, &self.volume).0.to_string()))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        self.operation.cpu.run(&self.operation.selection, &self.volume, input, output)
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        self.operation.gpu.steps(&self.operation.selection, &self.volume, allocator, take)
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let call_of =
            |piece: &Piece, method| self.operation.call_on(piece.of_volume(&self.volume, method));
        in_pieces(self, self.volume.clone(), call_of, queue, input, output)
    }
}
