//! Launching overlap-save, in one pass or in several.

use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::signal::{Extent, Rule};
use firnace_kernels::grid::lines::{Filters, Lines};
use firnace_kernels::grid::multipass::{self, PassArguments};
use firnace_kernels::grid::overlap_save::{self, Cut, OverlapSaveArguments};
use firnace_kernels::variants::SampleKernels;
use firnace_kernels::{Complex, Footprint, Plain, Real, Shape, Span};

use super::engine::Typed;
use super::job::{Ahead, Job, array, parts, shape};
use crate::backend::accelerator::Queue;
use crate::error::Result;
use crate::plan::Transforms;
use crate::problem::{FilterIndex, Strides};

/// A job with its rows cut into transforms.
struct Cuts<T> {
    job: Job<T>,
    cut: Cut<T>,
}

impl<T: Packed> Cuts<T> {
    fn new(job: Job<T>, step: u32, window: u32) -> Self {
        let transforms = job.length().div_ceil(step as usize);
        // More than fit here fail later, as too many blocks.
        let transforms = transforms.try_into().unwrap_or(u32::MAX);
        Self { job, cut: Cut { lines: job.lines, transforms, step, window } }
    }

    fn count(&self) -> usize {
        self.job.outer * self.cut.transforms as usize
    }
}

/// `points` as rows of `row` points, each cut into transforms of `step` that are done in place.
fn in_place<R: Real>(points: Span<Complex<R>>, row: u32, step: u32) -> Cuts<Complex<R>> {
    let (outer, length) = ((points.len() / u64::from(row)) as usize, row as usize);
    let rows = array(points.address(), [outer, length, 1], Strides { outer: length, along: 1 });
    let extent = Extent { samples: row.into(), rule: Rule::Constant, fill: Complex::ZERO };
    let lines =
        Lines { input: rows, output: rows, extent, origin: 0, length: row.into(), lookahead: 0 };
    Cuts::new(Job { lines, outer, inner: 1, filters: FilterIndex::default() }, step, 0)
}

impl<T: Packed, H: Plain> Typed<T, H> {
    pub(super) fn transforms(
        &self,
        queue: &mut Queue,
        job: &Job<T>,
        recipe: &Transforms,
        scratch: u64,
    ) -> Result<()> {
        let (samples, taps) = (self.planner.kernels.samples, self.planner.taps);
        let whole = Cuts::new(*job, recipe.step, taps);
        if recipe.levels == 0 {
            let spectra = self.tables.spectra::<T>(job.filters, recipe, samples.outer_radix)?;
            return self.in_blocks(queue, samples, &whole, recipe, spectra);
        }
        // The inner passes see a transform as a row, so a batch must take its filters at one stride.
        let per_row = whole.cut.transforms as usize;
        let shared_filter = job.filters.per_outer == 0;
        let rows = if shared_filter || per_row == 1 { (recipe.batch / per_row).max(1) } else { 1 };
        let outputs = recipe.batch.min(per_row) * recipe.step as usize;
        for outer in parts(job.outer, rows) {
            for along in parts(job.length(), outputs) {
                let batch = Cuts::new(job.part([outer, along, (0, 1)], 1), recipe.step, taps);
                self.batch(queue, &batch, recipe, scratch)?;
            }
        }
        Ok(())
    }

    fn batch(
        &self,
        queue: &mut Queue,
        batch: &Cuts<T>,
        recipe: &Transforms,
        scratch: u64,
    ) -> Result<()> {
        let kernels = &self.planner.kernels;
        let (count, radix) = (batch.count() as u64, kernels.samples.outer_radix);
        let points = Span::<Complex<T::Real>>::new(scratch, count * u64::from(recipe.points));
        let marks = Span::new(
            scratch + points.len() * size_of::<Complex<T::Real>>() as u64,
            count * multipass::mark_words::<T>(recipe.points, self.planner.taps),
        );
        let mut spectra = self.tables.spectra::<T>(batch.job.filters, recipe, radix)?;
        if batch.job.outer == 1 {
            spectra.per_outer = 0;
        }
        let length_at = |level: u32| recipe.points / radix.pow(level);
        let pass = |level: u32| -> Result<_> {
            Ok(Pass {
                points,
                marks,
                length: length_at(level),
                wide: recipe.wide,
                twiddles: self.tables.outer_twiddles(length_at(level), radix)?,
            })
        };
        let inner = |level: u32| in_place(points, length_at(level), length_at(level));

        queue.fill_zero(marks.address(), marks.len() as usize * 4)?;
        pass(0)?.split(queue, kernels.samples, batch)?;
        for level in 1..recipe.levels {
            pass(level)?.split(queue, kernels.points, &inner(level))?;
        }
        let blocks = in_place(points, recipe.points, recipe.radices.points());
        self.in_blocks(queue, kernels.points, &blocks, recipe, spectra)?;
        for level in (1..recipe.levels).rev() {
            pass(level)?.merge(queue, kernels.points, &inner(level))?;
        }
        pass(0)?.merge(queue, kernels.samples, batch)
    }

