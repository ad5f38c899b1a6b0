//! A difference equation that is not a cascade, piece by piece through two arrays of scratch memory.
//!
//! A piece's samples are widened, and the numerator's terms are added to the state. The feedback then runs as sections
//! without zeros, on interleaved lines if it is a comb. Where it cannot be factored, a block steps along each line.
//! The sums that are begun past the piece's end are the next state, in SciPy's form.

use std::fmt;

use firnace_kernels::grid::difference::{LaggedArguments, Strided, THREADS};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::{RECURSION_C64, RECURSION_F64, RecursionKernels};
use firnace_kernels::{Footprint, Number, Span};

use super::cascade::{CascadeKernel, Nans};
use super::tables::{CascadeName, GpuTables, Sum, cascade_bytes};
use crate::array::{Conversion, Filter, Format, InOut};
use crate::error::Result;
use crate::exec::sizes::{count, shape};
use crate::exec::{Addresses, Cutter, Launchable, Requirements};
use crate::ops::fir::problem::{Problem, Strides};
use crate::ops::iir::cascade::{Cascade, IDENTITY};
use crate::ops::iir::equation::Equation;
use crate::ops::iir::pass::{Pass, Start, StateLayout};
use crate::runtime::{Allocator, Launcher, Memory};
use crate::size::parts;

/// A shorter piece would spend its time on launches.
const FEWEST_STEPS: usize = 1024;
/// Stepping along a line takes about half a microsecond a step, so that a launch of this many stays under a second.
const MOST_SERIAL_STEPS: usize = 1 << 20;
/// The issue slots of one term of the numerator, for one output.
const TERM_SLOTS: f64 = 25.0;

pub(crate) struct EquationKernels<'a> {
    tables: &'a GpuTables,
    allocator: &'a Allocator,
    equations: &'a [Equation],
    feedback: &'a [Option<Cascade>],
    pass: Pass,
    layout: StateLayout,
    reach: Option<usize>,
    /// The `outer`, steps and `inner` of a piece.
    piece: [usize; 3],
    /// The size of each working array, of the state if that lies in scratch memory, and of a cascade's board.
    array_bytes: usize,
    state_bytes: usize,
    board_bytes: usize,
}

impl<'a> EquationKernels<'a> {
    pub fn new(
        (tables, allocator): (&'a GpuTables, &'a Allocator),
        equations: &'a [Equation],
        (pass, layout): (Pass, StateLayout),
        reach: Option<usize>,
        limit: usize,
    ) -> Result<Self> {
        let Problem { filter, outer, inner, .. } = pass.problem;
        let (order, value_bytes) = (equations[0].order, filter.parts * size_of::<f64>());
        let feedback = tables.feedback(equations, filter.tap_parts == 1)?;
        let least_lag =
            |(equation, _): (&Equation, _)| equation.feedback[0].0.min(THREADS as usize);
        let serial = equations
            .iter()
            .zip(feedback)
            .filter(|(_, sections)| sections.is_none())
            .map(least_lag)
            .min();
        let steps = serial.map_or(pass.steps, |lag| pass.steps.min(lag * MOST_SERIAL_STEPS));
        let whole = if equations.len() == 1 { [outer, steps, inner] } else { [1, steps, 1] };
        let mut cutter = Cutter::new(&whole, |piece| {
            [piece[1] + order, piece[2], value_bytes]
                .into_iter()
                .fold(piece[0], usize::saturating_mul)
        });
        for (axis, least) in [(0, 1), (1, FEWEST_STEPS.max(4 * order)), (2, 1)] {
            cutter.shrink(axis, least, limit / 3);
        }
        let piece = [0, 1, 2].map(|axis| cutter.piece[axis]);
        let array_bytes = cutter.size().next_multiple_of(Memory::ALIGNMENT);
        let state_bytes =
            (piece[0] * order * piece[2] * value_bytes).next_multiple_of(Memory::ALIGNMENT);
        let board_bytes = array_bytes / 4;
        Ok(Self {
            tables,
            allocator,
            equations,
            feedback,
            pass,
            layout,
            reach,
            piece,
            array_bytes,
            state_bytes,
            board_bytes,
        })
    }

    fn cascade(
        &self,
        (name, cascade): (CascadeName, &'a Cascade),
        pass: Pass,
        nans: Nans,
    ) -> CascadeKernel<'a> {
        let Self { tables, allocator, layout, board_bytes: limit, .. } = *self;
        CascadeKernel {
            tables,
            allocator,
            name,
            cascade,
            pass,
            layout,
            nans,
            in_step_order: InOut::both(false),
            limit,
        }
    }

