//! Splitting a signal into bands.

use std::fmt;

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::Array2;

use super::device::Device;
use super::explanation::Explanation;
use super::fir::Fir;
use super::plan::Plan;
use super::prepared::{Prepared, workspace_bytes};
use super::streaming::Streaming;
use super::view::{DeviceView, DeviceViewMut, operands};
use crate::dispatch::Task;
use crate::error::{Error, Result};
#[cfg(feature = "unstable")]
use crate::gpu::Tuning;
use crate::problem::{Bands, MAX_RATE, Mode, Sample, Scaling, Stored};
use crate::size;

/// A polyphase channelizer: `M` bands from one prototype filter, not yet tied to a sample type or a device.
///
/// Band `b` is the signal shifted by `-b / M` turns a sample, filtered by the prototype with zeros past its
/// ends, and thinned to every `D`-th output. So the bands are in the order of an FFT's bins. The settings
/// start as `D = M` and [`Mode::Causal`], and are checked by [`Channelizer::plan`].
///
/// ```
/// use firnace::{Channelizer, Complex, Device, Scaling};
///
/// let plan = Channelizer::new(&[1.0, 1.0], 2)?.plan::<Complex<f32>>(&Device::auto())?;
/// let frames = plan.reading::<f32>(Scaling::NONE)?.apply(&[1.0, 2.0, 5.0])?;
/// assert_eq!(frames.map(|output| output.re), firnace::ndarray::array![[1.0, 1.0], [7.0, 3.0]]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a channelizer does nothing until it is planned"]
pub struct Channelizer {
    prototype: Fir,
    bands: usize,
}

impl Channelizer {
    /// `bands` from a `prototype` of real taps. That is usually a low pass that ends at `0.5 / bands` turns
    /// a sample.
    ///
    /// # Errors
    ///
    /// No bands, more than [`Fir::MAX_RATE`], and the errors of [`Fir::new`].
    pub fn new<H: Sample<Real = H>>(prototype: &[H], bands: usize) -> Result<Self> {
        if bands == 0 {
            return Err(Error::unsupported("a channelizer of 0 bands", "it needs at least one"));
        }
        size::at_most("the number of bands", bands as u128, MAX_RATE)?;
        Ok(Self { prototype: Fir::new(prototype)?.mode(Mode::Causal).rate(1, bands), bands })
    }

    /// Keeps every `down`-th output of each band.
    pub fn down(self, down: usize) -> Self {
        Self { prototype: self.prototype.rate(1, down), ..self }
    }

    /// Chooses which outputs those are counted among.
    pub fn mode(self, mode: Mode) -> Self {
        Self { prototype: self.prototype.mode(mode), ..self }
    }

    /// Shifts the signal before it is split, as [`Fir::shift`] does.
    pub fn shift(self, turns_per_sample: f64) -> Self {
        Self { prototype: self.prototype.shift(turns_per_sample), ..self }
    }

    /// Overrides the GPU planner.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { prototype: self.prototype.tuning(tuning), ..self }
    }

    /// Checks the settings and makes a plan on `device`. `T` is the type of the bands, and so complex.
    pub fn plan<T: Sample>(&self, device: &Device) -> Result<ChannelizerPlan<T>> {
        if !T::IS_COMPLEX {
            let advice =
                "plan for a complex type, and call ChannelizerPlan::reading for real samples";
            return Err(Error::unsupported("a channelizer with real outputs", advice));
        }
        Ok(ChannelizerPlan { prototype: self.prototype.plan(device)?, bands: self.bands })
    }
}

/// A [`Channelizer`] for one sample type on one device. It reads `I`, and is shared as a [`Plan`] is.
///
/// Its output is frame after frame, and a frame holds one output of each band. All bands of a frame are
/// finite unless a sample in its window is not, or a sum overflows.
#[derive(Clone)]
pub struct ChannelizerPlan<T: Sample, I = T> {
    pub(super) prototype: Plan<T, I>,
    bands: usize,
}

