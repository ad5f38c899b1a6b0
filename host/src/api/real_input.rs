//! Real samples under a complex filter.

use ndarray::{Array, ArrayView, Axis, Dimension};
use num_complex::Complex;

use super::place::{Source, Target};
use super::plan::Plan;
use super::view::{DeviceView, DeviceViewMut};
use crate::dispatch::Operands;
use crate::error::Result;
use crate::gpu::widen;
use crate::problem::Sample;
use crate::size;

impl<R: Sample> Plan<Complex<R>>
where
    Complex<R>: Sample<Real = R>,
{
    /// Like [`Plan::apply_axis`] for real samples, such as a bank of wavelets takes.
    ///
    /// ```
    /// use firnace::ndarray::{Axis, array};
    /// use firnace::num_complex::{Complex32, c32};
    /// use firnace::{Device, Fir};
    ///
    /// let bank = Fir::bank(array![[c32(1.0, 0.0)], [c32(0.0, 1.0)]].view())?;
    /// let output = bank.plan::<Complex32>(&Device::auto())?.apply_axis_real(array![[2.0]].view(), Axis(1))?;
    /// assert_eq!(output, array![[c32(2.0, 0.0)], [c32(0.0, 2.0)]]);
    /// # Ok::<(), firnace::Error>(())
    /// ```
    pub fn apply_axis_real<D: Dimension>(
        &self,
        input: ArrayView<'_, R, D>,
        axis: Axis,
    ) -> Result<Array<Complex<R>, D>> {
        self.output_shape(input.shape(), axis)?;
        let wide = widened(input.iter())?;
        self.apply_axis(
            ArrayView::from_shape(input.raw_dim(), &wide).expect("it has that shape"),
            axis,
        )
    }

    /// Like [`Plan::enqueue_array`] for real samples. The queue's workspace holds them as complex ones.
    pub fn enqueue_array_real<'a>(
        &self,
        input: impl Into<DeviceView<'a, R>>,
        shape: &[usize],
        axis: Axis,
        output: impl Into<DeviceViewMut<'a, Complex<R>>>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        let task = self.task_on(input.len(), shape, axis)?;
        size::expect_shape("the output", &[task.outputs()], &[output.len()])?;
        self.device().owns(input.device)?;
        self.device().owns(output.device)?;
        match (input.source, output.target) {
            (Source::Host(input), Target::Host(output)) => {
                let wide: Vec<Complex<R>> = widened(input.iter())?;
                task.enqueue(Operands::Host(
                    bytemuck::cast_slice(&wide),
                    bytemuck::cast_slice_mut(output),
                ))
            }
            (Source::Device(reals), Target::Device(output)) => {
                let queue = self.device().holder_of_addresses();
                let bytes = (input.len() * size_of::<Complex<R>>()).next_multiple_of(256);
                queue.enqueue(bytes + task.needs(queue)?.scratch_bytes, |launcher, wide| {
                    widen(launcher, size_of::<R>(), input.len(), [reals, wide])?;
                    task.launch(queue, launcher, [wide, output, wide + bytes as u64])
                })
            }
            _ => unreachable!("one device keeps all its buffers in one kind of memory"),
        }
    }
}

fn widened<'a, R: Sample, T: Sample>(
    reals: impl ExactSizeIterator<Item = &'a R>,
) -> Result<Vec<T>> {
    let mut wide = size::zeros(reals.len())?;
    wide.iter_mut().zip(reals).for_each(|(place, real)| *place = T::narrow(real.widen()));
    Ok(wide)
}
