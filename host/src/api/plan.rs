//! A filter that is ready to run, and the reduction of a call to a task.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::Axis;

use super::device::Device;
use super::explanation::Explanation;
use super::response::Response;
use super::taps;
use super::view_2d::DeviceView2;
use crate::dispatch::{Engines, Task};
use crate::error::{Error, Result};
use crate::problem::{Conversion, Geometry, Pairing, Problem, Sample, Scaling, Stored};
use crate::runtime::Launcher;
use crate::size;

/// A [`Fir`](crate::Fir) for one sample type on one device.
///
/// It takes signals of any length and shape, picks a kernel for each call, and keeps its tables from
/// call to call. Clones share them, and any number of threads may use one plan at once. It reads `I` and
/// writes `O`, which are `T` unless [`Plan::reading`] and [`Plan::writing`] change them.
///
/// ```
/// use firnace::ndarray::{Axis, array};
/// use firnace::{Device, Fir, Mode};
///
/// let difference = Fir::new(&[1.0, -1.0])?.mode(Mode::Valid).plan::<f64>(&Device::auto())?;
/// assert_eq!(difference.apply(&[1.0, 4.0, 9.0])?, [3.0, 5.0]);
///
/// let image = array![[1.0, 2.0], [11.0, 22.0]];
/// assert_eq!(difference.apply_axis(image.view(), Axis(0))?, array![[10.0, 20.0]]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan<T: Sample, I = T, O = T> {
    device: Device,
    pub(super) geometry: Geometry,
    pub(super) pairing: Pairing,
    pub(super) engines: Arc<Engines>,
    /// If there is one, it has the taps for each call, and `engines` only the first of them.
    pub(super) response: Option<Arc<Response>>,
    pub(super) conversion: Conversion,
    types: PhantomData<(T, I, O)>,
}

