//! Filtering an image along both axes.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};

use super::fir::Fir;
use super::plan_nd::PlanNd;
use crate::array::Sample;
use crate::device::{Device, DeviceView2, DeviceViewMut2};
use crate::error::Result;
use crate::size;

/// A plan that filters an image down its columns, then along its rows.
///
/// It is [`PlanNd::separable`] for two axes, and also takes rows of device memory that have gaps.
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
pub struct Separable<T: Sample>(PlanNd<T>);

impl<T: Sample> Separable<T> {
    /// Plans a filter for each axis, as [`PlanNd::separable`] does.
    pub fn new(axis_0: &Fir, axis_1: &Fir, device: &Device) -> Result<Self> {
        PlanNd::separable(&[(Axis(0), axis_0), (Axis(1), axis_1)], device).map(Self)
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// The rows and columns of the output, for an image of `shape`.
    pub fn output_shape(&self, shape: [usize; 2]) -> Result<[usize; 2]> {
        let output = self.0.output_shape(&shape)?;
        Ok([output[0], output[1]])
    }

    /// Filters an image into a row-major one. One that is not row-major without gaps is copied first.
    pub fn apply(&self, image: ArrayView2<'_, T>) -> Result<Array2<T>> {
        let [rows, columns] = self.output_shape(image.dim().into())?;
        let mut output = Array2::from_shape_vec((rows, columns), size::zeros(rows * columns)?)
            .expect("the output's shape was checked");
        self.apply_into(image, output.view_mut())?;
        Ok(output)
    }

    /// Like [`Separable::apply`], into an array of [`Separable::output_shape`] with any strides.
    pub fn apply_into(&self, image: ArrayView2<'_, T>, output: ArrayViewMut2<'_, T>) -> Result<()> {
        self.0.apply_into(image, output)
    }

    /// Queues the filtering of an image on the device, as [`Plan::enqueue`](crate::Plan::enqueue) does that
    /// of a signal.
    pub fn enqueue<'a>(
        &self,
        image: impl Into<DeviceView2<'a, T>>,
        output: impl Into<DeviceViewMut2<'a, T>>,
    ) -> Result<()> {
        self.0.0.enqueue_rows(image.into(), None, output.into())
    }
}
