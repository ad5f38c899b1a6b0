//! The launch of a cascade.

use std::fmt;

use firnace_kernels::block::signal::EdgeRule;
use firnace_kernels::block::staging::{Input, Output, StoredLines};
use firnace_kernels::grid::cascade::{
    CascadeArguments, LONGEST_REACH, Numbering, REACH_IN_TABLES, Spans, States, shared_bytes,
};
use firnace_kernels::grid::section_tables::{SectionTablesArguments, THREADS};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::{
    CASCADES_F32, CascadeKernels, RECURSION_C64, RECURSION_F64, RecursionKernels,
};
use firnace_kernels::{Complex, Footprint, Number, Span};

use super::spans::{Lines, Sharing};
use super::tables::{CascadeName, GpuTables, cascade_bytes};
use crate::array::{Format, InOut, Volume};
use crate::error::Result;
use crate::exec::arguments::{footprint, stored};
use crate::exec::sizes::{count, shape};
use crate::exec::{Addresses, Launchable, Requirements};
use crate::ops::fir::problem::{Problem, Strides};
use crate::ops::iir::cascade::{Cascade, PerCall};
use crate::ops::iir::decay;
use crate::ops::iir::pass::{Padding, Pass, Start, StateLayout};
use crate::ops::iir::single::Scaled;
use crate::runtime::{Allocator, Launcher, Memory};
use crate::size;

/// The time of one unit of [`Sharing::cost`].
const TILE_MICROSECONDS: f64 = 9.0;
/// Single precision is less accurate, so it must save this many of them.
const LEAST_SAVING: f64 = 0.5;

/// What a pass does with a sample that is not finite.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nans {
    /// It enters the state, and stays there.
    Enter,
    /// It counts as zero, and this many outputs are NaN.
    Reach(usize),
    /// As one of those, by what the GPU finds of each filter.
    InTables,
    /// Those NaNs are all that the pass writes.
    Only(usize),
}

/// It reads and writes the states in place, at `Addresses::state`, where that of line number 0 would lie.
pub(crate) struct CascadeKernel<'a> {
    pub tables: &'a GpuTables,
    pub allocator: &'a Allocator,
    pub name: CascadeName,
    pub cascade: &'a Cascade,
    pub pass: Pass,
    pub layout: StateLayout,
    pub nans: Nans,
    /// Whether an array holds the steps in their order, even if the pass is backward.
    pub in_step_order: InOut<bool>,
    /// The most that its board may take.
    pub limit: usize,
}

