//! A recursive filter that runs forwards, as an operation.

use std::fmt;

use bytemuck::{cast_slice, cast_slice_mut};

use super::backends::RecursionBackends;
use super::pass::{Pass, Start, StateKind};
use crate::array::{Edge, Element, Filter, Method, PerAxis, Volume};
use crate::error::{Error, Result};
use crate::exec::{
    Addresses, AnyCall, Arrays, Call, CpuCost, Launchable, Operation, Piece, Placement, Queue,
    Requirements, Step, TakeStep, any_call, in_pieces,
};
use crate::ops::fir::line::LineSettings;
use crate::ops::fir::problem::{ALONG, FilterIndex, Problem, Strides};
use crate::runtime::{Allocator, Launcher, Rectangle};
use crate::size::{self, Bytes};

/// Host data passes through a GPU in strips of up to this many lines, which bounds the state between its pieces.
const MOST_CARRIED_LINES: usize = 4096;

pub(crate) struct RecursiveFilter {
    pub settings: LineSettings,
    pub backends: RecursionBackends,
    /// For a plan whose calls each take a state and leave one.
    pub state: Option<CallState>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CallState {
    pub kind: StateKind,
    /// Whether a call goes on from the state. If not, it only leaves one.
    pub resumes: bool,
}

/// The problem of a whole call, with its lines numbered.
pub(crate) fn numbered(settings: &LineSettings, mut problem: Problem) -> Result<Problem> {
    if settings.pairing.fan_out(problem.lines()) > 1 {
        return Err(Error::unsupported(
            "several recursive filters on one line",
            "repeat the line for each",
        ));
    }
    problem.filters = FilterIndex { first: 0, per_outer: problem.inner, per_inner: 1 };
    Ok(problem)
}

impl RecursiveFilter {
    /// Its edge is `Zero`, or `Nearest` for the steady state.
    pub fn new(
        settings: LineSettings,
        backends: RecursionBackends,
        state: Option<CallState>,
    ) -> Result<Self> {
        if settings.filter.edge == Edge::Nearest {
            backends.recursion.check_steady_state("the edge \"nearest\"")?;
        }
        Ok(Self { settings, backends, state })
    }

    /// How a signal starts.
    fn start(&self) -> Start {
        if self.settings.filter.edge == Edge::Nearest { Start::Steady } else { Start::Rest }
    }

    /// The reals in the state of one line.
    pub fn state_reals(&self, kind: StateKind) -> Result<usize> {
        Ok(self.backends.form(kind)?.1.pitch() * self.settings.filter.parts)
    }

    pub fn call_with(
        &self,
        arrays: &Arrays<'_>,
        state: Option<CallState>,
    ) -> Result<RecursiveCall<'_>> {
        if state.is_some() && self.settings.geometry.kept.is_some() {
            return Err(Error::unsupported("a state with a range of outputs", "plan without one"));
        }
        Ok(self.call_on(numbered(&self.settings, self.settings.problem_of(arrays)?.0)?, state))
    }

    pub fn call_on(&self, problem: Problem, state: Option<CallState>) -> RecursiveCall<'_> {
        let mut pass = Pass::over(problem, self.start());
        match state {
            Some(CallState { kind, resumes }) => {
                (pass.state_kind, pass.saves) = (kind, true);
                pass.start = if resumes { Start::Resumed } else { pass.start };
            }
            None if problem.length > 0 => {
                pass.steps = problem.start as usize + (problem.length - 1) * problem.filter.down + 1
            }
            None => {}
        }
        RecursiveCall { backends: &self.backends, pass, state: StateAt::Given { first_line: 0 } }
    }
}

impl Operation for RecursiveFilter {
    fn types(&self) -> &Filter {
        &self.settings.filter
    }

    fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        self.settings.output_shape(shape, axis)
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        self.call_with(arrays, self.state).map(any_call)
    }

    fn held_bytes(&self) -> usize {
        self.backends.held_bytes()
    }

    fn takes_order(&self, shape: &[usize], axis: Option<usize>, order: &[usize]) -> bool {
        self.settings.takes_order(shape, axis, order)
            && (self.state.is_none() || LineSettings::keeps_lines(shape, axis, order))
    }

    fn widens(&self, _: Element) -> bool {
        true
    }
}

impl fmt::Debug for RecursiveFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RecursiveFilter").field(&self.settings).finish()
    }
}

/// Where a call on a GPU finds its states.
#[derive(Clone, Copy)]
enum StateAt {
    /// At `Addresses::state`, from this line on.
    Given { first_line: usize },
    /// At an address of its own.
    Fixed(u64),
}

#[derive(Clone, Copy)]
pub(crate) struct RecursiveCall<'a> {
    backends: &'a RecursionBackends,
    pub pass: Pass,
    state: StateAt,
}

