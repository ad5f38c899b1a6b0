//! Filtering an image along both axes.

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use super::geometry::Lines;
use super::layout::{to_dense, write_dense};
use super::plan::outputs;
use super::{Fir, Plan};
use crate::backend::cpu;
use crate::device::{Device, DeviceView2, DeviceViewMut2, Gpu, Operands};
use crate::error::{Error, Result};
use crate::pipeline::{Compute, Job};
use crate::problem::{ImageProblem, Problem};
use crate::sample::Sample;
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
            if fir.lines != Lines::Any || (fir.geometry.up, fir.geometry.down) != (1, 1) {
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
        Ok(self.problems(shape)?.map(|problem| problem.length))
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
        let problems = self.problems(image.dim().into())?;
        size::expect_shape("the output", &problems.map(|problem| problem.length), output.shape())?;
        if output.is_empty() {
            return Ok(());
        }
        let input = to_dense(image.into_dyn())?;
        write_dense(output.into_dyn(), &mut |output| self.run(&problems, &input, output))
    }

    /// Queues the filtering of an image on the device, as [`Plan::enqueue`] does that of a signal.
    pub fn enqueue<'a>(
        &self,
        image: impl Into<DeviceView2<'a, T>>,
        output: impl Into<DeviceViewMut2<'a, T>>,
    ) -> Result<()> {
        let (image, output) = (image.into(), output.into());
        let problems = self.problems(image.shape())?;
        let problem = image_problem(&problems, image.pitch(), output.pitch());
        size::expect_shape("the output", &problem.length, &output.shape())?;
        let [first, second] = self.passes.each_ref().map(|pass| &*pass.engines);
        match self.device().operands(image.elements, output.elements)? {
            _ if problem.length.contains(&0) => Ok(()),
            Operands::Host(input, output) => {
                cpu::run_separable([&first.cpu, &second.cpu], &problem, input, output)
            }
            Operands::Device(gpu, input, output) => first.on(gpu).enqueue_separable(
                second.on(gpu),
                &mut gpu.queue(),
                &problem,
                input,
                output,
            ),
        }
    }

    /// Each pass by itself, over dense arrays.
    fn problems(&self, [rows, columns]: [usize; 2]) -> Result<[Problem; 2]> {
        let first = self.passes[0].dense_problem([1, rows, columns])?;
        Ok([first, self.passes[1].dense_problem([first.length, columns, 1])?])
    }

    fn run(&self, problems: &[Problem; 2], input: &[T], output: &mut [T]) -> Result<()> {
        let [first, second] = self.passes.each_ref().map(|pass| &*pass.engines);
        let work = first.work(&problems[0]).saturating_add(second.work(&problems[1]));
        let Some(gpu) = self.device().gpu_for_filter(work, input.len().max(output.len())) else {
            let image = image_problem(problems, problems[1].samples, problems[1].length);
            return cpu::run_separable([&first.cpu, &second.cpu], &image, input, output);
        };
        match self.run_in_bands(gpu, problems, input, output) {
            // Whole rows are too large. By itself, each pass can be cut along both axes.
            Err(Error::Budget { .. }) => {
                let mut between = size::zeros(outputs(&problems[0]))?;
                first.apply(Some(gpu), &problems[0], input, &mut between)?;
                second.apply(Some(gpu), &problems[1], &between, output)
            }
            outcome => outcome,
        }
    }

    /// Runs both passes on one band of rows at a time.
    fn run_in_bands(
        &self,
        gpu: &Gpu,
        &[mut down, along]: &[Problem; 2],
        input: &[T],
        output: &mut [T],
    ) -> Result<()> {
        let [first, second] = self.passes.each_ref().map(|pass| pass.engines.on(gpu));
        let table_bytes = first.table_bytes(&down) + second.table_bytes(&along);
        let compute: Compute = &|queue, band, input, output| {
            let image = image_problem(&[*band, along], along.samples, along.length);
            first.enqueue_separable(second, queue, &image, input, output)
        };
        (down.output.along, down.output.outer) = (along.length, outputs(&along));
        let job = self.passes[0].engines.job(&down, table_bytes, compute);
        let job = Job { output_inner: Some(along.length), ..job };
        gpu.run_job(&job, cast_slice(input), cast_slice_mut(output))
    }
}

fn image_problem(passes: &[Problem; 2], input_pitch: usize, output_pitch: usize) -> ImageProblem {
    ImageProblem {
        samples: passes.map(|pass| pass.samples),
        start: passes.map(|pass| pass.start),
        length: passes.map(|pass| pass.length),
        input_pitch,
        output_pitch,
    }
}