    fn copy(&self, pass: Pass, nans: Nans) -> CascadeKernel<'a> {
        self.cascade((CascadeName::Identity, &IDENTITY), pass, nans)
    }

    /// The pass that writes the NaNs over the outputs, and keeps their count in the state.
    fn marks(&self) -> Option<CascadeKernel<'a>> {
        self.reach.map(|reach| self.copy(self.pass, Nans::Only(reach)))
    }

    fn launch_as<T: Number>(
        &self,
        kernels: &RecursionKernels<T>,
        launcher: Launcher<'_>,
        at: Addresses,
    ) -> Result<()> {
        let (Problem { outer, inner, .. }, order) = (self.pass.problem, self.equations[0].order);
        let own_state = at.scratch + 2 * self.array_bytes as u64;
        let scratch = own_state + self.state_bytes as u64;
        for outer in parts(outer, self.piece[0]) {
            for inner in parts(inner, self.piece[2]) {
                let (lines, offsets) = self.pass.of_lines(outer.clone(), inner.clone());
                let (numbers, pitch) = (lines.problem.filters, self.layout.pitch());
                let state = match lines.has_state() {
                    true => {
                        let address =
                            at.state.wrapping_add((numbers.first * pitch * size_of::<T>()) as u64);
                        strided(
                            address,
                            [outer.len(), order, inner.len()],
                            [numbers.per_outer * pitch, 1, pitch],
                        )
                    }
                    false => strided(
                        own_state,
                        [outer.len(), order, inner.len()],
                        [order * inner.len(), inner.len(), 1],
                    ),
                };
                for steps in parts(lines.steps, self.piece[1]) {
                    let (mut piece, outputs) = lines.of_steps(steps.clone(), 0);
                    piece.start = if steps.start == 0 { piece.start } else { Start::Resumed };
                    let output = offsets.output
                        + outputs.start * piece.problem.output.along * piece.problem.sizes().output;
                    let (input, output) =
                        (at.input + offsets.input as u64, at.output + output as u64);
                    let arrays = [at.scratch, at.scratch + self.array_bytes as u64];
                    self.launch_piece(
                        kernels,
                        launcher,
                        &piece,
                        (arrays, state),
                        Addresses { input, output, scratch, ..Addresses::default() },
                    )?;
                }
            }
        }
        self.marks().map_or(Ok(()), |marks| marks.launch(launcher, Addresses { scratch, ..at }))
    }

    fn launch_piece<T: Number>(
        &self,
        kernels: &RecursionKernels<T>,
        launcher: Launcher<'_>,
        piece: &Pass,
        ([signal, sums], state): ([u64; 2], Strided<T>),
        at: Addresses,
    ) -> Result<()> {
        let (problem @ Problem { filter, outer, inner, .. }, steps) = (piece.problem, piece.steps);
        let number = problem.filters.first % self.equations.len();
        let (equation, order) = (&self.equations[number], self.equations[0].order);
        let strides = Strides::dense(steps + order, inner);
        let array =
            |address, len| strided::<T>(address, [outer, len, inner], [strides.outer, inner, 1]);
        let wide = Filter { real_bytes: 8, down: 1, ..filter };
        let dense = Problem {
            input: strides,
            output: strides,
            ..Problem::dense(wide, [outer, steps, inner], 0, steps)
        };
        let between = |input, output| Addresses { input, output, ..at };

        let conversion = Conversion {
            input: Some(piece.formats().input),
            output: Some(Format::plain(&wide)),
            ..problem.conversion
        };
        let widening = Problem {
            filter: wide,
            start: piece.first,
            length: steps,
            output: strides,
            conversion,
            ..problem
        };
        let widening = Pass { problem: widening, start: Start::Rest, saves: false, ..*piece };
        let nans = if self.reach.is_some() { Nans::Reach(0) } else { Nans::Enter };
        let in_step_order = InOut { input: false, output: true };
        CascadeKernel { in_step_order, ..self.copy(widening, nans) }
            .launch(launcher, between(at.input, signal))?;

        let lagged = |sum, [source, addend, output]: [Strided<T>; 3], first: usize| -> Result<_> {
            let (factors, lags) = self.tables.terms(self.allocator, (number, equation), sum)?;
            let shape = [outer, inner, output.len as usize].map(|len| Divisor::new(len as u32));
            Ok(LaggedArguments {
                source,
                addend,
                output,
                first: first as u32,
                lags,
                factors,
                shape,
            })
        };
        let feed_forward = |sum, arrays @ [.., output]: [Strided<T>; 3], first| {
            let blocks = count(&[outer, output.len as usize, inner])?.div_ceil(THREADS);
            let shape = shape(&[blocks as usize], THREADS, 0)?;
            launcher.launch(
                kernels.feed_forward,
                shape,
                &lagged(sum, arrays, first)?,
                &[Footprint::any(output.values)],
            )
        };
        let (nothing, begun) = (Strided { len: 0, ..state }, array(sums, steps + order));
        if piece.start == Start::Steady {
            feed_forward(Sum::Steady, [array(signal, 1), nothing, state], 0)?;
        }
        feed_forward(
            Sum::Forward,
            [array(signal, steps), if piece.start == Start::Rest { nothing } else { state }, begun],
            0,
        )?;

        let outputs = array(signal, steps);
        if let Some(cascade) = &self.feedback[number] {
            let (len, width) = (steps.div_ceil(equation.delay), inner * equation.delay);
            let strides = Strides { along: width, ..strides };
            let combed = Problem {
                input: strides,
                output: strides,
                ..Problem::dense(wide, [outer, len, width], 0, len)
            };
            // Only an overflow is not finite here, if NaNs are marked apart.
            let nans = self.reach.map_or(Nans::Enter, |_| Nans::Reach(1));
            self.cascade(
                (CascadeName::Feedback(number), cascade),
                Pass::over(combed, Start::Rest),
                nans,
            )
            .launch(launcher, between(sums, signal))?;
        } else {
            let shape = shape(&[outer, inner], THREADS.min(equation.feedback[0].0 as u32), 0)?;
            let arguments = lagged(Sum::Feedback, [outputs, begun, outputs], 0)?;
            launcher.launch(
                kernels.feed_back,
                shape,
                &arguments,
                &[Footprint::any(outputs.values)],
            )?;
        }
        feed_forward(Sum::Feedback, [outputs, begun, state], steps)?;

        let conversion =
            Conversion { output: Some(piece.formats().output), ..Conversion::default() };
        let (filter, start) = (Filter { down: filter.down, ..wide }, problem.start - piece.first);
        let narrowing = Problem {
            filter,
            start,
            length: problem.length,
            output: problem.output,
            conversion,
            ..dense
        };
        let narrowing =
            Pass { is_backward: piece.is_backward, ..Pass::over(narrowing, Start::Rest) };
        let in_step_order = InOut { input: true, output: false };
        CascadeKernel { in_step_order, ..self.copy(narrowing, Nans::Reach(1)) }
            .launch(launcher, between(signal, at.output))
    }
}