impl<T: Sample> Plan<T> {
    pub(super) fn new(
        device: &Device,
        geometry: Geometry,
        pairing: Pairing,
        engines: Arc<Engines>,
        response: Option<Arc<Response>>,
    ) -> Self {
        Self {
            device: device.clone(),
            geometry,
            pairing,
            engines,
            response,
            conversion: Conversion::default(),
            types: PhantomData,
        }
    }
}

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// The same plan for an input that is stored as `S`, and converted as it is loaded.
    ///
    /// The result is that of converting first. An edge's constant is a sample, not a stored number. Integers
    /// and half floats need a plan in `f32`, and a plan for complex samples also reads real ones.
    ///
    /// ```
    /// use firnace::{Device, Fir, Mode, Scaling};
    ///
    /// let plan = Fir::new(&[1.0, 1.0])?.mode(Mode::Valid).plan::<f32>(&Device::auto())?;
    /// let plan = plan.reading::<u8>(Scaling { scale: 0.5, offset: 128.0 })?;
    /// assert_eq!(plan.apply(&[128, 129, 0])?, [0.5, -63.5]);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A type that does not go with `T`, a scale of 0, or numbers that are not finite.
    pub fn reading<S: Stored>(self, scaling: Scaling) -> Result<Plan<T, S, O>> {
        let conversion = self.conversion.reading::<S>(&self.engines.filter, scaling)?;
        Ok(self.with(conversion))
    }

    /// The same plan for an output that is stored as `S`, as `sample / scale + offset`.
    ///
    /// That is rounded to the nearest `S`, or the even one of two. Integers saturate, and take NaN as 0.
    ///
    /// # Errors
    ///
    /// Those of [`Plan::reading`], and a real type for complex samples.
    pub fn writing<S: Stored>(self, scaling: Scaling) -> Result<Plan<T, I, S>> {
        let conversion = self.conversion.writing::<S>(&self.engines.filter, scaling)?;
        Ok(self.with(conversion))
    }

    fn with<A, B>(self, conversion: Conversion) -> Plan<T, A, B> {
        let Self { device, geometry, pairing, engines, response, .. } = self;
        Plan { device, geometry, pairing, engines, response, conversion, types: PhantomData }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Replaces the taps by as many others on the plan's device, in the order of its queue.
    ///
    /// They are of the plan's precision, and complex only if the old ones were. On a card this neither
    /// waits nor, once the plan has run, allocates; all else is as for [`Fir::on_device`](crate::Fir::on_device).
    ///
    /// ```
    /// use firnace::{Device, DeviceBuffer, Fir, Mode};
    ///
    /// let device = Device::auto();
    /// let mut plan = Fir::new(&[1.0, 0.0])?.mode(Mode::Causal).plan::<f32>(&device)?;
    /// plan.set_taps(DeviceBuffer::from_slice(&device, &[0.0f32, 1.0])?.view())?;
    /// assert_eq!(plan.apply(&[1.0, 2.0])?, [0.0, 1.0]);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Taps of another shape, type or device, and a plan whose taps are baked into a kernel. No clone,
    /// stream or [`Prepared`](crate::Prepared) handle may be sharing the old taps.
    pub fn set_taps<'a, H: Sample>(&mut self, taps: impl Into<DeviceView2<'a, H>>) -> Result<()> {
        if self.response.is_some() {
            return Err(taps::refusal_of_response());
        }
        let Self { engines, device, .. } = self;
        taps::replace(engines, device, taps.into(), |work| {
            work(Launcher::on(device.holder_of_addresses().stream()))
        })
    }

    /// The length of an output line, for an input line of `samples`.
    pub fn output_len(&self, samples: usize) -> Result<usize> {
        self.geometry.length(samples)
    }

    /// How far the filter reaches: an output depends on no sample that is this many from its place, or more.
    ///
    /// So a long signal can be filtered in pieces that overlap by this much, even with zero phase. Under
    /// [`Edge::Wrap`](crate::Edge::Wrap), its two ends are neighbours.
    ///
    /// # Errors
    ///
    /// A recursive filter that does not decay.
    pub fn reach(&self) -> Result<usize> {
        self.response.as_ref().map_or(Ok(self.engines.filter.reach()), |response| response.reach())
    }

    /// The same filter as plain taps, which do for signals of any length.
    pub(super) fn with_whole_response(&self) -> Result<Self> {
        let Some(response) = &self.response else { return Ok(self.clone()) };
        let engines = response.whole()?;
        let geometry = Geometry { taps: engines.filter.len, ..self.geometry };
        Ok(Self { geometry, engines, response: None, ..self.clone() })
    }

    /// The shape of the output, for an input of `shape` that is filtered along `axis`.
    pub fn output_shape(&self, shape: &[usize], axis: Axis) -> Result<Vec<usize>> {
        let mut output = shape.to_vec();
        self.reshape(&mut output, axis)?;
        // `ndarray` limits this product even when another axis is empty.
        let lengths: Vec<usize> = output.iter().map(|&len| len.max(1)).collect();
        size::product("the number of outputs", &lengths)?;
        Ok(output)
    }

    /// Says where and how [`Plan::apply`] filters a signal of `samples`.
    ///
    /// This describes a call on host memory, which [`Device::auto`] may keep on the CPU. For one on
    /// device memory, see [`Plan::explain_enqueue`].
    pub fn explain(&self, samples: usize) -> Result<Explanation> {
        let task = self.signal_task(self.at_least_one(samples))?;
        Explanation::of(&task, task.choose(&self.device.0))
    }

    /// Says where and how [`Plan::apply_axis`] filters a row-major array of `shape`.
    ///
    /// Like [`Plan::explain`], this describes a call on host memory.
    pub fn explain_axis(&self, shape: &[usize], axis: Axis) -> Result<Explanation> {
        let task = self.task_to_explain(shape, axis)?;
        Explanation::of(&task, task.choose(&self.device.0))
    }

    /// An empty call is explained as the smallest that is not.
    pub(super) fn task_to_explain(&self, shape: &[usize], axis: Axis) -> Result<Task> {
        self.output_shape(shape, axis)?;
        let mut smallest: Vec<_> = shape.iter().map(|&len| len.max(1)).collect();
        smallest[axis.0] = self.at_least_one(shape[axis.0]);
        self.task(&smallest, axis, None)
    }

    /// `samples`, or for none the shortest line that it takes.
    fn at_least_one(&self, samples: usize) -> usize {
        let shortest = self.response.as_ref().map_or(1, |response| response.shortest());
        if samples == 0 { shortest } else { samples }
    }

    /// Turns an input's shape into the output's.
    pub(super) fn reshape(&self, shape: &mut [usize], axis: Axis) -> Result<()> {
        let [outer, samples, inner] = self.around(shape, axis)?;
        shape[axis.0] = self.geometry.length(samples)?;
        if self.is_bank_on(outer * inner) {
            let reason = "it needs an axis for its outputs; pass a slice, or the shape (1, N)";
            let lines = shape.get_mut(bank_axis(axis.0));
            let lines =
                lines.ok_or_else(|| Error::unsupported("a filter bank on a 1-D array", reason))?;
            *lines = size::product("the number of lines", &[*lines, self.engines.filter.count])?;
        }
        Ok(())
    }

    pub(super) fn is_bank_on(&self, lines: usize) -> bool {
        matches!(self.pairing, Pairing::Bank(_)) || self.pairing.fan_out(lines) > 1
    }

    /// A row-major shape as the sizes before, at and after one axis.
    fn around(&self, shape: &[usize], Axis(axis): Axis) -> Result<[usize; 3]> {
        let Some((before, [samples, after @ ..])) = shape.split_at_checked(axis) else {
            return Err(Error::Axis { axis, rank: shape.len() });
        };
        self.pairing.check(before.iter().chain(after).copied())?;
        let product = |axes| size::product("the number of lines", axes);
        let (outer, inner) = (product(before)?, product(after)?);
        size::product("the number of lines", &[outer, inner])?;
        Ok([outer, *samples, inner])
    }

    /// One filter between arrays without gaps.
    #[inline]
    pub(super) fn problem(&self, shape @ [outer, samples, inner]: [usize; 3]) -> Result<Problem> {
        let (start, length) = self.geometry.outputs(samples)?;
        size::product("the input's size in bytes", &[outer, samples, inner, size_of::<T>()])?;
        let copies = self.pairing.fan_out(outer.saturating_mul(inner));
        size::product("the number of lines", &[copies, outer, inner])?;
        size::product(
            "the output's size in bytes",
            &[copies, outer, length, inner, size_of::<T>()],
        )?;
        Ok(Problem {
            conversion: self.conversion,
            ..Problem::dense(self.engines.filter, shape, start, length)
        })
    }

    /// For an array without gaps, whose output has [`Plan::output_shape`].
    pub(super) fn array_task(&self, shape: &[usize], axis: Axis) -> Result<Task> {
        if let &[samples] = shape {
            self.reshape(&mut [samples], axis)?;
        }
        self.task(shape, axis, None)
    }

    pub(super) fn signal_task(&self, samples: usize) -> Result<Task> {
        self.task(&[samples], Axis(0), None)
    }

    /// For row-major arrays. Those of two axes may have `pitches`: the input's and the output's.
    pub(super) fn task(
        &self,
        shape: &[usize],
        axis: Axis,
        pitches: Option<[usize; 2]>,
    ) -> Result<Task> {
        let mut problem = self.problem(self.around(shape, axis)?)?;
        let down_columns = axis.0 == 0 && shape.len() > 1;
        match pitches {
            Some(pitches) if down_columns => [problem.input.along, problem.output.along] = pitches,
            Some(pitches) => [problem.input.outer, problem.output.outer] = pitches,
            None if down_columns => {
                problem.output.along =
                    problem.inner.saturating_mul(self.pairing.fan_out(problem.inner));
            }
            None => {}
        }
        if let Some(response) = &self.response {
            return response.task(problem);
        }
        let filter_pitch = if down_columns {
            problem.inner
        } else {
            problem.outer.saturating_mul(problem.output.outer)
        };
        let problem = if self.engines.is_baked() { problem } else { problem.trimmed() };
        Ok(Task::Lines(self.engines.clone(), self.pairing.pair(problem, filter_pitch)))
    }
}

/// The axis that a bank's outputs are laid along: the first that is not filtered.
pub(super) fn bank_axis(filtered: usize) -> usize {
    usize::from(filtered == 0)
}

impl<T: Sample, I, O> fmt::Debug for Plan<T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("device", &self.device)
            .field("pairing", &self.pairing)
            .field("geometry", &self.geometry)
            .field("edge", &self.engines.filter.edge)
            .field("method", &self.engines.filter.method)
            .finish_non_exhaustive()
    }
}
