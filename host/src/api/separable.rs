//! Filtering an image along both axes.

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use super::device::Device;
use super::explanation::Explanation;
use super::fir::Fir;
use super::layout::{to_dense, write_dense};
use super::plan::Plan;
use super::prepared::{Prepared, workspace_bytes};
use super::view::{DeviceViewMut, operands};
use super::view_2d::{DeviceView2, DeviceViewMut2};
use crate::dispatch::Task;
use crate::error::{Error, Result};
use crate::problem::{Image, Pairing, Sample};
use crate::size;

/// A plan that filters an image down its columns, then along its rows.
///
/// Short filters take one pass over memory. The order of the two shows only under
/// [`Edge::Constant`](crate::Edge::Constant).
///
/// ```
/// use firnace::ndarray::array;
/// use firnace::{Device, Fir, Mode, Separable};
///
/// let smooth = Fir::new(&[1.0, 2.0, 1.0])?.mode(Mode::Valid);
/// let slope = Fir::new(&[1.0, 0.0, -1.0])?.mode(Mode::Valid);
/// let sobel = Separable::<f32>::new(&smooth, &slope, &Device::auto())?;
/// let ramp = array![[0.0, 1.0, 2.0], [0.0, 1.0, 2.0], [0.0, 1.0, 2.0]];
/// assert_eq!(sobel.apply(ramp.view())?, array![[8.0]]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Separable<T: Sample> {
    passes: [Plan<T>; 2],
}

impl<T: Sample> Separable<T> {
    /// Plans a filter for each axis. Each has its own taps, mode, edge and method.
    ///
    /// # Errors
    ///
    /// Those of [`Fir::plan`]; and each must be a single filter with no rate change.
    pub fn new(axis_0: &Fir, axis_1: &Fir, device: &Device) -> Result<Self> {
        for fir in [axis_0, axis_1] {
            if fir.pairing != Pairing::Shared || (fir.geometry.up, fir.geometry.down) != (1, 1) {
                let what = "a separable filter with a rate change or several rows of taps";
                return Err(Error::unsupported(what, "apply a plan along each axis instead"));
            }
        }
        Ok(Self { passes: [axis_0.plan(device)?, axis_1.plan(device)?] })
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.passes[0].device()
    }

    /// The rows and columns of the output, for an image of `shape`.
    pub fn output_shape(&self, shape: [usize; 2]) -> Result<[usize; 2]> {
        Ok(self.image(shape)?.shape())
    }

    /// Filters an image. One that is not row-major without gaps is copied first.
    pub fn apply(&self, image: ArrayView2<'_, T>) -> Result<Array2<T>> {
        let [rows, columns] = self.output_shape(image.dim().into())?;
        let mut output = Array2::from_shape_vec((rows, columns), size::zeros(rows * columns)?)
            .expect("the output's shape was checked");
        self.apply_into(image, output.view_mut())?;
        Ok(output)
    }

    /// Like [`Separable::apply`], into an array of [`Separable::output_shape`] with any strides.
    pub fn apply_into(&self, image: ArrayView2<'_, T>, output: ArrayViewMut2<'_, T>) -> Result<()> {
        let passes = self.image(image.dim().into())?;
        size::expect_shape("the output", &passes.shape(), output.shape())?;
        if output.is_empty() {
            return Ok(());
        }
        let (task, input) = (self.task(passes), to_dense(image.into_dyn())?);
        write_dense(output.into_dyn(), &mut |output| {
            task.apply(&self.device().0, cast_slice(&input), cast_slice_mut(output))
        })
    }

    /// Says where and how [`Separable::apply`] filters an image of `shape`. The method is
    /// [`Method::Fft`](crate::Method::Fft) if that of either axis is.
    pub fn explain(&self, shape: [usize; 2]) -> Result<Explanation> {
        let task = self.task(self.image(shape.map(|len| len.max(1)))?);
        Explanation::of(&task, task.choose(&self.device().0))
    }

    /// The same for [`Separable::enqueue`].
    pub fn explain_enqueue(&self, shape: [usize; 2]) -> Result<Explanation> {
        Explanation::of(&self.task(self.image(shape.map(|len| len.max(1)))?), self.device().queue())
    }

    /// Queues the filtering of an image on the device, as [`Plan::enqueue`] does that of a signal.
    pub fn enqueue<'a>(
        &self,
        image: impl Into<DeviceView2<'a, T>>,
        output: impl Into<DeviceViewMut2<'a, T>>,
    ) -> Result<()> {
        let (image, output) = (image.into(), output.into());
        let passes = self.image(image.shape())?.pitched([image.pitch(), output.pitch()]);
        size::expect_shape("the output", &passes.shape(), &output.shape())?;
        self.task(passes).enqueue(operands(self.device(), image.elements, output.elements)?)
    }

    /// As [`Plan::workspace_bytes`], for an image of `shape`.
    pub fn workspace_bytes(&self, shape: [usize; 2]) -> Result<usize> {
        workspace_bytes(self.device(), &self.task(self.image(shape)?))
    }

    /// As [`Plan::prepare`], for an image of `shape`.
    pub fn prepare(&self, shape: [usize; 2]) -> Result<Prepared<'static, T>> {
        Prepared::new(self.device(), self.task(self.image(shape)?), shape[0] * shape[1], None)
    }

    /// As [`Plan::prepare_in`], for an image of `shape`.
    pub fn prepare_in<'w>(
        &self,
        shape: [usize; 2],
        workspace: impl Into<DeviceViewMut<'w, u8>>,
    ) -> Result<Prepared<'w, T>> {
        let task = self.task(self.image(shape)?);
        Prepared::new(self.device(), task, shape[0] * shape[1], Some(workspace.into()))
    }

    fn image(&self, [rows, columns]: [usize; 2]) -> Result<Image> {
        let down = self.passes[0].problem([1, rows, columns])?;
        Ok(Image([down, self.passes[1].problem([down.length, columns, 1])?]))
    }

    fn task(&self, image: Image) -> Task {
        Task::Image(self.passes.each_ref().map(|pass| pass.engines.clone()), image)
    }
}