impl CascadeKernel<'_> {
    /// The reals in the kernel's numbers. Real coefficients take a complex line as two real ones, unless its load mixes them.
    fn parts(&self) -> usize {
        let Problem { filter, conversion, .. } = self.pass.problem;
        let is_mixed = conversion.shift.turns() || self.pass.formats().input.parts < filter.parts;
        if is_mixed || (filter.tap_parts == 2 && !self.cascade.is_real()) { 2 } else { 1 }
    }

    /// The kernel's lines in each of the pass's.
    fn split(&self) -> usize {
        self.pass.problem.filter.parts / self.parts()
    }

    /// How its blocks share the lines, with what they run if that is in single precision.
    fn choice(&self) -> (Sharing, Option<&Scaled>) {
        let (Pass { problem, steps, .. }, split) = (self.pass, self.split());
        let memory = match self.nans {
            Nans::Enter | Nans::InTables => None,
            Nans::Reach(reach) | Nans::Only(reach) => {
                self.cascade.memory(self.pass.is_of_integers).map(|memory| memory.max(reach))
            }
        };
        let (sections, sizes) = (self.cascade.len, problem.sizes().map(|size| size / split));
        let lines = Lines {
            count: problem.lines() * split,
            inner: problem.inner * split,
            steps,
            sections,
            memory,
            sizes,
        };
        let double = match self.parts() {
            1 => self.sharing(RECURSION_F64.cascade, lines),
            _ => self.sharing(RECURSION_C64.cascade, lines),
        };
        let has_singles = problem.filter.real_bytes == 4
            && self.pass.formats().map(|format| format.real_bytes()) == InOut::both(4);
        if has_singles
            && self.parts() == 1
            && !self.pass.has_state()
            && double.cost > 2.0 * LEAST_SAVING
        {
            let single = self.sharing(CASCADES_F32, lines);
            if single.cost + LEAST_SAVING < double.cost
                && let Some(scaled) = self.cascade.single()
            {
                return (single, Some(scaled));
            }
        }
        (double, None)
    }

    fn sharing<T: Number>(&self, kernels: CascadeKernels<T>, lines: Lines) -> Sharing {
        self.tables.sharings.get_or_insert(&(lines, size_of::<T>(), self.limit), || {
            Sharing::choose(
                kernels,
                &lines,
                &self.allocator.stream().gpu().properties(),
                self.limit,
            )
        })
    }

    /// Tables that each call makes lie at the start of its scratch memory.
    fn own_table_bytes(&self) -> usize {
        self.cascade.per_call.map_or(0, |_| {
            cascade_bytes(self.cascade, self.parts()).next_multiple_of(Memory::ALIGNMENT)
        })
    }

    /// The size of one line's state, and of all from this pass's first to its last.
    fn state_bytes(&self) -> (usize, usize) {
        let Problem { filter, outer, inner, filters, .. } = self.pass.problem;
        let each = self.layout.pitch() * filter.parts * size_of::<f64>();
        (each, ((outer - 1) * filters.per_outer + inner) * each)
    }

    /// Where blocks share a line, the last could overwrite its state before the first has read it.
    fn copied_state_bytes(&self, sharing: &Sharing) -> usize {
        let is_shared = self.pass.start == Start::Resumed && self.pass.saves && sharing.spans() > 1;
        if is_shared { self.state_bytes().1.next_multiple_of(Memory::ALIGNMENT) } else { 0 }
    }

    /// Lines of `len` elements, which are perhaps taken from their ends.
    fn lines(
        &self,
        (format, address): (Format, u64),
        strides: Strides,
        len: usize,
        is_turned: bool,
    ) -> StoredLines {
        let (Problem { outer, inner, .. }, split) = (self.pass.problem, self.split());
        let extent = if len == 0 { 0 } else { strides.extent([outer, len, inner]) * split };
        let format =
            Format { parts: format.parts.div_ceil(split), bytes: format.bytes / split, ..format };
        let along = (strides.along * split) as i64;
        StoredLines {
            single: stored(format, address, extent),
            double: stored(format, address, extent),
            is_double: format.real_bytes() == 8,
            origin: if is_turned { (len as i64 - 1) * along } else { 0 },
            outer: (strides.outer * split) as i64,
            along: if is_turned { -along } else { along },
        }
    }

    fn arrays(&self, at: InOut<u64>) -> (Input, Output) {
        let (Pass { problem, first, steps, is_backward, padding, .. }, formats) =
            (self.pass, self.pass.formats());
        let (samples, end, down) =
            (problem.samples as i64, first + steps as i64, problem.filter.down);
        let input = Input {
            lines: self.lines(
                (formats.input, at.input),
                problem.input,
                problem.samples,
                is_backward && !self.in_step_order.input,
            ),
            samples,
            rule: if padding == Padding::Constant { EdgeRule::Nearest } else { EdgeRule::Mirror },
            is_odd: padding == Padding::Odd,
            shift: problem.conversion.shift,
            first: if is_backward { samples - end } else { first },
            steps: steps as i64,
        };
        let last_kept = problem.start + (problem.length as i64 - 1) * down as i64;
        let output = Output {
            lines: self.lines(
                (formats.output, at.output),
                problem.output,
                problem.length,
                is_backward && !self.in_step_order.output,
            ),
            first: if is_backward { end - 1 - last_kept } else { problem.start - first },
            length: problem.length as i64,
            down: down as u32,
            only_nans: matches!(self.nans, Nans::Only(_)),
        };
        (input, output)
    }

    fn launch_in_double<T: Number<Real = f64>>(
        &self,
        (kernels, sharing): (&RecursionKernels<T>, Sharing),
        launcher: Launcher<'_>,
        at: Addresses,
    ) -> Result<()> {
        let Some(PerCall { filters, lengths, parts }) = self.cascade.per_call else {
            let tables = self.tables.cascade::<T, _>(self.allocator, self.name, self.cascade)?;
            return self.launch_with((kernels.cascade, sharing), (tables, 1.0), launcher, at);
        };
        let (sections, bytes) =
            (count(&[filters, self.cascade.len])?, cascade_bytes(self.cascade, self.parts()));
        let arguments = SectionTablesArguments {
            coefficients: Span::new(
                at.coefficients,
                u64::from(sections) * ((lengths[0] + lengths[1]) * parts) as u64,
            ),
            parts: parts as u32,
            lengths: lengths.map(|len| len as u32),
            sections,
            each: self.cascade.len as u32,
            tolerance: decay::rounding(self.pass.problem.filter.real_bytes),
            tables: Span::new(at.scratch, (bytes / size_of::<T>()) as u64),
        };
        let shape = shape(&[2, sections.div_ceil(THREADS) as usize], THREADS, 0)?;
        launcher.launch(
            kernels.section_tables,
            shape,
            &arguments,
            &[Footprint::any(arguments.tables)],
        )?;
        let tables = Span::new(at.scratch, (bytes / size_of::<Complex<f64>>()) as u64);
        let at = Addresses { scratch: at.scratch + self.own_table_bytes() as u64, ..at };
        self.launch_with((kernels.cascade, sharing), (tables, 1.0), launcher, at)
    }

    fn launch_with<T: Number>(
        &self,
        (kernels, sharing): (CascadeKernels<T>, Sharing),
        (tables, scale): (Span<Complex<T::Real>>, f32),
        launcher: Launcher<'_>,
        at: Addresses,
    ) -> Result<()> {
        let (Self { pass, cascade, layout, .. }, split) = (self, self.split());
        let Problem { outer, inner, filters, .. } = pass.problem;
        size::at_most(
            "the number of lines",
            (filters.first + outer * filters.per_outer.max(inner)) as u128 * 2,
            1 << 30,
        )?;

        let (each, bytes) = self.state_bytes();
        let (in_place, copied) = (
            at.state.wrapping_add((filters.first * each) as u64),
            self.copied_state_bytes(&sharing),
        );
        let states = |address, is_used: bool| {
            Span::new(address, if is_used { (bytes / size_of::<T>()) as u64 } else { 0 })
        };
        let board = Span::new(at.scratch + copied as u64, sharing.board_bytes as u64 / 8);
        let (input, output) = self.arrays(at.arrays());
        let arguments = CascadeArguments {
            input,
            output,
            numbering: Numbering {
                lines: (outer * inner * split) as u32,
                inner: Divisor::new((inner * split) as u32),
                per_outer: filters.per_outer as u32,
                split_log2: split.ilog2(),
                first_filter: (filters.first % cascade.count()) as u32,
                filters: Divisor::new(count(&[cascade.count(), cascade.len])? / cascade.len as u32),
            },
            tables,
            scale,
            sections: cascade.len as u32,
            reach: match self.nans {
                Nans::Enter => 0,
                Nans::InTables => REACH_IN_TABLES,
                Nans::Reach(reach) | Nans::Only(reach) => reach.min(LONGEST_REACH as usize) as u32,
            },
            recovers: self.nans != Nans::Enter,
            start: pass.start,
            states: States {
                initial: states(
                    if copied > 0 { at.scratch } else { in_place },
                    pass.start == Start::Resumed,
                ),
                last: states(in_place, pass.saves),
                pitch: layout.pitch() as u32,
                values: if matches!(self.name, CascadeName::Filter(_)) {
                    layout.values as u32
                } else {
                    0
                },
                has_count: layout.has_count,
            },
            spans: Spans {
                groups: Divisor::new(sharing.groups as u32),
                tiles: count(&[sharing.tiles])?,
                span: sharing.span as u32,
                memory: sharing.memory as u32,
                lookahead: sharing.lookahead as u32,
                board,
                entries: sharing.entries as u32,
            },
        };

        launcher.copy(in_place, at.scratch, copied.min(bytes))?;
        launcher.fill_zero(board.address(), sharing.board_bytes)?;
        let outputs = match output.only_nans || pass.problem.length == 0 {
            true => Footprint::any(output.lines.single.bytes),
            false => footprint(&Volume::from(&pass.problem), at.output),
        };
        let (warps, width) = (sharing.warps as u32, sharing.width as u32);
        let shape = shape(
            &[sharing.groups, sharing.spans()],
            32 * warps,
            shared_bytes::<T>(warps, width, arguments.sections),
        )?;
        let (_, kernel) = kernels
            .iter()
            .find(|(width, _)| *width == sharing.width)
            .expect("that width was offered");
        launcher.launch(
            kernel,
            shape,
            &arguments,
            &[outputs, Footprint::any(board), Footprint::any(arguments.states.last)],
        )
    }
}

