//! A polynomial at every element of an array.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

use bytemuck::{cast_slice, cast_slice_mut};
use firnace_kernels::grid::polyval::PolyvalArguments;
use firnace_kernels::variants::{POLYVAL_F32, POLYVAL_F64};
use firnace_kernels::{Footprint, Kernel, Span};

use super::device::Device;
use super::explanation::Explanation;
use super::view::{DeviceView, DeviceViewMut, operands};
use crate::cpu::{Recipe, evaluate_polynomial};
use crate::dispatch::{Operands, Work, name_of};
use crate::error::{Error, Result};
use crate::gpu::{Queue, Transfer};
use crate::problem::{Filter, Method, Problem, Sample};
use crate::runtime::{Foreign, Launcher, LazyKernel, Memory};
use crate::size;

/// A polynomial in `f32` or `f64`, ready to evaluate on one device.
///
/// Coefficients come highest power first, as in `numpy.polyval`. Every device uses Horner's rule
/// with one FMA a coefficient, and so gives the same bits. The sum starts at the first coefficient,
/// not at zero as NumPy's does, so an infinite point need not give NaN.
///
/// ```
/// use firnace::{Device, Polynomial};
///
/// let parabola = Polynomial::new(&[2.0, -3.0, 1.0], &Device::auto())?; // 2x² - 3x + 1
/// assert_eq!(parabola.apply(&[0.0, 1.0, 4.0])?, [1.0, 0.0, 21.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
pub struct Polynomial<T: Sample<Real = T>>(Arc<Inner<T>>);

struct Inner<T: 'static> {
    device: Device,
    coefficients: Vec<T>,
    baked: Option<LazyKernel<PolyvalArguments<T>>>,
    /// Uploaded on first use, since an automatic device may never start CUDA.
    table: OnceLock<Memory>,
}

impl<T: Sample<Real = T>> Polynomial<T> {
    /// Copies the coefficients. This is cheap: the first call on a card compiles the kernel.
    ///
    /// # Errors
    ///
    /// No coefficients, or more than `u32::MAX`.
    pub fn new(coefficients: &[T], device: &Device) -> Result<Self> {
        Self::with_kernel(coefficients, None, device)
    }

    pub(crate) fn with_kernel(
        given: &[T],
        baked: Option<Foreign>,
        device: &Device,
    ) -> Result<Self> {
        if given.is_empty() {
            return Err(Error::NoCoefficients);
        }
        size::at_most("the number of coefficients", given.len() as u128, u32::MAX as usize)?;
        let mut coefficients = size::zeros(given.len())?;
        coefficients.copy_from_slice(given);
        let (device, baked) = (device.clone(), baked.and_then(Foreign::taking));
        Ok(Self(Arc::new(Inner { device, coefficients, baked, table: OnceLock::new() })))
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Where and how a call on a slice of `len` points runs. The method is always [`Method::Direct`].
    pub fn explain(&self, len: usize) -> Result<Explanation> {
        let queue = self.choose(len.max(1));
        let mut detail = format!("polynomial of degree {}", self.0.coefficients.len() - 1);
        if let Some(baked) = self.0.baked.as_ref().filter(|_| queue.is_some()) {
            detail += &format!(" by baked kernel {}", baked.name());
        }
        Ok(Explanation { device: name_of(queue).to_owned(), method: Method::Direct, detail })
    }

    /// The value at each of the points.
    pub fn apply(&self, points: &[T]) -> Result<Vec<T>> {
        let mut values = size::zeros(points.len())?;
        self.apply_into(points, &mut values)?;
        Ok(values)
    }

    /// Like [`Polynomial::apply`], into a slice of the same length.
    pub fn apply_into(&self, points: &[T], values: &mut [T]) -> Result<()> {
        size::expect_shape("the output", &[points.len()], &[values.len()])?;
        let (len, input, output) = (points.len(), cast_slice(points), cast_slice_mut(values));
        if len == 0 {
            return Ok(());
        }
        self.0.device.0.or_on_the_cpu(self.choose(len), |queue| {
            let Some(queue) = queue else {
                self.evaluate(input, output);
                return Ok(());
            };
            let transfer = Transfer {
                volume: (&Problem::dense(Filter::pointwise(size_of::<T>()), [1, len, 1], 0, len))
                    .into(),
                table_bytes: size_of_val(&*self.0.coefficients),
                compute: &|piece, input, output| {
                    self.launch(queue, piece.outputs[1].len(), input, output)
                },
            };
            queue.transfer(&transfer, input, output)
        })
    }

    /// Queues the same on the device's own memory, with no copy and no wait.
    pub fn enqueue<'a>(
        &self,
        points: impl Into<DeviceView<'a, T>>,
        values: impl Into<DeviceViewMut<'a, T>>,
    ) -> Result<()> {
        let (points, values) = (points.into(), values.into());
        let len = points.len();
        size::expect_shape("the output", &[len], &[values.len()])?;
        match operands(&self.0.device, points, values)? {
            _ if len == 0 => {}
            Operands::Host(input, output) => self.evaluate(input, output),
            Operands::Device(queue, input, output) => self.launch(queue, len, input, output)?,
        }
        Ok(())
    }

    fn choose(&self, len: usize) -> Option<&Queue> {
        self.0.device.0.choose(|| {
            let ns = len as f64 * Recipe::sum_ns(size_of::<T>(), self.0.coefficients.len() as f64);
            Work { ns, bytes: len as f64 * size_of::<T>() as f64 }
        })
    }

    fn evaluate(&self, input: &[u8], output: &mut [u8]) {
        evaluate_polynomial(size_of::<T>(), cast_slice(&self.0.coefficients), input, output);
    }

    fn launch(&self, queue: &Queue, len: usize, input: u64, output: u64) -> Result<()> {
        let mut arguments = PolyvalArguments {
            input: Span::new(input, len as u64),
            output: Span::new(output, len as u64),
            coefficients: Span::new(0, 0),
        };
        let writes = [Footprint::exact(output, (len * size_of::<T>()) as u64, [(1, 0); 2])];
        if let Some(baked) = &self.0.baked {
            return baked.launch(
                Launcher::on(queue.stream()),
                arguments.shape(),
                &arguments,
                &writes,
            );
        }
        arguments.coefficients = self.table(queue)?;
        Launcher::on(queue.stream()).launch(
            Self::stock_kernel(),
            arguments.shape(),
            &arguments,
            &writes,
        )
    }

    fn table(&self, queue: &Queue) -> Result<Span<T>> {
        let Inner { coefficients, table, .. } = &*self.0;
        let table = match table.get() {
            Some(table) => table,
            None => {
                let uploaded = queue.allocator.upload_table(cast_slice(coefficients))?;
                table.get_or_init(|| uploaded)
            }
        };
        Ok(Span::new(table.address(), coefficients.len() as u64))
    }

    fn stock_kernel() -> &'static Kernel<PolyvalArguments<T>> {
        let kernels: [&'static dyn Any; 2] = [&POLYVAL_F32, &POLYVAL_F64];
        let found = kernels.into_iter().find_map(<dyn Any>::downcast_ref);
        found.expect("a real sample is f32 or f64")
    }
}

impl<T: Sample<Real = T>> fmt::Debug for Polynomial<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Polynomial")
            .field("device", &self.0.device)
            .field("degree", &(self.0.coefficients.len() - 1))
            .finish_non_exhaustive()
    }
}
