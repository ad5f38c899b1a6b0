//! A filter along several axes that is ready to run, and the reduction of a call to a task.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::Axis;

use super::device::Device;
use super::fir::Fir;
use super::taps;
use super::view::DeviceView;
use crate::dispatch::{Engines, Task};
use crate::error::{Error, Result};
use crate::problem::{
    Conversion, Dimension, Each, Edge, Filter, Geometry, MAX_AXES, Mode, Pairing, Role, Sample,
    Scaling, Shift, Stored, Volume,
};
use crate::runtime::Launcher;
use crate::size;

/// A filter along several axes of an array, for samples `T` on one device: a [`FirNd`](crate::FirNd), or a
/// [`Fir`] for each axis.
///
/// It takes arrays of any size that have those axes. The others are a batch, such as an image's colours,
/// first or last. Like a [`Plan`](crate::Plan), it reads `I` and writes `O`, and threads may share it.
///
/// ```
/// use firnace::ndarray::{Array3, Axis};
/// use firnace::{Device, Edge, Fir, PlanNd, Scaling, design};
///
/// // Blurs a colour image of bytes, and halves its size.
/// let blur = Fir::new(&design::gaussian(1.0, 4.0)?)?.edge(Edge::Reflect).rate(1, 2);
/// let plan = PlanNd::<f32>::separable(&[(Axis(0), &blur), (Axis(1), &blur)], &Device::auto())?;
/// let plan = plan.reading::<u8>(Scaling::NONE)?.writing::<u8>(Scaling::NONE)?;
/// assert_eq!(plan.apply(Array3::from_elem((6, 8, 3), 200).view())?, Array3::from_elem((3, 4, 3), 200));
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
pub struct PlanNd<T: Sample, I = T, O = T> {
    device: Device,
    /// In the order of the array's axes.
    filtered: Arc<[Filtered]>,
    pub(super) filters: Filters,
    conversion: Conversion,
    types: PhantomData<(T, I, O)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Filtered {
    pub axis: usize,
    pub geometry: Geometry,
    pub role: Role,
}

#[derive(Clone)]
pub(super) enum Filters {
    Passes(Arc<[Arc<Engines>]>),
    Kernel(Arc<Engines>),
}

impl Filters {
    fn of(&self, role: Role) -> &Arc<Engines> {
        match (self, role) {
            (Self::Passes(passes), Role::Pass(number)) => &passes[number],
            (Self::Passes(passes), _) => &passes[0],
            (Self::Kernel(engines), _) => engines,
        }
    }
}

impl<T: Sample> PlanNd<T> {
    /// Plans a filter for each of some axes. Each has its own taps, mode, edge, rate and method.
    ///
    /// They are applied from the lowest axis to the highest, which shows only under
    /// [`Edge::Constant`]. Between them the samples stay `T`. Short filters on the last two take one pass
    /// over memory together.
    ///
    /// # Errors
    ///
    /// Those of [`Fir::plan`]; no filter; an axis named twice; and a filter with several rows of taps.
    pub fn separable(filters: &[(Axis, &Fir)], device: &Device) -> Result<Self> {
        if filters.is_empty() {
            return Err(Error::unsupported(
                "a separable filter along no axis",
                "name at least one",
            ));
        }
        let pass = |(number, &(Axis(axis), fir)): (usize, &(Axis, &Fir))| {
            let plan = fir.plan::<T>(device)?.with_whole_response()?;
            if plan.pairing != Pairing::Shared || plan.conversion.shift != Shift::default() {
                let what = "a separable filter with several rows of taps, or a frequency shift";
                return Err(Error::unsupported(what, "apply a plan along each axis instead"));
            }
            Ok((Filtered { axis, geometry: plan.geometry, role: Role::Pass(number) }, plan.engines))
        };
        let (filtered, passes): (_, Vec<_>) =
            filters.iter().enumerate().map(pass).collect::<Result<_>>()?;
        Self::new(device, filtered, Filters::Passes(passes.into()))
    }

    pub(super) fn new(
        device: &Device,
        mut filtered: Vec<Filtered>,
        filters: Filters,
    ) -> Result<Self> {
        let axes: Vec<_> = filtered.iter().map(|filtered| filtered.axis).collect();
        filtered.sort_by_key(|filtered| filtered.axis);
        if filtered.windows(2).any(|pair| pair[0].axis == pair[1].axis) {
            return Err(Error::unsupported(
                format!("filtering along the axes {axes:?}"),
                "name each axis once",
            ));
        }
        let (device, conversion) = (device.clone(), Conversion::default());
        Ok(Self { device, filtered: filtered.into(), filters, conversion, types: PhantomData })
    }
}

impl<T: Sample, I: Stored, O: Stored> PlanNd<T, I, O> {
    /// As [`Plan::reading`](crate::Plan::reading).
    pub fn reading<S: Stored>(self, scaling: Scaling) -> Result<PlanNd<T, S, O>> {
        let conversion = self.conversion.reading::<S>(self.types(), scaling)?;
        Ok(self.with(conversion))
    }

    /// As [`Plan::writing`](crate::Plan::writing).
    pub fn writing<S: Stored>(self, scaling: Scaling) -> Result<PlanNd<T, I, S>> {
        let conversion = self.conversion.writing::<S>(self.types(), scaling)?;
        Ok(self.with(conversion))
    }