impl<T: Sample, I: Stored> ChannelizerPlan<T, I> {
    /// As [`Plan::reading`]: for real samples, and for narrow ones.
    pub fn reading<S: Stored>(self, scaling: Scaling) -> Result<ChannelizerPlan<T, S>> {
        Ok(ChannelizerPlan { prototype: self.prototype.reading(scaling)?, bands: self.bands })
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.prototype.device()
    }

    /// The frames and the bands of the output, for a signal of `samples`.
    pub fn output_shape(&self, samples: usize) -> Result<[usize; 2]> {
        let frames = self.prototype.output_len(samples)?;
        size::product("the output's size in bytes", &[frames, self.bands, size_of::<T>()])?;
        Ok([frames, self.bands])
    }

    /// Says where and how [`ChannelizerPlan::apply`] splits a signal of `samples`.
    pub fn explain(&self, samples: usize) -> Result<Explanation> {
        let task = self.task(samples.max(1))?;
        Explanation::of(&task, task.choose(&self.device().0))
    }

    /// Splits a signal into an array with a row for each frame.
    pub fn apply(&self, signal: &[I]) -> Result<Array2<T>> {
        let [frames, bands] = self.output_shape(signal.len())?;
        let mut output = size::zeros(frames * bands)?;
        self.apply_into(signal, &mut output)?;
        Ok(Array2::from_shape_vec((frames, bands), output).expect("it has that size"))
    }

    /// The same into a slice that holds such an array, row after row.
    pub fn apply_into(&self, signal: &[I], output: &mut [T]) -> Result<()> {
        let task = self.task(signal.len())?;
        size::expect_shape("the output", &[task.outputs()], &[output.len()])?;
        task.apply(&self.device().0, cast_slice(signal), cast_slice_mut(output))
    }

    /// The same on the device's memory, as [`Plan::enqueue`] does.
    pub fn enqueue<'a>(
        &self,
        input: impl Into<DeviceView<'a, I>>,
        output: impl Into<DeviceViewMut<'a, T>>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        let task = self.task(input.len())?;
        size::expect_shape("the output", &[task.outputs()], &[output.len()])?;
        task.enqueue(operands(self.device(), input, output)?)
    }

    /// As [`Plan::workspace_bytes`], for a signal of `samples`.
    pub fn workspace_bytes(&self, samples: usize) -> Result<usize> {
        workspace_bytes(self.device(), &self.task(samples)?)
    }

    /// As [`Plan::prepare`], for signals of `samples`.
    pub fn prepare(&self, samples: usize) -> Result<Prepared<'static, T, I, T>> {
        Prepared::new(self.device(), self.task(samples)?, samples, None)
    }

    /// As [`Plan::prepare_in`], for signals of `samples`.
    pub fn prepare_in<'w>(
        &self,
        samples: usize,
        workspace: impl Into<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T, I, T>> {
        Prepared::new(self.device(), self.task(samples)?, samples, Some(workspace.into()))
    }

    /// Starts a stream of one channel, whose outputs come in whole frames. So its lengths are multiples of
    /// the number of bands. Any chunking gives the bits of one call on the same device.
    pub fn streaming(&self) -> Result<Streaming<T, I, T>> {
        Streaming::new(&self.prototype, 1, Some(self.bands))
    }

    fn task(&self, samples: usize) -> Result<Task> {
        self.output_shape(samples)?;
        let (problem, count) = (self.prototype.problem([1, samples, 1])?, self.bands);
        Ok(Task::Bands(self.prototype.engines.clone(), Bands { problem, count, first: 0 }))
    }
}

impl<T: Sample, I> fmt::Debug for ChannelizerPlan<T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChannelizerPlan")
            .field("prototype", &self.prototype)
            .field("bands", &self.bands)
            .finish()
    }
}