    /// One transform a block.
    fn in_blocks<U: Packed>(
        &self,
        queue: &mut Queue,
        kernels: &SampleKernels<U>,
        cuts: &Cuts<U>,
        recipe: &Transforms,
        spectra: Filters<Complex<U::Real>>,
    ) -> Result<()> {
        let radices = recipe.radices;
        let kernel = kernels.overlap_save.iter().find(|(other, _)| *other == radices);
        let (_, kernel) = kernel.expect("the planner picks radices from this list");
        let (job, facts) = (&cuts.job, self.planner.facts);
        // Along the rows is up to 3% faster with a spectrum of 4 MiB, level with 8, and slower with 16.
        let spectrum_bytes = u64::from(recipe.points) * size_of::<Complex<U::Real>>() as u64;
        let (lines, rows) = if recipe.levels == 0 || spectrum_bytes <= facts.l2_bytes / 8 {
            (job.along_rows(Ahead::far::<U>(facts)), 0)
        } else {
            (job.down_rows(Ahead::near::<U>(facts), cuts.cut.step), job.outer as u32)
        };
        let arguments = OverlapSaveArguments {
            cut: Cut { lines, ..cuts.cut },
            spectra,
            per_transform: if recipe.levels == 0 { 0 } else { radices.points() },
            rows,
            twiddles: self.tables.block_twiddles::<U>(radices)?,
        };
        let shape =
            shape(&[cuts.count()], radices.threads(), overlap_save::shared_bytes::<U>(radices))?;
        queue.launch(kernel, shape, &arguments, &[cuts.job.writes()])
    }
}

/// An outer pass over transforms of `length` points.
struct Pass<R> {
    points: Span<Complex<R>>,
    marks: Span<u32>,
    twiddles: Span<Complex<R>>,
    length: u32,
    wide: bool,
}

impl<R: Real> Pass<R> {
    fn shape_and_arguments<U: Packed<Real = R>>(
        &self,
        cuts: &Cuts<U>,
        radix: u32,
    ) -> Result<(Shape, PassArguments<U>)> {
        let Self { points, marks, twiddles, length, wide } = *self;
        let columns = length / radix;
        let blocks = [cuts.count(), (columns / multipass::THREADS) as usize];
        let shape = shape(&blocks, multipass::THREADS, multipass::shared_bytes::<U>(radix))?;
        Ok((shape, PassArguments { cut: cuts.cut, points, twiddles, marks, columns, wide }))
    }

    fn split<U: Packed<Real = R>>(
        &self,
        queue: &mut Queue,
        kernels: &SampleKernels<U>,
        cuts: &Cuts<U>,
    ) -> Result<()> {
        let (shape, arguments) = self.shape_and_arguments(cuts, kernels.outer_radix)?;
        let writes = [Footprint::of(self.points), Footprint::any(self.marks)];
        queue.launch(kernels.split, shape, &arguments, &writes)
    }

    fn merge<U: Packed<Real = R>>(
        &self,
        queue: &mut Queue,
        kernels: &SampleKernels<U>,
        cuts: &Cuts<U>,
    ) -> Result<()> {
        let (shape, arguments) = self.shape_and_arguments(cuts, kernels.outer_radix)?;
        let shape = if self.wide { shape } else { shape.with_shared_bytes(0) };
        queue.launch(kernels.merge, shape, &arguments, &[cuts.job.writes()])
    }
}
