//! A call with zero phase.
//!
//! Data on a GPU stays there. Host data is padded and levelled on the CPU, a piece at a time, and each
//! pass over a piece is an ordinary call, on the CPU or through a GPU.

use std::sync::{Arc, Mutex};

use super::cpu;
use super::gpu::{RestoreKernel, SubtractKernel};
use super::zero_phase::{Action, ArrayOffset, Pass, ZeroPhase};
use crate::array::Method;
use crate::error::Result;
use crate::exec::{Address, Call, CpuCost, Launchable, Queue, Step, TakeStep};
use crate::lock::lock;
use crate::ops::fir::backends::Backends;
use crate::ops::fir::cpu::CpuRecipe;
use crate::ops::fir::line_call::LineCall;
use crate::runtime::Allocator;
use crate::size::Bytes;

/// The working arrays for the CPU's passes stay in its last cache.
const CPU_BYTES: usize = 16 << 20;
/// A trip through a GPU needs more, to keep its lanes busy.
const TRIP_BYTES: usize = 128 << 20;

pub(super) struct ZeroPhaseCall<'a> {
    pub sum: ZeroPhase,
    /// The filter of each [`Pass`] that the call takes.
    pub passes: [Option<Arc<Backends>>; 3],
    /// The most that the working arrays may take.
    pub limit: usize,
    /// Working memory on the host, kept from call to call.
    pub spare: &'a Mutex<Vec<Bytes>>,
}

impl ZeroPhaseCall<'_> {
    fn backends(&self, pass: Pass) -> &Backends {
        self.passes[pass as usize].as_ref().expect("a call has the filters that it takes")
    }

    /// Filters host memory, with the passes on `queue`.
    fn run_with(&self, queue: Option<&Queue>, input: &[u8], output: &mut [u8]) -> Result<()> {
        let cut =
            self.sum.cut(self.limit.min(if queue.is_some() { TRIP_BYTES } else { CPU_BYTES }))?;
        // The CPU keeps the two terms of a level apart, so its arrays of levels are twice as large.
        let bytes = cut.bytes() + 2 * cut.level_bytes;
        let kept = lock(self.spare).pop().filter(|memory| memory.len() >= bytes);
        let mut memory = kept.map_or_else(|| Bytes::zeroed(bytes), Ok)?;
        let (first, rest) = memory.split_at_mut(cut.work_bytes[0]);
        let (second, rest) = rest.split_at_mut(cut.work_bytes[1]);
        let (early, late) = rest.split_at_mut(2 * cut.level_bytes);
        let mut levels = [early, late];
        self.sum.for_each_action(&cut, &mut |action| match action {
            Action::Subtract(step) => {
                let from =
                    if let ArrayOffset::Input(at) = step.from { &input[at..] } else { &*second };
                cpu::subtract_levels(&step, from, first, levels[step.levels])
            }
            Action::Filter(pass, problem, to) => {
                let to =
                    if let ArrayOffset::Output(at) = to { &mut output[at..] } else { &mut *second };
                let call = LineCall { backends: self.backends(pass), batch: problem.into() };
                <dyn Call>::run_on(&call, queue, first, to)
            }
            Action::Restore(step) => {
                let levels = levels.each_mut().map(|levels| &mut **levels);
                cpu::restore_levels(&step, second, &mut output[step.offset..], levels)
            }
        })?;
        lock(self.spare).push(memory);
        Ok(())
    }
}

impl Call for ZeroPhaseCall<'_> {
    fn outputs(&self) -> usize {
        self.sum.problem.outputs()
    }

    fn cpu_cost(&self) -> CpuCost {
        let (problem, passes) =
            (&self.sum.problem, if self.sum.in_one_pass() > 0 { 1.0 } else { 2.0 });
        let each = CpuRecipe::choose(problem).ns_per_output * problem.outputs() as f64;
        CpuCost::of(passes * each, &problem.into())
    }

    /// [`Method::Fft`] if any pass goes by it, and how the first one runs.
    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        let (mut method, mut words) = (Method::Direct, None);
        self.sum.for_each_action(&self.sum.cut(self.limit.min(CPU_BYTES))?, &mut |action| {
            let Action::Filter(_, problem, _) = action else { return Ok(()) };
            let recipe = CpuRecipe::choose(&problem);
            method = if recipe.method() == Method::Fft { Method::Fft } else { method };
            words.get_or_insert_with(|| format!("{}; then {recipe}", self.sum));
            Ok(())
        })?;
        Ok((method, words.unwrap_or_default()))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        self.run_with(None, input, output)
    }

    /// Scratch memory holds the two working arrays, the two arrays of levels, and then a pass's own.
    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        let cut = self.sum.cut(self.limit.min(allocator.budget() / 4))?;
        let (level_bytes, levels) = (cut.level_bytes, cut.work_bytes[0] + cut.work_bytes[1]);
        let [first, second] = [0, cut.work_bytes[0]].map(Address::Scratch);
        let address = |place| match place {
            ArrayOffset::Input(offset) => Address::Input(offset),
            ArrayOffset::Output(offset) => Address::Output(offset),
            ArrayOffset::Second => second,
        };
        let mut take = |kernels: &dyn Launchable, stage, [input, output]: [Address; 2], offset| {
            take(Step { kernels, stage, input, output, scratch_offset: offset })
        };
        // The kernels around the passes are stage 0.
        self.sum.for_each_action(&cut, &mut |action| match action {
            Action::Subtract(step) => {
                let (kernel, from) =
                    (SubtractKernel { sum: &self.sum, step: &step, level_bytes }, step.from);
                take(&kernel, 0, [address(from), first], levels)
            }
            Action::Filter(pass, problem, to) => {
                let kernels =
                    self.backends(pass).gpu(allocator).for_lines(problem.into(), allocator)?;
                take(&kernels, 1 + pass as usize, [first, address(to)], cut.bytes())
            }
            Action::Restore(step) => {
                let to = Address::Output(step.offset);
                take(&RestoreKernel { step: &step, level_bytes }, 0, [second, to], levels)
            }
        })
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        self.run_with(Some(queue), input, output)
    }
}
