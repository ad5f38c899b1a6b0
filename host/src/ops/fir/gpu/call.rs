//! A problem at its place in device memory, as the kernels' arguments describe it.

use std::ops::Range;

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::signal::Extent;
use firnace_kernels::block::stored::Conversion;
use firnace_kernels::grid::formats::Converting;
use firnace_kernels::grid::lines::{Array, Lines};
use firnace_kernels::grid::phases::AnyLines;
use firnace_kernels::variants::BySize;
use firnace_kernels::{Arguments, Footprint, Kernel, Plain, Real, Shape, Span};

use super::taps::Tables;
use crate::array::{Edge, InOut, Volume};
use crate::error::Result;
use crate::exec::arguments;
use crate::exec::sizes::{of_size, rounded, vector};
use crate::ops::fir::problem::{Part, Problem, Strides};
use crate::runtime::{DeviceProperties, Launcher};
use crate::size::parts;

/// All that a recipe is launched with.
#[derive(Clone, Copy)]
pub(super) struct DeviceProblem<'a> {
    pub launcher: Launcher<'a>,
    pub tables: &'a Tables,
    pub problem: Problem,
    pub input: u64,
    pub output: u64,
    /// As much as the recipe asks for, at a multiple of 256.
    pub scratch: u64,
}

/// A [`DeviceProblem`] for a kernel of several dimensions.
#[derive(Clone, Copy)]
pub(super) struct DeviceVolume<'a> {
    pub launcher: Launcher<'a>,
    pub tables: &'a Tables,
    pub volume: &'a Volume,
    pub addresses: InOut<u64>,
    pub scratch: u64,
}

impl DeviceVolume<'_> {
    /// Calls `launch` for its parts of at most that shape.
    pub fn for_parts(
        &self,
        most: &[usize],
        launch: impl Fn(&DeviceVolume<'_>) -> Result<()>,
    ) -> Result<()> {
        self.volume.parts(most.into()).try_for_each(|(volume, offsets)| {
            let addresses = self.addresses.offset_by(offsets);
            launch(&DeviceVolume { volume: &volume, addresses, ..*self })
        })
    }
}

/// The array of `shape` at `address`.
pub(super) fn array<T>(address: u64, shape: [usize; 3], strides: Strides) -> Array<T> {
    let span = Span::new(address, strides.extent(shape) as u64);
    Array { span, outer: strides.outer as i64, along: strides.along as i64 }
}

/// The lines of `problem`, for a kernel that does not prefetch.
pub(crate) fn lines_of<T: Plain>(problem: &Problem, addresses: InOut<u64>) -> Lines<T> {
    let Problem { filter, samples, start, length, outer, inner, .. } = *problem;
    let (rule, fill) = (filter.edge.rule(), rounded(filter.fill()));
    Lines {
        input: array(addresses.input, [outer, samples, inner], problem.input),
        output: array(addresses.output, [outer, length, inner], problem.output),
        extent: Extent { samples: samples as i64, rule, fill },
        origin: start + 1 - filter.len as i64,
        length: length as i64,
        lookahead: 0,
    }
}

/// How far ahead a kernel prefetches, in bytes for each multiprocessor.
///
/// Too near, and the samples come no sooner. Too far, and they leave the cache unused.
#[derive(Clone, Copy)]
pub(crate) struct PrefetchDistance(u64);

impl PrefetchDistance {
    /// For a kernel that prefetches as a block starts. decimate-8 takes 0.91 copies without, 0.78
    /// with 16 KiB, and 0.91 with 80.
    pub const NEAR: Self = Self(16 << 10);

    /// For a kernel that has much to work out before its own loads. short-rows-64-31 takes 1.64 copies
    /// without, 1.48 with 1 KiB, and 1.76 with 12.
    pub const OWN: Self = Self(1 << 10);

    /// For a kernel that prefetches when its own samples have come. f32-1024 takes 1.23 copies without,
    /// 1.16 with 24 KiB, 1.11 with 44 to 68, and 1.21 with 90.
    pub const FAR: Self = Self(52 << 10);

    pub fn samples<T>(self, properties: DeviceProperties) -> i64 {
        let bytes = u64::from(properties.multiprocessors) * self.0;
        (bytes.min(properties.l2_bytes / 4) / size_of::<T>() as u64) as i64
    }
}

