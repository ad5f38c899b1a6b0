//! What an operation provides, to get everything else from this folder.

use std::any::Any;
use std::fmt::Debug;

use smallbox::SmallBox;

use super::cache::Arena;
use super::placement::CpuCost;
use super::queue::Queue;
use super::step::TakeStep;
use crate::array::{Conversion, Element, Filter, InOut, Method, PerAxis};
use crate::error::Result;
use crate::runtime::Allocator;

/// A filter with its settings and its tables, for arrays of any shape.
///
/// An `axis` is the one that the user named, for an operation that takes it with each call.
pub(crate) trait Operation: Any + Debug + Send + Sync {
    /// A filter whose sample type and precision are the operation's.
    fn types(&self) -> &Filter;

    fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>>;

    /// Checks the arrays, and reduces them to what the backends need.
    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>>;

    /// The memory that it keeps between calls, on the host and on a GPU together.
    fn held_bytes(&self) -> usize;

    /// Whether it takes arrays whose axes lie in memory in this order, the slowest first.
    fn takes_order(&self, _shape: &[usize], _axis: Option<usize>, _order: &[usize]) -> bool {
        true
    }

    /// The order that arrays are copied into where [`Operation::takes_order`] refuses theirs.
    fn own_order(&self, shape: &[usize], _axis: Option<usize>) -> PerAxis<usize> {
        (0..shape.len()).collect()
    }

    /// The fewest samples in a line that is not empty.
    fn shortest_line(&self) -> usize {
        1
    }

    /// Whether it can read and write other formats than that of its samples.
    fn converts(&self) -> bool {
        true
    }

    /// Whether a plan in `f64` can read and write an element that is meant for one in `f32`.
    fn widens(&self, _: Element) -> bool {
        false
    }

    /// Where its tables lie, if that is in each call's workspace.
    fn table_arena(&self) -> Option<&Arena> {
        None
    }
}

/// The input and the output of one call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Arrays<'a> {
    /// The input's shape.
    pub shape: &'a [usize],
    /// `None` for a plain slice, and for an operation with axes of its own.
    pub axis: Option<usize>,
    /// The axes of both as they lie in memory, the slowest first. `None` is row-major.
    pub order: Option<&'a [usize]>,
    /// For two axes: the distances between the input's rows and between the output's. Other arrays have no gaps.
    pub pitches: Option<InOut<usize>>,
    pub conversion: Conversion,
}

/// An operation on arrays of known shapes, as plain data.
///
/// Only [`Call::outputs`] is asked of a call that has no outputs.
pub(crate) trait Call: Send + Sync {
    fn outputs(&self) -> usize;

    /// False where only a GPU has the coefficients.
    fn can_run_on_cpu(&self) -> bool {
        true
    }

    fn cpu_cost(&self) -> CpuCost;

    /// The method, and a few words on how.
    fn explain_on_cpu(&self) -> Result<(Method, String)>;

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()>;

    /// Lists its steps on the allocator's GPU, within that allocator's budget.
    ///
    /// The list is read as it is made, so that a warm call allocates nothing.
    fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()>;

    /// Takes host data through a GPU. For most, this tells [`in_pieces`](super::in_pieces) what a piece is.
    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()>;

    /// The device memory in which a piece of host data leaves its state for the next. It starts as zeros.
    fn state_bytes(&self) -> usize {
        0
    }
}

/// A boxed call, which lies on the stack if it fits, so that a warm call allocates nothing.
pub(crate) type AnyCall<'a> = SmallBox<dyn Call + 'a, [usize; 128]>;

pub(crate) fn any_call<'a>(call: impl Call + 'a) -> AnyCall<'a> {
    smallbox::smallbox!(call)
}
