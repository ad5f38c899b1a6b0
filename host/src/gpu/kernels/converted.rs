//! Any way for plain samples, piece by piece through scratch memory, between copies that convert.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;

use super::family::{Family, Kernels, Offer, families};
use super::rearranging::{self, Rearranging};
use crate::error::Result;
use crate::gpu::call::Call;
use crate::gpu::costs::Costs;
use crate::gpu::padded;
use crate::problem::{Method, Problem};
use crate::size::even_part;

/// What a copy takes, over the time to move its bytes.
pub const COPY: f64 = 1.1;

families! {
    /// A recipe for any problem.
    AnyWay: rearranging::Rearranging, self::Converted
}

#[derive(Clone, Copy, Debug)]
pub struct Converted {
    /// The `outer`, `length` and `inner` of the largest part that is in scratch memory at a time.
    piece: [usize; 3],
    /// The sizes of its samples and of its outputs there.
    bytes: [usize; 2],
    sum: Rearranging,
}

impl Family for Converted {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        if problem.conversion.is_none() {
            return None;
        }
        let whole = [problem.outer, problem.length, problem.inner];
        let (mut piece, room) = (whole, limit / 2);
        let shortest =
            |lengths: usize| (lengths * problem.filter.len).div_ceil(problem.filter.down);
        for (axis, least) in [(0, 1), (1, shortest(8)), (2, 1), (1, shortest(1))] {
            while piece[axis] > least
                && problem.bytes_between(piece).into_iter().fold(0, usize::saturating_add) > room
            {
                piece[axis] = even_part(whole[axis], (piece[axis] * 3 / 4).max(least));
            }
        }
        let bytes = problem.bytes_between(piece).map(|bytes| bytes.next_multiple_of(256));
        let part = problem.part(piece.map(|len| 0..len)).problem;
        let (load, sum, store) = part.in_steps();
        let (sum, cycles) = Rearranging::offer(kernels, &sum, limit - room)?;
        let costs = Costs::new(kernels.facts, &problem.filter);
        let copies: f64 = [load, store]
            .iter()
            .flatten()
            .map(|copy| costs.launch(costs.memory(COPY * copy.bytes()), 2000.0))
            .sum();
        let pieces: f64 = (0..3).map(|axis| whole[axis].div_ceil(piece[axis]) as f64).product();
        Some((Self { piece, bytes, sum }, pieces * (cycles + copies)))
    }

    fn launch<T: Packed, H: Plain>(&self, kernels: &Kernels<T, H>, call: &Call<'_>) -> Result<()> {
        let [samples, outputs] = [call.scratch, call.scratch + self.bytes[0] as u64];
        call.parts(self.piece).try_for_each(|piece| {
            let (load, problem, store) = piece.problem.in_steps();
            let mut sum = Call { problem, scratch: outputs + self.bytes[1] as u64, ..piece };
            if let Some(load) = &load {
                padded::copy(call.launcher, &load.into(), [piece.input, samples])?;
                sum.input = samples;
            }
            let Some(store) = &store else { return self.sum.launch(kernels, &sum) };
            self.sum.launch(kernels, &Call { output: outputs, ..sum })?;
            padded::copy(call.launcher, &store.into(), [outputs, piece.output])
        })
    }

    fn method(&self) -> Method {
        self.sum.method()
    }

    fn scratch_bytes(&self) -> usize {
        self.bytes[0] + self.bytes[1] + self.sum.scratch_bytes()
    }

    fn table_bytes(&self, problem: &Problem) -> usize {
        self.sum.table_bytes(problem)
    }
}

impl fmt::Display for Converted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, converted in scratch memory", self.sum)
    }
}
