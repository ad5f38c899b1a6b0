//! Taps along several axes: one kernel, or a filter for each.

use std::fmt;
use std::sync::Arc;

use firnace_kernels::grid::separable::Join;

use super::backends::Backends;
use super::geometry::Geometry;
use super::kernel_call::KernelCall;
use super::line_call::LineCall;
use super::separable_call::SeparableCall;
use crate::array::{
    Conversion, Dimension, Edge, Element, Filter, InOut, MAX_AXES, Method, Mode, PerAxis, Role,
    Volume,
};
use crate::error::{Error, Result};
use crate::exec::cache::Arena;
use crate::exec::{AnyCall, Arrays, Operation, any_call};
use crate::size;

pub(crate) struct AxesFilter {
    /// In the order of the array's axes.
    filtered: Vec<FilteredAxis>,
    /// The one kernel, or the filters that the roles number.
    pub backends: Vec<Arc<Backends>>,
    /// With one, as many filters follow for a second term.
    join: Option<Join>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FilteredAxis {
    pub axis: usize,
    pub geometry: Geometry,
    pub role: Role,
}

impl AxesFilter {
    pub fn new(mut filtered: Vec<FilteredAxis>, backends: Vec<Arc<Backends>>) -> Result<Self> {
        let axes: Vec<_> = filtered.iter().map(|filtered| filtered.axis).collect();
        filtered.sort_by_key(|filtered| filtered.axis);
        if filtered.windows(2).any(|pair| pair[0].axis == pair[1].axis) {
            let what = format!("filtering along the axes {axes:?}");
            return Err(Error::unsupported(what, "name each axis once"));
        }
        Ok(Self { filtered, backends, join: None })
    }

    /// This and a `second` term, each of which has a filter down the columns and then one along the rows.
    pub fn joined(mut self, join: Join, second: Self) -> Result<Self> {
        let settings = |term: &Self| {
            let of = |&FilteredAxis { axis, geometry, role }| {
                (
                    axis,
                    geometry,
                    role,
                    Filter { gain: None, method: Method::Direct, ..*term.filter_of(role) },
                )
            };
            term.filtered.iter().map(of).collect::<Vec<_>>()
        };
        let roles = self.filtered.iter().map(|filtered| filtered.role);
        if !roles.eq([Role::Pass(0), Role::Pass(1)]) || settings(&self) != settings(&second) {
            return Err(Error::unsupported("joining these terms", "only their taps may differ"));
        }
        self.backends.extend(second.backends);
        Ok(Self { join: Some(join), ..self })
    }

    pub fn is_kernel(&self) -> bool {
        matches!(self.filtered[0].role, Role::Kernel(_))
    }

    fn filter_of(&self, role: Role) -> &Filter {
        &self.backends[if let Role::Pass(number) = role { number } else { 0 }].filter
    }

    /// For row-major arrays without gaps.
    fn volume(&self, shape: &[usize]) -> Result<Volume> {
        let mut axes: PerAxis<_> =
            shape.iter().map(|&len| Dimension::batch(self.types(), len, InOut::both(0))).collect();
        for &FilteredAxis { axis, geometry, role } in &self.filtered {
            let samples = *shape.get(axis).ok_or(Error::Axis { axis, rank: shape.len() })?;
            let (start, length) = geometry.outputs(samples)?;
            let filter = Filter { len: geometry.taps, ..*self.filter_of(role) };
            axes[axis] =
                Dimension { role, filter, samples, start, length, strides: InOut::both(0) };
        }
        self.check_valid(shape)?;
        // `ndarray` limits these products even when an axis is empty. Passes hold arrays of mixed lengths.
        let largest: PerAxis<_> =
            axes.iter().map(|axis| axis.samples.max(axis.length).max(1)).collect();
        let elements = size::product("the array's size", &largest)?;
        size::product("the array's size in bytes", &[elements, self.types().sample_bytes()])?;
        Ok(Volume { axes, conversion: Conversion::default() })
    }

