//! The shape of a transform, and the outer passes of one that is too long for a block.

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::screen::Screen;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::signal::{EdgeRule, Extent};
use firnace_kernels::grid::lines::{Array, Lines};
use firnace_kernels::grid::multipass::{PassArguments, THREADS, shared_bytes};
use firnace_kernels::grid::overlap_save::Segmentation;
use firnace_kernels::variants::SampleKernels;
use firnace_kernels::{Complex, Footprint, Real, Shape, Span};

use super::twiddles::Twiddles;
use crate::error::Result;
use crate::exec::sizes::shape;
use crate::runtime::Launcher;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Transform {
    /// The part of it that one block does.
    pub radices: Radices,
    /// The outer passes on each side of that.
    pub levels: u32,
    pub outer_radix: u32,
    /// Whether the one outer pass has a second step.
    pub wide: bool,
    pub points: u32,
}

impl Transform {
    pub fn of_a_block(radices: Radices) -> Self {
        Self { radices, levels: 0, outer_radix: 1, wide: false, points: radices.points() }
    }
}

/// Rows of `samples` that lie `pitch` apart, each padded with zeros to one segment of `step`.
pub(super) fn whole_rows<T: Packed>(
    span: Span<T>,
    pitch: u32,
    samples: u32,
    step: u32,
) -> Segmentation<T> {
    let array = Array { span, outer: pitch.into(), along: 1 };
    let extent = Extent { samples: samples.into(), rule: EdgeRule::Constant, fill: T::ZERO };
    let lines =
        Lines { input: array, output: array, extent, origin: 0, length: step.into(), lookahead: 0 };
    Segmentation { lines, transforms: 1, step, window: 0, screen: Screen::NONE }
}

/// Transforms that lie one after another in device memory.
#[derive(Clone, Copy)]
pub(crate) struct OuterPasses<'a, R: Real> {
    pub launcher: Launcher<'a>,
    pub twiddles: &'a Twiddles,
    /// For the passes after the first.
    pub kernels: &'a SampleKernels<Complex<R>>,
    pub transform: Transform,
    pub points: Span<Complex<R>>,
}

impl<R: Real> OuterPasses<'_, R> {
    /// Fills the points from the segments of `cut`, and leaves them ready for the blocks.
    pub fn split<T: Packed<Real = R>>(
        &self,
        kernels: &SampleKernels<T>,
        cut: Segmentation<T>,
    ) -> Result<()> {
        let writes = [Footprint::of(self.points), Footprint::any(cut.screen.records)];
        let (shape, arguments) = self.pass(cut, 0)?;
        self.launcher.launch(kernels.split, shape, &arguments, &writes)?;
        (1..self.transform.levels).try_for_each(|level| {
            let (shape, arguments) = self.pass(self.in_place(level), level)?;
            self.launcher.launch(self.kernels.split, shape, &arguments, &writes)
        })
    }

    /// The way back, to the outputs of `cut`, which are `writes`.
    pub fn merge<T: Packed<Real = R>>(
        &self,
        kernels: &SampleKernels<T>,
        cut: Segmentation<T>,
        writes: Footprint,
    ) -> Result<()> {
        let lean =
            |shape: Shape| if self.transform.wide { shape } else { shape.with_shared_bytes(0) };
        for level in (1..self.transform.levels).rev() {
            let (shape, arguments) = self.pass(self.in_place(level), level)?;
            let writes = [Footprint::of(self.points)];
            self.launcher.launch(self.kernels.merge, lean(shape), &arguments, &writes)?;
        }
        let (shape, arguments) = self.pass(cut, 0)?;
        self.launcher.launch(
            kernels.merge,
            lean(shape),
            &arguments,
            &[writes, Footprint::any(cut.screen.records)],
        )
    }

    /// The points as the transforms that `level` passes leave.
    pub fn in_place(&self, level: u32) -> Segmentation<Complex<R>> {
        let length = self.transform.points / self.transform.outer_radix.pow(level);
        whole_rows(self.points, length, length, length)
    }

    fn pass<T: Packed<Real = R>>(
        &self,
        cut: Segmentation<T>,
        level: u32,
    ) -> Result<(Shape, PassArguments<T>)> {
        let Self { transform: Transform { outer_radix, wide, .. }, points, .. } = *self;
        let length = self.transform.points / outer_radix.pow(level);
        let (twiddles, columns) =
            (self.twiddles.of_outer_pass(length, outer_radix)?, length / outer_radix);
        let blocks = points.len() as usize / (outer_radix * THREADS) as usize;
        let shape = shape(&[blocks], THREADS, shared_bytes::<T>(outer_radix))?;
        Ok((shape, PassArguments { segmentation: cut, points, twiddles, columns, wide }))
    }
}
