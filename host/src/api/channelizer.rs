//! Splitting a signal into bands.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Array2, ArrayD, ArrayView, Axis, Dimension};

use super::fir::Fir;
use super::line;
use super::prepared::Prepared;
use super::streaming::Streaming;
use crate::array::{Element, MAX_RATE, Mode, Sample, Scaling, Stored};
use crate::device::{Device, DeviceView, DeviceViewMut};
use crate::error::{Error, Result};
use crate::exec::Explanation;
#[cfg(feature = "unstable")]
use crate::exec::Tuning;
use crate::ops::spectral::channelizer::operation::FilterBank;
use crate::plan::AnyPlan;
use crate::size;

/// A polyphase channelizer: `M` bands from one prototype filter, not yet tied to a sample type or a device.
///
/// Band `b` is the signal shifted by `-b / M` turns a sample, filtered by the prototype with zeros past its
/// ends, and decimated to every `D`-th output. So the bands are in the order of an FFT's bins. The settings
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
        Ok(ChannelizerPlan(self.plan_any(Element::of::<T>(), device)?, PhantomData))
    }

    /// [`Channelizer::plan`] for bands of a type that is a value.
    #[doc(hidden)]
    pub fn plan_any(&self, samples: Element, device: &Device) -> Result<AnyPlan> {
        if samples.parts == 1 {
            let advice =
                "plan for a complex type, and call ChannelizerPlan::reading for real samples";
            return Err(Error::unsupported("a channelizer with real outputs", advice));
        }
        let filter = self.prototype.plan_any(samples, device)?;
        let mut plan = AnyPlan::new(FilterBank::new(line::whole(&filter)?, self.bands), device);
        plan.conversion = filter.conversion;
        Ok(plan)
    }
}

/// A [`Channelizer`] for one sample type on one device. It reads `I`, and is shared as a [`Plan`](crate::Plan) is.
///
/// Its output is frame after frame, and a frame holds one output of each band. All bands of a frame are
/// finite unless a sample in its window is not, or a sum overflows.
#[derive(Clone)]
pub struct ChannelizerPlan<T: Sample, I = T>(AnyPlan, PhantomData<(T, I)>);

impl<T: Sample, I: Stored> ChannelizerPlan<T, I> {
    /// As [`Plan::reading`](crate::Plan::reading): for real samples, and for narrow ones.
    pub fn reading<S: Stored>(self, scaling: Scaling) -> Result<ChannelizerPlan<T, S>> {
        Ok(ChannelizerPlan(self.0.reading(Element::of::<S>(), scaling)?, PhantomData))
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// The frames and the bands of the output, for a signal of `samples`.
    pub fn output_shape(&self, samples: usize) -> Result<[usize; 2]> {
        let output = self.0.output_shape(&[samples], None)?;
        Ok([output[0], output[1]])
    }

    /// Says where and how [`ChannelizerPlan::apply`] splits a signal of `samples`.
    pub fn explain(&self, samples: usize) -> Result<Explanation> {
        self.0.explain(&[samples], None)
    }

    /// Splits a signal into an array with a row for each frame.
    pub fn apply(&self, signal: &[I]) -> Result<Array2<T>> {
        let (shape, output) = (self.output_shape(signal.len())?, self.0.apply_slice(signal)?);
        Ok(Array2::from_shape_vec(shape, output).expect("it has that size"))
    }

    /// Like [`ChannelizerPlan::apply`], into a slice that holds such an array, row after row.
    pub fn apply_into(&self, signal: &[I], output: &mut [T]) -> Result<()> {
        self.0.apply_slice_into(signal, output)
    }

    /// Splits each line of an array along `axis`. The frames take that axis's place, and the bands are a new last one.
    pub fn apply_axis<D: Dimension>(
        &self,
        input: ArrayView<'_, I, D>,
        axis: Axis,
    ) -> Result<ArrayD<T>> {
        self.0.apply_rows(input.into_dyn(), axis.0)
    }

    /// Like [`ChannelizerPlan::apply_axis`], for a row-major array of `shape` in the device's memory.
    pub fn enqueue_array<'a>(
        &self,
        input: impl Into<DeviceView<'a, I>>,
        shape: &[usize],
        axis: Axis,
        output: impl Into<DeviceViewMut<'a, T>>,
    ) -> Result<()> {
        self.0.enqueue(input.into(), (shape, Some(axis.0)), output.into())
    }

    /// Splits a signal in the device's memory, and queues that as [`Plan::enqueue`](crate::Plan::enqueue) does.
    pub fn enqueue<'a>(
        &self,
        input: impl Into<DeviceView<'a, I>>,
        output: impl Into<DeviceViewMut<'a, T>>,
    ) -> Result<()> {
        let input = input.into();
        self.0.enqueue(input, (&[input.len()], None), output.into())
    }

    /// As [`Plan::workspace_bytes`](crate::Plan::workspace_bytes), for a signal of `samples`.
    pub fn workspace_bytes(&self, samples: usize) -> Result<usize> {
        self.0.workspace_bytes(&[samples], None)
    }

    /// As [`Plan::prepare`](crate::Plan::prepare), for signals of `samples`.
    pub fn prepare(&self, samples: usize) -> Result<Prepared<'static, T, I, T>> {
        Prepared::new(&self.0, &[samples], None, None)
    }

    /// As [`Plan::prepare_in`](crate::Plan::prepare_in), for signals of `samples`.
    pub fn prepare_in<'w>(
        &self,
        samples: usize,
        workspace: impl Into<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T, I, T>> {
        Prepared::new(&self.0, &[samples], None, Some(workspace.into()))
    }

    /// Starts a stream of one channel, whose outputs come in whole frames. So its lengths are multiples of
    /// the number of bands. Any chunking gives the bits of one call on the same device.
    pub fn streaming(&self) -> Result<Streaming<T, I, T>> {
        Streaming::new(&self.0, 1)
    }
}

impl<T: Sample, I> fmt::Debug for ChannelizerPlan<T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ChannelizerPlan").field(&self.0).finish()
    }
}