impl RecursiveCall<'_> {
    fn line_state_bytes(&self) -> Result<usize> {
        Ok(self.backends.form(self.pass.state_kind)?.1.pitch()
            * self.pass.problem.filter.parts
            * size_of::<f64>())
    }

    /// Queues it with the states at this address. It may have no outputs.
    pub fn enqueue_with_state(self, queue: &Queue, [input, output, state]: [u64; 3]) -> Result<()> {
        self.backends.on_gpu(self.pass, &queue.allocator, |kernels| {
            queue.enqueue(kernels.requirements().scratch_bytes, |launcher, scratch| {
                kernels
                    .launch(launcher, Addresses { input, output, scratch, state, coefficients: 0 })
            })
        })
    }

    /// Filters host memory wherever `placement` chooses, and replaces `state` unless that fails.
    pub fn apply_with_state(
        self,
        placement: &Placement,
        input: &[u8],
        output: &mut [u8],
        state: &mut [f64],
    ) -> Result<()> {
        let reals = self.pass.problem.lines() * self.line_state_bytes()? / size_of::<f64>();
        size::expect_shape("the state", &[reals], &[state.len()])?;
        if self.outputs() == 0 {
            return Ok(());
        }
        let mut last = size::zeros(reals)?;
        placement.or_on_the_cpu(<dyn Call>::choose(&self, placement), |queue| {
            let Some(queue) = queue else {
                return self.backends.run_on_cpu(&self.pass, input, output, (state, &mut last));
            };
            let (memory, all) =
                (queue.allocator.allocate(size_of_val(state))?, Rectangle::one(size_of_val(state)));
            queue.stream().upload(cast_slice(state), memory.address(), all)?;
            <dyn Call>::run_on(
                &Self { state: StateAt::Fixed(memory.address()), ..self },
                Some(queue),
                input,
                output,
            )?;
            queue.stream().download(memory.address(), cast_slice_mut(&mut last), all)
        })?;
        state.copy_from_slice(&last);
        Ok(())
    }

    /// For a pass whose first output is that of its first sample, and whose lines are few enough.
    fn transfer_strip(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        // An output stands for the samples from its own to the next, so that pieces leave none out.
        let (Pass { problem, steps, .. }, down) = (self.pass, self.pass.problem.filter.down);
        let filter = Filter { len: down, edge: Edge::Zero, ..problem.filter };
        let covering = Problem { filter, samples: steps, start: down as i64 - 1, ..problem };
        let call_of = |piece: &Piece, _| {
            let (samples, part) = (&piece.samples[ALONG], covering.of_piece(piece));
            let (is_first, is_last) = (samples.start == 0, samples.end == steps as i64);
            let pass = Pass {
                problem: Problem { filter: problem.filter, start: 0, ..part },
                steps: part.samples,
                start: if is_first { self.pass.start } else { Start::Resumed },
                saves: self.pass.saves || !is_last,
                ..self.pass
            };
            // Pieces that cut their lines short have one `outer` each.
            let first_line = part.filters.first - piece.outputs[2].start;
            let state = if let StateAt::Fixed(_) = self.state {
                self.state
            } else {
                StateAt::Given { first_line }
            };
            Self { pass, state, ..*self }
        };
        in_pieces(self, Volume::from(&covering), call_of, queue, input, output)
    }
}

impl Call for RecursiveCall<'_> {
    fn outputs(&self) -> usize {
        self.pass.problem.outputs()
    }

    fn can_run_on_cpu(&self) -> bool {
        !self.backends.recursion.is_per_call()
    }

    fn cpu_cost(&self) -> CpuCost {
        CpuCost::of(self.backends.cpu_ns(&self.pass), &(&self.pass.problem).into())
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        Ok((Method::Direct, self.backends.explain_on_cpu(&self.pass)?))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        if self.pass.has_state() {
            return Err(Error::unsupported(
                "a call without its state",
                "this plan's calls each take one",
            ));
        }
        self.backends.run_on_cpu(&self.pass, input, output, (&[], &mut []))
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        let line_bytes = self.line_state_bytes()?;
        self.backends.on_gpu(self.pass, allocator, |kernels| {
            take(Step::only(&WithState { kernels, at: self.state, line_bytes }))
        })
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let problem @ Problem { outer, inner, length, start, filter, .. } = self.pass.problem;
        let size = problem.sizes().output;
        if start > 0 {
            // The state comes from the samples before the first output, which pieces reach only with outputs of their own.
            let (skipped, row) = (start as usize / filter.down, inner * size);
            let mut all = Bytes::zeroed(size::product(
                "the number of outputs",
                &[outer, skipped + length, row],
            )?)?;
            let problem = Problem {
                start: 0,
                length: skipped + length,
                output: Strides::dense(skipped + length, inner),
                ..problem
            };
            Self { pass: Pass { problem, ..self.pass }, ..*self }
                .transfer(queue, input, &mut all)?;
            for (from, to) in
                all.chunks((skipped + length) * row).zip(output.chunks_mut(length * row))
            {
                to.copy_from_slice(&from[skipped * row..]);
            }
            return Ok(());
        }
        let lines = (queue.allocator.budget() / 16 / self.line_state_bytes()?.max(1))
            .clamp(1, MOST_CARRIED_LINES);
        size::parts(inner, size::even_part(inner, lines)).try_for_each(|inner| {
            let (pass, offsets) = self.pass.of_lines(0..outer, inner);
            Self { pass, ..*self }.transfer_strip(
                queue,
                &input[offsets.input..],
                &mut output[offsets.output..],
            )
        })
    }

    fn state_bytes(&self) -> usize {
        (self.pass.problem.inner * self.line_state_bytes().unwrap_or(0)).max(1)
    }
}

/// A pass's kernels, which take the address that the state of line number 0 would have.
struct WithState<'a> {
    kernels: &'a dyn Launchable,
    at: StateAt,
    line_bytes: usize,
}

impl Launchable for WithState<'_> {
    fn requirements(&self) -> Requirements {
        self.kernels.requirements()
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let state = match self.at {
            StateAt::Given { first_line } => {
                at.state.wrapping_sub((first_line * self.line_bytes) as u64)
            }
            StateAt::Fixed(address) => address,
        };
        self.kernels.launch(launcher, Addresses { state, ..at })
    }
}

impl fmt::Display for WithState<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernels.fmt(f)
    }
}
