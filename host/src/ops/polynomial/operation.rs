//! A polynomial's coefficients, and a call on so many points.

use std::any::Any;
use std::fmt;
use std::sync::OnceLock;

use bytemuck::cast_slice;
use firnace_kernels::grid::polyval::PolyvalArguments;
use firnace_kernels::variants::{POLYVAL_F32, POLYVAL_F64};
use firnace_kernels::{Footprint, Kernel, Span};

use super::cpu;
use crate::array::{Filter, Method, PerAxis, Sample, Volume};
use crate::error::{Error, Result};
use crate::exec::cache::kept;
use crate::exec::{
    Addresses, AnyCall, Arrays, Call, CpuCost, Launchable, Operation, Queue, Requirements, Step,
    TakeStep, any_call, in_pieces,
};
use crate::ops::fir::cpu::CpuRecipe;
use crate::runtime::{Allocator, Foreign, Launcher, LazyKernel, Memory};
use crate::size;

pub(crate) struct PowerSeries<T: 'static> {
    /// Highest power first.
    coefficients: Vec<T>,
    types: Filter,
    baked: Option<LazyKernel<PolyvalArguments<T>>>,
    /// Uploaded on first use, since an automatic device may never start CUDA.
    table: OnceLock<Memory>,
}

impl<T: Sample<Real = T>> PowerSeries<T> {
    pub fn new(given: &[T], baked: Option<Foreign>) -> Result<Self> {
        if given.is_empty() {
            return Err(Error::NoCoefficients);
        }
        size::at_most("the number of coefficients", given.len() as u128, u32::MAX as usize)?;
        let mut coefficients = size::zeros(given.len())?;
        coefficients.copy_from_slice(given);
        let (types, baked) = (Filter::pointwise(size_of::<T>()), baked.and_then(Foreign::taking));
        Ok(Self { coefficients, types, baked, table: OnceLock::new() })
    }

    fn table(&self, allocator: &Allocator) -> Result<Span<T>> {
        let table = kept(&self.table, || allocator.upload_table(cast_slice(&self.coefficients)))?;
        Ok(Span::new(table.address(), self.coefficients.len() as u64))
    }

    fn stock_kernel() -> &'static Kernel<PolyvalArguments<T>> {
        let kernels: [&'static dyn Any; 2] = [&POLYVAL_F32, &POLYVAL_F64];
        let found = kernels.into_iter().find_map(<dyn Any>::downcast_ref);
        found.expect("a real sample is f32 or f64")
    }
}

impl<T> fmt::Debug for PowerSeries<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "polynomial of degree {}", self.coefficients.len() - 1)
    }
}

impl<T: Sample<Real = T>> Operation for PowerSeries<T> {
    fn types(&self) -> &Filter {
        &self.types
    }

    fn output_shape(&self, shape: &[usize], _: Option<usize>) -> Result<PerAxis<usize>> {
        Ok(shape.into())
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        let points = size::product("the number of points", arrays.shape)?;
        Ok(any_call(Evaluation { series: self, points }))
    }

    fn held_bytes(&self) -> usize {
        size_of_val(&*self.coefficients) + self.table.get().map_or(0, Memory::bytes)
    }
}

struct Evaluation<'a, T: 'static> {
    series: &'a PowerSeries<T>,
    points: usize,
}

impl<T: Sample<Real = T>> Call for Evaluation<'_, T> {
    fn outputs(&self) -> usize {
        self.points
    }

    fn cpu_cost(&self) -> CpuCost {
        let each = CpuRecipe::sum_ns(size_of::<T>(), self.series.coefficients.len() as f64);
        CpuCost::of(self.points as f64 * each, &Volume::pointwise(size_of::<T>(), self.points))
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        Ok((Method::Direct, format!("{:?}", self.series)))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        cpu::evaluate_polynomial(
            size_of::<T>(),
            cast_slice(&self.series.coefficients),
            input,
            output,
        );
        Ok(())
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        take(Step::only(&HornerKernel { series: self.series, points: self.points, allocator }))
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let volume = Volume::pointwise(size_of::<T>(), self.points);
        in_pieces(
            self,
            volume,
            |piece, _| Self { points: piece.outputs[0].len(), ..*self },
            queue,
            input,
            output,
        )
    }
}

struct HornerKernel<'a, T: 'static> {
    series: &'a PowerSeries<T>,
    points: usize,
    allocator: &'a Allocator,
}

impl<T: Sample<Real = T>> Launchable for HornerKernel<'_, T> {
    fn requirements(&self) -> Requirements {
        Requirements { table_bytes: size_of_val(&*self.series.coefficients), ..Requirements::NONE }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let [input, output] = [at.input, at.output].map(|at| Span::new(at, self.points as u64));
        let mut arguments = PolyvalArguments { input, output, coefficients: Span::new(0, 0) };
        let bytes = (self.points * size_of::<T>()) as u64;
        let (shape, writes) =
            (arguments.shape(), [Footprint::exact(at.output, bytes, [(1, 0); 2])]);
        if let Some(baked) = &self.series.baked {
            return baked.launch(launcher, shape, &arguments, &writes);
        }
        arguments.coefficients = self.series.table(self.allocator)?;
        launcher.launch(PowerSeries::stock_kernel(), shape, &arguments, &writes)
    }
}

impl<T: Sample<Real = T>> fmt::Display for HornerKernel<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.series)?;
        self.series
            .baked
            .iter()
            .try_for_each(|baked| write!(f, " by baked kernel {}", baked.name()))
    }
}
