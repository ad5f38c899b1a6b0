//! Copies that convert, piece by piece through scratch memory, around a sum over plain samples.

use crate::array::InOut;
use crate::error::Result;
use crate::exec::Cutter;
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::gpu::padded;
use crate::ops::fir::problem::Problem;
use crate::runtime::{DeviceProperties, Memory};

// Fitted.
/// What a copy takes, over the time to move its bytes.
pub const COPY_COPIES: f64 = 1.1;
const COPY_LATENCY_CYCLES: f64 = 2000.0;

#[derive(Clone, Copy, Debug)]
pub struct Converted {
    /// The `outer`, `length` and `inner` of the largest part that is in scratch memory at a time.
    piece: [usize; 3],
    /// The sizes of its samples and of its outputs there.
    bytes: InOut<usize>,
}

impl Converted {
    /// With the sum of its largest piece.
    pub fn new(problem: &Problem, limit: usize) -> (Self, Problem) {
        let bytes_of = |piece: &[usize]| problem.bytes_between([piece[0], piece[1], piece[2]]);
        let mut cutter = Cutter::new(&problem.shape(), |piece| {
            let InOut { input, output } = bytes_of(piece);
            input.saturating_add(output)
        });
        let spanning =
            |lengths: usize| (lengths * problem.filter.len).div_ceil(problem.filter.down);
        for (axis, least) in [(0, 1), (1, spanning(8)), (2, 1), (1, spanning(1))] {
            cutter.shrink(axis, least, limit);
        }
        let bytes = bytes_of(&cutter.piece).map(|bytes| bytes.next_multiple_of(Memory::ALIGNMENT));
        let copies = Self { piece: [0, 1, 2].map(|axis| cutter.piece[axis]), bytes };
        (copies, copies.largest_of(problem).in_steps().1)
    }

    fn largest_of(&self, problem: &Problem) -> Problem {
        problem.part(self.piece.map(|len| 0..len)).problem
    }

    /// The cycles of the whole problem, if the sum of a piece takes `sum`.
    pub fn cycles_around(&self, properties: DeviceProperties, problem: &Problem, sum: f64) -> f64 {
        let costs = Costs::new(properties, &problem.filter);
        let (load, _, store) = self.largest_of(problem).in_steps();
        let copy = |copy: Problem| {
            costs.launch(costs.memory(COPY_COPIES * copy.bytes()), COPY_LATENCY_CYCLES)
        };
        let pieces = problem.shape().into_iter().zip(self.piece);
        let pieces: f64 = pieces.map(|(all, len)| all.div_ceil(len) as f64).product();
        pieces * (sum + [load, store].into_iter().flatten().map(copy).sum::<f64>())
    }

    pub fn scratch_bytes(&self) -> usize {
        self.bytes.sum()
    }

    pub fn launch(
        &self,
        call: &DeviceProblem<'_>,
        launch_sum: impl Fn(&DeviceProblem<'_>) -> Result<()>,
    ) -> Result<()> {
        let [samples, outputs] = [call.scratch, call.scratch + self.bytes.input as u64];
        call.parts(self.piece).try_for_each(|piece| {
            let (load, problem, store) = piece.problem.in_steps();
            let mut sum =
                DeviceProblem { problem, scratch: outputs + self.bytes.output as u64, ..piece };
            if let Some(load) = &load {
                padded::copy(
                    call.launcher,
                    &load.into(),
                    InOut { input: piece.input, output: samples },
                )?;
                sum.input = samples;
            }
            let Some(store) = &store else { return launch_sum(&sum) };
            launch_sum(&DeviceProblem { output: outputs, ..sum })?;
            padded::copy(
                call.launcher,
                &store.into(),
                InOut { input: outputs, output: piece.output },
            )
        })
    }
}