impl Launchable for CascadeKernel<'_> {
    fn requirements(&self) -> Requirements {
        let (sharing, _) = self.choice();
        Requirements {
            scratch_bytes: self.own_table_bytes()
                + self.copied_state_bytes(&sharing)
                + sharing.board_bytes,
            table_bytes: cascade_bytes(self.cascade, self.parts())
                .saturating_sub(self.own_table_bytes()),
            microseconds: sharing.cost * TILE_MICROSECONDS,
            ..Requirements::NONE
        }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        match (self.choice(), self.parts()) {
            ((sharing, Some(scaled)), _) => {
                let tables = self.tables.single(self.allocator, self.name, scaled)?;
                self.launch_with((CASCADES_F32, sharing), (tables, scaled.scale), launcher, at)
            }
            ((sharing, None), 1) => self.launch_in_double((&RECURSION_F64, sharing), launcher, at),
            ((sharing, None), _) => self.launch_in_double((&RECURSION_C64, sharing), launcher, at),
        }
    }
}

impl fmt::Display for CascadeKernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name == CascadeName::Identity {
            return write!(f, "a copy");
        }
        let (sharing, single) = self.choice();
        let precision = if single.is_some() { "f32" } else { "f64" };
        write!(f, "a scan of {} sections in {precision}, by {sharing}", self.cascade.len)
    }
}
