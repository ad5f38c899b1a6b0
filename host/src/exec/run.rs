//! What is done with any call: choosing where it runs, explaining it, and running it.

use super::budget;
use super::explanation::Explanation;
use super::operation::Call;
use super::placement::{Placement, name_of};
use super::queue::Queue;
use super::step::{Addresses, Requirements};
use super::transfer::{Piece, Transfer};
use crate::array::{Method, PerAxis, Volume};
use crate::error::{Error, Result};
use crate::runtime::{Allocator, Launcher};

/// The input and output of a call on a device's own memory.
pub(crate) enum Operands<'a> {
    Host { input: &'a [u8], output: &'a mut [u8] },
    Device { queue: &'a Queue, input: u64, output: u64 },
}

impl dyn Call + '_ {
    /// The queue that takes the call if its data is on the host. `None` is the CPU.
    pub fn choose<'a>(&self, placement: &'a Placement) -> Option<&'a Queue> {
        if !self.can_run_on_cpu() {
            return placement.queue();
        }
        placement.choose(|| if self.outputs() == 0 { Default::default() } else { self.cpu_cost() })
    }

    pub fn explain(&self, queue: Option<&Queue>) -> Result<Explanation> {
        let (method, detail) = match queue {
            _ if self.outputs() == 0 => (Method::Direct, "no outputs".to_owned()),
            None => self.explain_on_cpu()?,
            Some(Queue { allocator, .. }) => {
                (self.requirements(allocator)?.method, self.describe_stages(allocator)?)
            }
        };
        Ok(Explanation { device: name_of(queue).to_owned(), method, detail })
    }

    fn describe_stages(&self, allocator: &Allocator) -> Result<String> {
        let (mut stages, mut words) = (Vec::new(), Vec::new());
        self.steps(allocator, &mut |step| {
            if !stages.contains(&step.stage) {
                stages.push(step.stage);
                words.push(step.kernels.to_string());
            }
            Ok(())
        })?;
        Ok(words.join("; then "))
    }

    pub fn requirements(&self, allocator: &Allocator) -> Result<Requirements> {
        let (mut all, mut tables) = (Requirements::NONE, PerAxis::<usize>::new());
        if self.outputs() == 0 {
            return Ok(all);
        }
        self.steps(allocator, &mut |step| {
            let own = step.kernels.requirements();
            all.method = if own.method == Method::Fft { own.method } else { all.method };
            all.scratch_bytes = all.scratch_bytes.max(step.scratch_offset + own.scratch_bytes);
            all.microseconds += own.microseconds;
            tables.resize(tables.len().max(step.stage + 1), 0);
            tables[step.stage] = tables[step.stage].max(own.table_bytes);
            Ok(())
        })?;
        Ok(Requirements { table_bytes: tables.into_iter().fold(0, usize::saturating_add), ..all })
    }

    /// Queues its steps, with scratch memory of the caller's.
    pub fn launch(&self, queue: &Queue, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        if self.outputs() == 0 {
            return Ok(());
        }
        self.steps(&queue.allocator, &mut |step| step.kernels.launch(launcher, at.of_step(&step)))
    }

    /// Filters the device's own memory, with the queue's stream and workspace.
    pub fn enqueue(&self, operands: Operands<'_>) -> Result<()> {
        match operands {
            Operands::Host { input, output } => self.run_on(None, input, output),
            Operands::Device { queue, input, output } => self
                .enqueue_at(queue, Addresses { input, output, ..Addresses::default() })
                .map_err(|error| self.with_enough_budget(queue, error)),
        }
    }

    fn enqueue_at(&self, queue: &Queue, addresses: Addresses) -> Result<()> {
        if self.outputs() == 0 {
            return Ok(());
        }
        // Listing the steps is much of a small call's cost, so a lone one is queued as it comes.
        let mut most = None;
        self.steps(&queue.allocator, &mut |step| {
            let bytes = step.scratch_offset + step.kernels.requirements().scratch_bytes;
            if !step.is_only {
                most = most.max(Some(bytes));
                return Ok(());
            }
            queue.enqueue(bytes, |launcher, scratch| {
                step.kernels.launch(launcher, Addresses { scratch, ..addresses })
            })
        })?;
        let Some(bytes) = most else { return Ok(()) };
        queue.enqueue(bytes, |launcher, scratch| {
            self.launch(queue, launcher, Addresses { scratch, ..addresses })
        })
    }

    /// Filters host memory wherever `placement` chooses, and returns when that is done.
    pub fn apply(&self, placement: &Placement, input: &[u8], output: &mut [u8]) -> Result<()> {
        if self.outputs() == 0 {
            return Ok(());
        }
        let mut run = |queue: Option<&Queue>| self.run_on(queue, input, output);
        if !self.can_run_on_cpu() {
            return run(placement.queue());
        }
        placement.or_on_the_cpu(self.choose(placement), run)
    }

    /// Filters host memory through `queue`, or on the CPU for `None`.
    pub fn run_on(&self, queue: Option<&Queue>, input: &[u8], output: &mut [u8]) -> Result<()> {
        match queue {
            _ if self.outputs() == 0 => Ok(()),
            None => self.run_on_cpu(input, output),
            Some(queue) => self
                .transfer(queue, input, output)
                .map_err(|error| self.with_enough_budget(queue, error)),
        }
    }

    /// Makes an [`Error::Budget`] of this call name a budget that all of it runs in.
    pub fn with_enough_budget(&self, queue: &Queue, error: Error) -> Error {
        budget::for_a_call(&queue.allocator, error, |allocator| self.requirements(allocator))
    }

    /// [`Self::with_enough_budget`] for a stream's longest chunk. Its smallest window takes `bytes`.
    pub fn with_enough_to_stream(&self, queue: &Queue, error: Error, bytes: usize) -> Error {
        budget::for_a_stream(&queue.allocator, error, bytes, |allocator| {
            self.requirements(allocator)
        })
    }
}

/// Takes host data through a GPU in pieces that fit its budget.
///
/// `volume` says which samples each output of `whole` reads. `call_of` gives the call for a piece, whose
/// arrays have no gaps. It also gets the method by which the whole is explained.
pub(crate) fn in_pieces<C: Call>(
    whole: &dyn Call,
    volume: Volume,
    call_of: impl Fn(&Piece, Method) -> C + Sync,
    queue: &Queue,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    let Requirements { method, table_bytes, microseconds, .. } =
        whole.requirements(&queue.allocator)?;
    let compute = &|piece: &Piece, addresses| {
        <dyn Call>::enqueue_at(&call_of(piece, method), queue, addresses)
    };
    let state_bytes = whole.state_bytes();
    let output_microseconds =
        if method == Method::Direct { microseconds / volume.outputs() as f64 } else { 0.0 };
    let transfer = Transfer { volume, table_bytes, state_bytes, output_microseconds, compute };
    queue.transfer(&transfer, input, output)
}
