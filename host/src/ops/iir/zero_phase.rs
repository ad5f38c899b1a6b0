//! A filter that runs forwards and then backwards, as an operation.
//!
//! As in SciPy, a line is padded, and each direction starts in the steady state of its first sample. For plain taps that
//! is the edge rule `Nearest`. A call is cut into pieces that fit in memory. Those that cut a line short take as many
//! samples on both sides as the filter remembers.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::backends::RecursionBackends;
use super::causal::numbered;
use super::pass::{Padding, Pass, Start, is_of_integers};
use super::recursion::Recursion;
use crate::array::{Conversion, Edge, Element, Filter, Method, PerAxis, Volume};
use crate::error::{Error, Result};
use crate::exec::{
    Address, AnyCall, Arrays, Call, CpuCost, Cutter, Launchable, Operation, Piece, Queue, Step,
    TakeStep, Tuning, any_call, in_pieces,
};
use crate::lock::lock;
use crate::ops::fir::backends::Backends;
use crate::ops::fir::cpu::CpuRecipe;
use crate::ops::fir::line::LineSettings;
use crate::ops::fir::line_call::LineCall;
use crate::ops::fir::problem::{ALONG, Part, Problem, Strides};
use crate::ops::fir::taps::rounded;
use crate::runtime::{Allocator, Memory};
use crate::size::{self, Bytes, parts};

/// On the CPU, working arrays of this size stay in its last cache, and are kept from call to call.
const CPU_BYTES: usize = 16 << 20;
/// But a piece keeps this many rows, and this many lines side by side, for the vectors of its threads.
const CPU_ROWS: usize = 8;
const CPU_COLUMNS: usize = 128;
/// Small pieces leave a GPU's blocks too short a span, so they get this many times the usual scratch memory.
const SCRATCH_FACTOR: usize = 4;
/// A piece that cuts a line short is this many times as long as each of its margins.
const MARGINS: usize = 8;

pub(crate) struct ZeroPhaseFilter {
    pub settings: LineSettings,
    padding: Padding,
    /// The samples added at each end.
    added: usize,
    /// The filter. Under plain taps it is the identity, and only pads.
    recursion: RecursionBackends,
    /// Plain taps, for both directions.
    taps: Option<[Backends; 2]>,
    spare: Mutex<Vec<Bytes>>,
}

impl ZeroPhaseFilter {
    /// `len` is that of the padding, if it is not SciPy's.
    pub fn of_recursion(
        settings: LineSettings,
        recursion: Arc<Recursion>,
        (padding, len): (Padding, Option<usize>),
        tuning: &Tuning,
    ) -> Result<Self> {
        recursion.check_steady_state("zero phase")?;
        let added = if padding == Padding::None { 0 } else { len.unwrap_or(recursion.padding) };
        let recursion =
            RecursionBackends::new(recursion, settings.filter.real_bytes, tuning.scratch_bytes);
        Ok(Self { settings, padding, added, recursion, taps: None, spare: Mutex::default() })
    }

    /// `reals` holds the parts of each tap.
    pub fn of_taps(
        settings: LineSettings,
        reals: &[f64],
        (padding, len): (Padding, Option<usize>),
        tuning: &Tuning,
    ) -> Result<Self> {
        let Filter { tap_parts, real_bytes, .. } = settings.filter;
        let filter =
            Filter { len: reals.len() / tap_parts, edge: Edge::Nearest, ..settings.filter };
        // The working arrays and the passes each get half.
        let tuning = Tuning { scratch_bytes: tuning.scratch_bytes / 2, ..tuning.clone() };
        // Pieces of unlike lengths may take unlike methods.
        let filter = Filter { in_chunks: true, ..filter };
        let backends = |filter, reals: &[f64]| -> Result<_> {
            let mut backends = Backends::new(filter, false, tuning.clone(), None);
            backends.take_from_host(rounded(reals, tap_parts, real_bytes)?);
            Ok(backends)
        };
        let mut reversed = size::zeros(reals.len())?;
        reversed
            .chunks_exact_mut(tap_parts)
            .zip(reals.rchunks_exact(tap_parts))
            .for_each(|(place, tap)| place.copy_from_slice(tap));
        let taps =
            Some([backends(Filter { down: 1, ..filter }, reals)?, backends(filter, &reversed)?]);
        let identity = Arc::new(Recursion::of_polynomials(&[1.0], &[1.0], 1)?);
        Ok(Self {
            taps,
            ..Self::of_recursion(
                settings,
                identity,
                (padding, len.or(Some(3 * filter.len))),
                &tuning,
            )?
        })
    }

