//! Runs the steps of a zero-phase filter.
//!
//! Data on a card stays there. Host data is padded and levelled on the CPU, a piece at a time, and each
//! pass over a piece is an ordinary call, on the CPU or through a card.

use std::sync::{Arc, Mutex};

use super::engines::Engines;
use crate::cpu;
use crate::error::Result;
use crate::gpu::{self, Needs, Queue};
use crate::lock::lock;
use crate::problem::{Cut, Method, Pass, Place, Problem, Step, ZeroPhase};
use crate::runtime::Launcher;
use crate::size::Bytes;

/// The working arrays for the CPU's passes stay in its last cache.
const CPU_BYTES: usize = 16 << 20;
/// A trip through a card needs more, to keep its lanes busy.
const TRIP_BYTES: usize = 128 << 20;

/// Runs one pass between two arrays on the host.
pub(super) type RunPass<'a> = &'a dyn Fn(&Arc<Engines>, Problem, &[u8], &mut [u8]) -> Result<()>;

pub(crate) struct ZeroPhaseTask {
    pub call: ZeroPhase,
    /// The filters of [`Pass::Forward`] and [`Pass::Backward`].
    pub each_way: [Arc<Engines>; 2],
    /// That of [`Pass::Both`], if the call takes it.
    pub both: Option<Arc<Engines>>,
    /// The most that the working arrays may take.
    pub limit: usize,
    /// Working memory on the host, kept from call to call.
    pub spare: Arc<Mutex<Vec<Bytes>>>,
}

impl ZeroPhaseTask {
    fn engines(&self, pass: Pass) -> &Arc<Engines> {
        let merged = || self.both.as_ref().expect("a task has the filters that its steps take");
        self.each_way.get(pass as usize).unwrap_or_else(merged)
    }

    /// About what it takes on one core.
    pub(super) fn cpu_ns(&self) -> f64 {
        let passes = if self.both.is_some() { 1.0 } else { 2.0 };
        let problem = &self.call.problem;
        passes * cpu::Recipe::choose(problem).ns_per_output * problem.outputs() as f64
    }

    fn cut_on(&self, queue: &Queue) -> Result<Cut> {
        self.call.cut(self.limit.min(queue.allocator.budget() / 4))
    }

    fn cut_on_host(&self, queue: Option<&Queue>) -> Result<Cut> {
        self.call.cut(self.limit.min(if queue.is_some() { TRIP_BYTES } else { CPU_BYTES }))
    }

    /// [`Method::Fft`] if any pass goes by it, and how the first one runs.
    pub(super) fn explain(&self, queue: Option<&Queue>) -> Result<(Method, String)> {
        let cut = queue.map_or(self.cut_on_host(None), |queue| self.cut_on(queue))?;
        let (mut method, mut words) = (Method::Direct, None);
        self.call.for_each_step(&cut, &mut |step| {
            let Step::Filter(pass, problem, _) = step else { return Ok(()) };
            let (taken, how) = match queue.map(|queue| self.engines(pass).on(queue)) {
                Some(filter) => (filter.needs(&problem)?.method, filter.describe(&problem)?),
                None => {
                    let recipe = cpu::Recipe::choose(&problem);
                    (recipe.method(), recipe.to_string())
                }
            };
            method = if taken == Method::Fft { taken } else { method };
            let passes = if pass == Pass::Both { "one pass" } else { "two passes" };
            words.get_or_insert_with(|| format!("zero phase in {passes}, {how}"));
            Ok(())
        })?;
        Ok((method, words.unwrap_or_default()))
    }

    pub(super) fn needs(&self, queue: &Queue) -> Result<Needs> {
        let (cut, mut tables) = (self.cut_on(queue)?, [0; 3]);
        let mut all = Needs::NOTHING;
        self.call.for_each_step(&cut, &mut |step| {
            let Step::Filter(pass, problem, _) = step else { return Ok(()) };
            let needs = self.engines(pass).on(queue).needs(&problem)?;
            all.method = if needs.method == Method::Fft { needs.method } else { all.method };
            all.scratch_bytes = all.scratch_bytes.max(cut.bytes() + needs.scratch_bytes);
            all.microseconds += needs.microseconds;
            tables[pass as usize] = needs.table_bytes.max(tables[pass as usize]);
            Ok(())
        })?;
        Ok(Needs { table_bytes: tables.iter().sum(), ..all })
    }

    pub(super) fn launch(
        &self,
        queue: &Queue,
        launcher: Launcher<'_>,
        [input, output, scratch]: [u64; 3],
    ) -> Result<()> {
        let cut = self.cut_on(queue)?;
        let work = [0, cut.work_bytes[0]].map(|offset| scratch + offset as u64);
        let levels = [2, 1].map(|back| scratch + (cut.bytes() - back * cut.level_bytes) as u64);
        let address = |place| match place {
            Place::Input(offset) => input + offset as u64,
            Place::Output(offset) => output + offset as u64,
            Place::Work(which) => work[which],
        };
        self.call.for_each_step(&cut, &mut |step| match step {
            Step::Subtract(step) => {
                let addresses = [address(step.from), work[0], levels[step.levels]];
                gpu::subtract_levels(launcher, &step, addresses)
            }
            Step::Filter(pass, problem, to) => {
                let addresses = [work[0], address(to), scratch + cut.bytes() as u64];
                self.engines(pass).on(queue).launch(launcher, &problem.into(), addresses)
            }
            Step::Restore(step) => {
                let addresses = [work[1], address(Place::Output(step.offset))];
                gpu::restore_levels(launcher, &step, addresses, levels)
            }
        })
    }

    /// Filters host memory. `queue` is where `run_pass` runs.
    pub(super) fn run(
        &self,
        queue: Option<&Queue>,
        input: &[u8],
        output: &mut [u8],
        run_pass: RunPass<'_>,
    ) -> Result<()> {
        let cut = self.cut_on_host(queue)?;
        // The CPU keeps the two terms of a level apart, so its arrays of levels are twice as large.
        let bytes = cut.bytes() + 2 * cut.level_bytes;
        let kept = lock(&self.spare).pop().filter(|memory| memory.len() >= bytes);
        let mut memory = kept.map_or_else(|| Bytes::zeroed(bytes), Ok)?;
        let (first, rest) = memory.split_at_mut(cut.work_bytes[0]);
        let (second, rest) = rest.split_at_mut(cut.work_bytes[1]);
        let (early, late) = rest.split_at_mut(2 * cut.level_bytes);
        let mut levels = [early, late];
        self.call.for_each_step(&cut, &mut |step| match step {
            Step::Subtract(step) => {
                let from = if let Place::Input(at) = step.from { &input[at..] } else { &*second };
                cpu::subtract_levels(&step, from, first, levels[step.levels])
            }
            Step::Filter(pass, problem, to) => {
                let to = if let Place::Output(at) = to { &mut output[at..] } else { &mut *second };
                run_pass(self.engines(pass), problem, first, to)
            }
            Step::Restore(step) => {
                let levels = levels.each_mut().map(|levels| &mut **levels);
                cpu::restore_levels(&step, second, &mut output[step.offset..], levels)
            }
        })?;
        lock(&self.spare).push(memory);
        Ok(())
    }
}