    fn with<A, B>(self, conversion: Conversion) -> PlanNd<T, A, B> {
        let Self { device, filtered, filters, .. } = self;
        PlanNd { device, filtered, filters, conversion, types: PhantomData }
    }

    fn types(&self) -> &Filter {
        &self.filters.of(Role::Batch).filter
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// As [`Plan::set_taps`](crate::Plan::set_taps), with a kernel's taps in row-major order. A separable
    /// filter is refused.
    pub fn set_taps<'a, H: Sample>(&mut self, taps: impl Into<DeviceView<'a, H>>) -> Result<()> {
        let Self { filters: Filters::Kernel(engines), device, .. } = self else {
            return Err(taps::refusal_of_separable());
        };
        taps::replace(engines, device, taps.into().into(), |work| {
            work(Launcher::on(device.holder_of_addresses().stream()))
        })
    }

    /// The shape of the output, for an input of `shape`.
    pub fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        Ok(self.volume(shape, None)?.shape().to_vec())
    }

    /// Whether the filtered axes may be taken in `order`, with no change but in rounding.
    pub(super) fn allows(&self, order: &[usize]) -> bool {
        let has_constant = |filtered: &Filtered| {
            matches!(self.filters.of(filtered.role).filter.edge, Edge::Constant(_))
        };
        let is_ordered =
            matches!(self.filters, Filters::Passes(_)) && self.filtered.iter().any(has_constant);
        !is_ordered
            || order
                .iter()
                .filter(|&&axis| self.filtered.iter().any(|filtered| filtered.axis == axis))
                .is_sorted()
    }

    /// The call on arrays without gaps, whose axes lie in memory in `order`, or else row-major.
    pub(super) fn volume(&self, shape: &[usize], order: Option<&[usize]>) -> Result<Volume> {
        let mut axes: Each<_> =
            shape.iter().map(|&len| Dimension::batch(self.types(), len, [0; 2])).collect();
        for &Filtered { axis, geometry, role } in self.filtered.iter() {
            let samples = *shape.get(axis).ok_or(Error::Axis { axis, rank: shape.len() })?;
            let (start, length) = geometry.outputs(samples)?;
            let filter = Filter { len: geometry.taps, ..self.filters.of(role).filter };
            axes[axis] = Dimension { role, filter, samples, start, length, strides: [0; 2] };
        }
        self.check_valid(shape)?;
        // `ndarray` limits these products even when an axis is empty. Passes hold arrays of mixed lengths.
        let largest: Each<_> =
            axes.iter().map(|axis| axis.samples.max(axis.length).max(1)).collect();
        size::product(
            "the array's size in bytes",
            &[size::product("the array's size", &largest)?, size_of::<T>()],
        )?;
        if let Some(order) = order {
            axes = order.iter().map(|&axis| axes[axis]).collect();
        }
        Ok(Volume { axes, conversion: self.conversion }.dense(0).dense(1))
    }

    fn check_valid(&self, shape: &[usize]) -> Result<()> {
        let is_valid = |filtered: &&Filtered| {
            matches!((filtered.role, filtered.geometry.mode), (Role::Kernel(_), Mode::Valid))
        };
        let lengths = || {
            self.filtered
                .iter()
                .filter(is_valid)
                .map(|filtered| (shape[filtered.axis], filtered.geometry.taps))
        };
        if lengths().any(|(samples, taps)| samples > taps)
            && lengths().any(|(samples, taps)| (1..taps).contains(&samples))
        {
            let (samples, taps): (Vec<_>, Vec<_>) = lengths().unzip();
            let what = format!(
                "mode Valid for a kernel of shape {taps:?} on lengths {samples:?} of an array of shape {shape:?}"
            );
            return Err(Error::unsupported(
                what,
                "one must be at least as large as the other on every axis",
            ));
        }
        Ok(())
    }

    pub(super) fn task(&self, mut volume: Volume) -> Result<Task> {
        if let (Filters::Kernel(_), Some(longest)) =
            (&self.filters, volume.filtered().max_by_key(|&axis| volume.axes[axis].filter.len))
        {
            // Along an axis with one tap, a kernel is the same for each line.
            for (_, axis) in volume
                .axes
                .iter_mut()
                .enumerate()
                .filter(|(number, axis)| *number != longest && axis.filter.len == 1)
            {
                axis.role = Role::Batch;
            }
        }
        let volume = volume.merged();
        let what = "the number of axes, with neighbours in a batch counted as one";
        size::at_most(what, volume.axes.len() as u128, MAX_AXES)?;
        if volume.filtered().count() == 1 && volume.outputs() > 0 {
            let (number, mut parts) = volume.lines();
            if let (Some(part), None) = (parts.next(), parts.next()) {
                let engines = self.filters.of(Role::Pass(number));
                let problem =
                    if engines.is_baked() { part.problem } else { part.problem.trimmed() };
                return Ok(Task::Lines(engines.clone(), problem.into()));
            }
        }
        Ok(match &self.filters {
            Filters::Passes(passes) => Task::Passes(passes.clone(), volume),
            Filters::Kernel(engines) => Task::Kernel(engines.clone(), volume),
        })
    }
}

impl<T: Sample, I, O> fmt::Debug for PlanNd<T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlanNd")
            .field("device", &self.device)
            .field("axes", &self.filtered)
            .finish_non_exhaustive()
    }
}