    /// As [`Plan::reach`](crate::Plan::reach).
    pub fn reach(&self) -> Result<usize> {
        let own = match &self.taps {
            Some([forward, _]) => forward.filter.len,
            None => self.recursion.reach_or_refusal()?,
        };
        Ok(own.max(self.shortest_line()))
    }

    /// The samples that a piece of a line takes on each side of its outputs.
    fn margin(&self, problem: &Problem) -> Result<usize> {
        let memory = match &self.taps {
            Some([forward, _]) => forward.filter.len,
            None => self.recursion.memory(is_of_integers(problem))?.unwrap_or(usize::MAX),
        };
        Ok(memory.min(problem.samples + self.added))
    }
}

impl Operation for ZeroPhaseFilter {
    fn types(&self) -> &Filter {
        &self.settings.filter
    }

    fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        self.settings.output_shape(shape, axis)
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        let problem = numbered(&self.settings, self.settings.problem_of(arrays)?.0)?;
        if problem.outputs() > 0 && problem.samples <= self.added {
            return Err(Error::SignalTooShort { samples: problem.samples, padding: self.added });
        }
        Ok(any_call(ZeroPhaseCall { filter: self, problem }))
    }

    fn held_bytes(&self) -> usize {
        let spare: usize = lock(&self.spare).iter().map(|memory| memory.len()).sum();
        self.recursion.held_bytes()
            + self.taps.iter().flatten().map(Backends::held_bytes).sum::<usize>()
            + spare
    }

    fn takes_order(&self, shape: &[usize], axis: Option<usize>, order: &[usize]) -> bool {
        self.settings.takes_order(shape, axis, order)
    }

    fn shortest_line(&self) -> usize {
        self.added.saturating_add(1)
    }

    fn widens(&self, _: Element) -> bool {
        self.taps.is_none()
    }
}

impl fmt::Debug for ZeroPhaseFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ZeroPhaseFilter").field(&self.settings).finish()
    }
}

struct ZeroPhaseCall<'a> {
    filter: &'a ZeroPhaseFilter,
    problem: Problem,
}

/// One run from an array to another. Scratch memory starts with the working arrays.
enum Run<'a> {
    Recursion(Pass),
    Taps(&'a Backends, Problem),
}

/// Gets each run, with its number in the piece, its input and its output.
type TakeRun<'a> = dyn FnMut(Run<'_>, usize, [Address; 2]) -> Result<()> + 'a;

struct Pieces {
    /// The most outputs of a piece, along each axis.
    shape: [usize; 3],
    margin: usize,
    /// The size of one working array, and of all.
    array_bytes: usize,
    bytes: usize,
}