impl DeviceProblem<'_> {
    pub fn properties(&self) -> DeviceProperties {
        self.launcher.stream.gpu().properties()
    }

    /// The outputs in these ranges of `outer`, `length` and `inner`.
    pub fn part(&self, ranges: [Range<usize>; 3]) -> Self {
        self.at(self.problem.part(ranges))
    }

    /// Its parts of at most that shape.
    pub fn parts(&self, most: [usize; 3]) -> impl Iterator<Item = Self> {
        let Problem { outer, length, inner, .. } = self.problem;
        parts(outer, most[0]).flat_map(move |outer| {
            parts(length, most[1]).flat_map(move |along| {
                let outer = outer.clone();
                parts(inner, most[2])
                    .map(move |inner| self.part([outer.clone(), along.clone(), inner]))
            })
        })
    }

    pub fn at(&self, Part { problem, offsets: InOut { input, output } }: Part) -> Self {
        let (input, output) = (self.input + input as u64, self.output + output as u64);
        Self { problem, input, output, ..*self }
    }

    /// Its lines, for a kernel that does not prefetch.
    pub fn lines<T: Plain>(&self) -> Lines<T> {
        lines_of(&self.problem, InOut { input: self.input, output: self.output })
    }

    /// Its lines, for a kernel whose blocks go along the rows and prefetch.
    pub fn rows<T: Plain>(&self, ahead: PrefetchDistance) -> Lines<T> {
        let (lines, ahead) = (self.lines::<T>(), ahead.samples::<T>(self.properties()));
        let row = lines.extent.samples * lines.input.along;
        let lookahead = if row >= ahead { ahead } else { ahead / row * lines.input.outer };
        Lines { lookahead, ..lines }
    }

    /// Its lines and each block's share of them, for [`Lines::sweep`]. It takes `together` neighbouring
    /// blocks to cover a stretch of the input without gaps.
    pub fn swept<T: Plain>(
        &self,
        ahead: PrefetchDistance,
        blocks: u32,
        together: usize,
    ) -> (Lines<T>, u32) {
        let (lines, Problem { filter, samples, length, .. }) = (self.lines::<T>(), self.problem);
        let (all, properties) = (lines.input.span.len() as f64, self.properties());
        let read = self.problem.lines() as f64
            * filter.span(length).min(length.saturating_mul(filter.reach())).min(samples) as f64;
        let share = (all / f64::from(blocks)).ceil();
        let stretch = share * together as f64;
        if !(0.8..=1.0).contains(&(read / all))
            || stretch * size_of::<T>() as f64 > properties.l2_bytes as f64 / 8.0
        {
            return (lines, 0);
        }
        // Where most of the traffic is outputs, the same distance is more blocks ahead.
        let ahead = PrefetchDistance(
            (ahead.0 as f64 * (2.0 * all / (all + self.problem.outputs() as f64)).min(1.0)) as u64,
        );
        (
            Lines { lookahead: ahead.samples::<T>(properties) + stretch as i64, ..lines },
            share as u32,
        )
    }

    /// Its lines as [`Problem::of_tap_type`] has them, and their taps. The arguments are as for [`DeviceProblem::swept`].
    pub fn any_lines<H: Plain>(&self, blocks: u32, together: usize) -> Result<AnyLines<H>> {
        let (filter, problem) = (&self.problem.filter, self.problem.of_tap_type());
        let (lines, share) =
            Self { problem, ..*self }.swept(PrefetchDistance::OWN, blocks, together);
        // A block with more loads it over several rounds, and much would leave the cache before those.
        let share = if share as usize * size_of::<H>() > 64 << 10 { 0 } else { share };
        Ok(AnyLines {
            lines,
            share,
            phases: self.tables.phases(&problem)?,
            second_fill: rounded(filter.fill().im.into()),
            inner: problem.inner as u32,
            paired: (filter.parts - filter.tap_parts) as u32,
            clips: filter.edge == Edge::Zero,
        })
    }

    /// The outputs, each of which a launch must write once.
    pub fn writes(&self) -> Footprint {
        let Problem { length, outer, inner, output, .. } = self.problem;
        let bytes = |samples: usize| (samples * self.problem.sizes().output) as u64;
        let (run, along) = match output.along == inner {
            true => (length * inner, (1, 0)),
            false => (inner, (length as u64, bytes(output.along))),
        };
        Footprint::exact(self.output, bytes(run), [along, (outer as u64, bytes(output.outer))])
    }

    /// Launches a kernel that writes all the outputs and nothing else.
    pub fn launch<A: Arguments>(
        &self,
        kernel: &Kernel<A>,
        shape: Shape,
        arguments: &A,
    ) -> Result<()> {
        self.launcher.launch(kernel, shape, arguments, &[self.writes()])
    }

    /// Its two arrays, for a kernel that converts.
    pub fn conversion<R: Real>(&self) -> Conversion<R> {
        let addresses = InOut { input: self.input, output: self.output };
        arguments::conversion(&(&self.problem).into(), addresses)
    }

    /// The `arguments` of a kernel, for its instance that converts.
    pub fn converting<A, R: Real>(&self, arguments: A) -> Converting<A, R> {
        Converting { arguments, conversion: self.conversion() }
    }

    /// The name of the transform that this call launches, from the plain ones or those that convert.
    pub fn instance<A: Arguments, B: Arguments>(
        &self,
        plain: BySize<A>,
        converting: BySize<B>,
        radices: Radices,
    ) -> &'static str {
        if self.problem.conversion.is_none() {
            of_size(plain, radices).name()
        } else {
            of_size(converting, radices).name()
        }
    }

    /// The tiles of `vectors` vectors a thread that cover a row, wherever it starts within 16 bytes.
    pub fn aligned_tiles<T>(&self, threads: u32, vectors: usize) -> usize {
        let Problem { length, outer, output, .. } = self.problem;
        let aligned = self.output.is_multiple_of(16)
            && (outer == 1 || output.outer.is_multiple_of(vector::<T>()));
        let lead = if aligned { 0 } else { vector::<T>() - 1 };
        (lead + length).div_ceil(threads as usize * vectors * vector::<T>())
    }
}