fn strided<T>(address: u64, shape: [usize; 3], [outer, along, inner]: [usize; 3]) -> Strided<T> {
    let extent = (shape[0] - 1) * outer + (shape[1] - 1) * along + (shape[2] - 1) * inner + 1;
    let [outer, along, inner] = [outer, along, inner].map(|stride| stride as i64);
    Strided { values: Span::new(address, extent as u64), len: shape[1] as u32, outer, along, inner }
}

impl Launchable for EquationKernels<'_> {
    fn requirements(&self) -> Requirements {
        let parts = self.pass.problem.filter.parts;
        let of_equation = |(equation, feedback): (&Equation, &Option<Cascade>)| {
            let terms = equation.forward.len() + equation.feedback.len() + equation.order;
            terms * (8 * parts + 4)
                + feedback.as_ref().map_or(0, |cascade| cascade_bytes(cascade, parts))
        };
        let marks = self.marks().map_or(0, |marks| marks.requirements().scratch_bytes);
        let terms = self.equations.iter().map(|equation| equation.forward.len()).max().unwrap_or(0);
        let steps = self.pass.problem.lines() as f64 * self.pass.steps as f64;
        let properties = self.allocator.stream().gpu().properties();
        Requirements {
            microseconds: properties.microseconds(steps * terms as f64 * TERM_SLOTS),
            scratch_bytes: 2 * self.array_bytes + self.state_bytes + self.board_bytes.max(marks),
            table_bytes: 2 * cascade_bytes(&IDENTITY, parts)
                + self.equations.iter().zip(self.feedback).map(of_equation).sum::<usize>(),
            ..Requirements::NONE
        }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        match self.pass.problem.filter.parts {
            1 => self.launch_as(&RECURSION_F64, launcher, at),
            _ => self.launch_as(&RECURSION_C64, launcher, at),
        }
    }
}

impl fmt::Display for EquationKernels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} forward terms, then ", self.equations[0].forward.len())?;
        match &self.feedback[0] {
            Some(cascade) => write!(f, "a scan of {} sections", cascade.len),
            None => {
                write!(f, "{} terms of feedback step by step", self.equations[0].feedback.len())
            }
        }
    }
}