impl ZeroPhaseCall<'_> {
    /// For the CPU without an allocator.
    fn cut(&self, allocator: Option<&Allocator>) -> Result<Pieces> {
        let (Problem { filter, samples, outer, inner, .. }, added) =
            (self.problem, self.filter.added);
        Step::check_count((outer * inner) as u128 * samples as u128)?;
        let (margin, arrays) =
            (self.filter.margin(&self.problem)?, 1 + usize::from(self.filter.taps.is_some()));
        let mut cutter = Cutter::new(&self.problem.shape(), |piece| {
            let window = ((piece[1] - 1) * filter.down + 1 + 2 * margin).min(samples + 2 * added);
            piece[0] * window * piece[2] * filter.sample_bytes()
        });
        let (limit, least) = (
            self.filter.recursion.scratch_limit(allocator, SCRATCH_FACTOR) / arrays,
            (MARGINS * margin).div_ceil(filter.down),
        );
        if allocator.is_none() {
            cutter.shrink(0, CPU_ROWS.div_ceil(inner), CPU_BYTES / arrays);
            cutter.shrink(1, 2 * least, CPU_BYTES / arrays);
            cutter.shrink(2, CPU_COLUMNS, CPU_BYTES / arrays);
        }
        for (axis, least) in [(0, 1), (1, least), (2, 1)] {
            cutter.shrink(axis, least, limit);
        }
        let array_bytes = cutter.size().next_multiple_of(Memory::ALIGNMENT);
        Ok(Pieces {
            shape: [0, 1, 2].map(|axis| cutter.piece[axis]),
            margin,
            array_bytes,
            bytes: arrays * array_bytes,
        })
    }

    fn for_each_run(&self, pieces: &Pieces, take: &mut TakeRun<'_>) -> Result<()> {
        let [outer, along, inner] =
            [0, 1, 2].map(|axis| parts(self.problem.shape()[axis], pieces.shape[axis]));
        for outer in outer {
            for along in along.clone() {
                for inner in inner.clone() {
                    self.runs_of(
                        &self.problem.part([outer.clone(), along.clone(), inner]),
                        pieces,
                        take,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn runs_of(
        &self,
        &Part { problem: piece, offsets }: &Part,
        pieces: &Pieces,
        take: &mut TakeRun<'_>,
    ) -> Result<()> {
        let Problem { filter, start, length, outer, inner, .. } = piece;
        let (margin, added) = (pieces.margin as i64, self.filter.added as i64);
        let end = (start + ((length - 1) * filter.down) as i64 + 1 + margin)
            .min(piece.samples as i64 + added);
        let first = (start - margin).max(-added);
        let (input, output) = (Address::Input(offsets.input), Address::Output(offsets.output));

        // Over the padded window, to a dense array of these positions.
        let forward = |kept: Range<i64>| {
            let length = (kept.end - kept.start) as usize;
            let (filter, output) = (Filter { down: 1, ..filter }, Strides::dense(length, inner));
            let problem = Problem {
                filter,
                start: kept.start,
                length,
                output,
                conversion: piece.conversion.of_input(),
                ..piece
            };
            Pass {
                first,
                steps: (end - first) as usize,
                padding: self.filter.padding,
                ..Pass::over(problem, Start::Steady)
            }
        };
        let (between, conversion) =
            ([outer, (end - start) as usize, inner], Conversion::of_output(piece.conversion));
        let to_output = |filter, start| Problem {
            output: piece.output,
            conversion,
            ..Problem::dense(filter, between, start, length)
        };

        let Some([forward_taps, backward_taps]) = &self.filter.taps else {
            take(Run::Recursion(forward(start..end)), 0, [input, Address::Scratch(0)])?;
            let backward = Pass::over(
                Problem { filters: piece.filters, ..to_output(filter, 0) },
                Start::Steady,
            );
            return take(
                Run::Recursion(Pass {
                    is_backward: true,
                    is_of_integers: is_of_integers(&piece),
                    ..backward
                }),
                1,
                [Address::Scratch(0), output],
            );
        };
        let [padded, filtered] = [0, pieces.array_bytes].map(Address::Scratch);
        take(Run::Recursion(forward(first..end)), 0, [input, padded])?;
        let problem = Problem::dense(
            forward_taps.filter,
            [outer, (end - first) as usize, inner],
            start - first,
            between[1],
        );
        take(Run::Taps(forward_taps, problem), 1, [padded, filtered])?;
        let problem = to_output(backward_taps.filter, backward_taps.filter.len as i64 - 1);
        take(Run::Taps(backward_taps, problem), 2, [filtered, output])
    }
}

impl Call for ZeroPhaseCall<'_> {
    fn outputs(&self) -> usize {
        self.problem.outputs()
    }

    fn cpu_cost(&self) -> CpuCost {
        let each_way = match &self.filter.taps {
            Some([_, taps]) => {
                CpuRecipe::choose(&Problem { filter: taps.filter, ..self.problem }).ns_per_output
                    * self.outputs() as f64
            }
            None => self.filter.recursion.cpu_ns(&Pass::over(self.problem, Start::Steady)),
        };
        CpuCost::of(2.0 * each_way, &(&self.problem).into())
    }

    /// [`Method::Fft`] if any run goes by it, and how the last one runs.
    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        let (mut method, mut words) = (Method::Direct, String::new());
        self.for_each_run(&self.cut(None)?, &mut |run, _, _| {
            words = match run {
                Run::Recursion(pass) => self.filter.recursion.explain_on_cpu(&pass)?,
                Run::Taps(_, problem) => {
                    let recipe = CpuRecipe::choose(&problem);
                    method = if recipe.method() == Method::Fft { Method::Fft } else { method };
                    recipe.to_string()
                }
            };
            Ok(())
        })?;
        Ok((method, format!("both ways, {words}")))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        let pieces = self.cut(None)?;
        let kept = lock(&self.filter.spare).pop().filter(|memory| memory.len() >= pieces.bytes);
        let mut memory = kept.map_or_else(|| Bytes::zeroed(pieces.bytes), Ok)?;
        self.for_each_run(&pieces, &mut |run, _, addresses| {
            let (first, second) = memory.split_at_mut(pieces.array_bytes);
            let (from, to): (&[u8], &mut [u8]) = match addresses {
                [Address::Input(offset), _] => (&input[offset..], first),
                [Address::Scratch(0), Address::Output(offset)] => (first, &mut output[offset..]),
                [_, Address::Output(offset)] => (second, &mut output[offset..]),
                _ => (first, second),
            };
            match run {
                Run::Recursion(pass) => {
                    self.filter.recursion.run_on_cpu(&pass, from, to, (&[], &mut []))
                }
                Run::Taps(backends, problem) => {
                    LineCall { backends, batch: problem.into() }.run_on_cpu(from, to)
                }
            }
        })?;
        if pieces.bytes <= 4 * CPU_BYTES {
            lock(&self.filter.spare).push(memory);
        }
        Ok(())
    }

    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        let pieces = self.cut(Some(allocator))?;
        self.for_each_run(&pieces, &mut |run, stage, [input, output]| {
            let mut take = |kernels: &dyn Launchable| {
                take(Step {
                    kernels,
                    stage,
                    input,
                    output,
                    scratch_offset: pieces.bytes,
                    is_only: false,
                })
            };
            match run {
                Run::Recursion(pass) => self.filter.recursion.on_gpu(pass, allocator, take),
                Run::Taps(backends, problem) => {
                    take(&backends.gpu(allocator).for_lines(problem.into(), allocator)?)
                }
            }
        })
    }

    /// Each piece is a call of its own, whose padding lies in its margin unless it is the line's.
    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let Problem { filter, start, .. } = self.problem;
        let margin = self.filter.margin(&self.problem)?.max(self.filter.added);
        let covering = Filter { len: 2 * margin + 1, edge: Edge::Zero, ..filter };
        let covering = Problem { filter: covering, start: start + margin as i64, ..self.problem };
        let call_of = |piece: &Piece, _| {
            let start = start + (piece.outputs[ALONG].start * filter.down) as i64
                - piece.samples[ALONG].start;
            Self { problem: Problem { filter, start, ..covering.of_piece(piece) }, ..*self }
        };
        in_pieces(self, Volume::from(&covering), call_of, queue, input, output)
    }
}