    /// In mode `Valid`, a kernel and an array must not each be the larger along some axis.
    fn check_valid(&self, shape: &[usize]) -> Result<()> {
        let valid = self.filtered.iter().filter(|filtered| filtered.geometry.mode == Mode::Valid);
        let lengths = valid.map(|filtered| (shape[filtered.axis], filtered.geometry.taps));
        if self.is_kernel()
            && lengths.clone().any(|(samples, taps)| samples > taps)
            && lengths.clone().any(|(samples, taps)| (1..taps).contains(&samples))
        {
            let (samples, taps): (Vec<_>, Vec<_>) = lengths.unzip();
            let what = format!(
                "mode Valid for a kernel of shape {taps:?} on lengths {samples:?} of an array of shape {shape:?}"
            );
            let reason = "one must be at least as large as the other on every axis";
            return Err(Error::unsupported(what, reason));
        }
        Ok(())
    }
}

/// Along an axis with one tap, a kernel is the same for each line. One axis stays filtered.
fn batch_single_taps(volume: &mut Volume) {
    let longest = volume.filtered().max_by_key(|&axis| volume.axes[axis].filter.len);
    for (number, axis) in volume.axes.iter_mut().enumerate() {
        if Some(number) != longest && axis.filter.len == 1 {
            axis.role = Role::Batch;
        }
    }
}

impl Operation for AxesFilter {
    fn types(&self) -> &Filter {
        &self.backends[0].filter
    }

    fn output_shape(&self, shape: &[usize], _: Option<usize>) -> Result<PerAxis<usize>> {
        Ok(self.volume(shape)?.shape())
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        let mut axes = self.volume(arrays.shape)?.axes;
        if let Some(order) = arrays.order {
            axes = order.iter().map(|&axis| axes[axis]).collect();
        }
        let mut volume =
            Volume { axes, conversion: arrays.conversion }.with_dense_input().with_dense_output();
        if let Some(pitches) = arrays.pitches {
            volume.axes[0].strides = pitches;
        }
        if self.is_kernel() {
            batch_single_taps(&mut volume);
        }
        let volume = volume.merged();
        let what = "the number of axes, with neighbours in a batch counted as one";
        size::at_most(what, volume.axes.len() as u128, MAX_AXES)?;
        if volume.filtered().count() == 1 && volume.outputs() > 0 {
            let (number, mut parts) = volume.lines();
            if let (Some(part), None) = (parts.next(), parts.next()) {
                let backends = &*self.backends[number];
                return Ok(any_call(LineCall {
                    backends,
                    batch: backends.trimmed(part.problem).into(),
                }));
            }
        }
        Ok(match self.is_kernel() {
            true => any_call(KernelCall { backends: &self.backends[0], volume }),
            false => any_call(SeparableCall { filters: &self.backends, volume, join: self.join }),
        })
    }

    fn held_bytes(&self) -> usize {
        self.backends.iter().map(|backends| backends.held_bytes()).sum()
    }

    /// Passes run in the order of memory, which shows only under a constant edge.
    fn takes_order(&self, _: &[usize], _: Option<usize>, order: &[usize]) -> bool {
        let has_constant = |taps: &Arc<Backends>| matches!(taps.filter.edge, Edge::Constant(_));
        let is_filtered = |&&axis: &&usize| self.filtered.iter().any(|other| other.axis == axis);
        if self.join.is_some() {
            return order.is_sorted();
        }
        self.is_kernel()
            || !self.backends.iter().any(has_constant)
            || order.iter().filter(is_filtered).is_sorted()
    }

    fn widens(&self, element: Element) -> bool {
        element.widens_in(self.types())
    }

    fn table_arena(&self) -> Option<&Arena> {
        self.backends[0].table_arena()
    }
}

impl fmt::Debug for AxesFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AxesFilter").field("axes", &self.filtered).finish_non_exhaustive()
    }
}
