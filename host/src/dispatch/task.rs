//! A call, reduced to its problems, and the ways to run it.

use std::sync::Arc;

use super::engines::Engines;
use super::placement::{Placement, Work};
use crate::cpu;
use crate::error::{Error, Result};
use crate::gpu::{Needs, Queue, Transfer};
use crate::problem::{Batch, Image, Method, Part, Problem, Strides};
use crate::runtime::Launcher;
use crate::size::Bytes;

/// The input and output of a call on a device's own memory.
pub(crate) enum Operands<'a> {
    Host(&'a [u8], &'a mut [u8]),
    Device(&'a Queue, u64, u64),
}

/// One with no outputs does nothing, and needs nothing.
#[allow(clippy::large_enum_variant, reason = "a warm call must not allocate")]
pub(crate) enum Task {
    Lines(Arc<Engines>, Batch),
    Image([Arc<Engines>; 2], Image),
}

impl Task {
    pub fn outputs(&self) -> usize {
        match self {
            Self::Lines(_, batch) => batch.outputs(),
            Self::Image(_, Image([_, along])) => along.outputs(),
        }
    }

    /// Its passes, and how often they run.
    fn passes(&self) -> (&[Problem], usize) {
        match self {
            Self::Lines(_, batch) => (std::slice::from_ref(&batch.first), batch.count),
            Self::Image(_, Image(passes)) => (passes, 1),
        }
    }

    /// Whether the CPU has its taps.
    fn is_on_host(&self) -> bool {
        match self {
            Self::Lines(engines, _) => engines.is_on_host(),
            Self::Image(passes, _) => passes.iter().all(|engines| engines.is_on_host()),
        }
    }

    /// Where it goes if its data is on the host.
    pub fn choose<'a>(&self, placement: &'a Placement) -> Option<&'a Queue> {
        if !self.is_on_host() {
            return placement.queue();
        }
        placement.choose(|| {
            let (passes, count) = self.passes();
            let ns =
                |pass: &Problem| cpu::Recipe::choose(pass).ns_per_output * pass.outputs() as f64;
            let Problem { filter, samples, length, .. } = passes[0];
            let line_bytes = samples.max(length) as f64 * filter.sample_bytes() as f64;
            let bytes = line_bytes * (count * passes[0].lines()) as f64;
            Work { ns: count as f64 * passes.iter().map(ns).sum::<f64>(), bytes }
        })
    }

    /// The method, and a few words on how.
    pub fn explain(&self, queue: Option<&Queue>) -> Result<(Method, String)> {
        if self.outputs() == 0 {
            return Ok((Method::Direct, "no outputs".to_owned()));
        }
        let Some(queue) = queue else {
            let recipes: Vec<_> = self.passes().0.iter().map(cpu::Recipe::choose).collect();
            let by_fft = recipes.iter().any(|recipe| recipe.method() == Method::Fft);
            let words: Vec<_> = recipes.iter().map(ToString::to_string).collect();
            return Ok((if by_fft { Method::Fft } else { Method::Direct }, words.join("; then ")));
        };
        let words = match self {
            Self::Lines(engines, batch) => engines.on(queue).describe(&batch.first),
            Self::Image([down, along], image) => {
                down.on(queue).describe_image(along.on(queue), image)
            }
        };
        Ok((self.needs(queue)?.method, words?))
    }

    pub fn needs(&self, queue: &Queue) -> Result<Needs> {
        match self {
            _ if self.outputs() == 0 => Ok(Needs {
                method: Method::Direct,
                scratch_bytes: 0,
                table_bytes: 0,
                microseconds: 0.0,
            }),
            Self::Lines(engines, batch) => engines.on(queue).needs(&batch.first),
            Self::Image([down, along], image) => down.on(queue).image_needs(along.on(queue), image),
        }
    }

    /// Queues its kernels on the input, the output and the scratch memory at `addresses`.
    pub fn launch(&self, queue: &Queue, launcher: Launcher<'_>, addresses: [u64; 3]) -> Result<()> {
        match self {
            _ if self.outputs() == 0 => Ok(()),
            Self::Lines(engines, batch) => engines.on(queue).launch(launcher, batch, addresses),
            Self::Image([down, along], image) => {
                down.on(queue).launch_image(along.on(queue), launcher, image, addresses)
            }
        }
    }

    /// Filters the device's own memory, with the queue's stream and workspace.
    pub fn enqueue(&self, operands: Operands<'_>) -> Result<()> {
        match operands {
            Operands::Host(input, output) => self.run_on(None, input, output),
            Operands::Device(queue, input, output) => queue
                .enqueue(self.needs(queue)?.scratch_bytes, |launcher, scratch| {
                    self.launch(queue, launcher, [input, output, scratch])
                }),
        }
    }

    /// Filters host memory, and returns when that is done.
    pub fn apply(&self, placement: &Placement, input: &[u8], output: &mut [u8]) -> Result<()> {
        if self.outputs() == 0 {
            return Ok(());
        }
        if !self.is_on_host() {
            return self.run_on(placement.queue(), input, output);
        }
        placement.or_on_the_cpu(self.choose(placement), |queue| self.run_on(queue, input, output))
    }

    /// The same, on the CPU for `None`.
    pub fn run_on(&self, queue: Option<&Queue>, input: &[u8], output: &mut [u8]) -> Result<()> {
        match (self, queue) {
            _ if self.outputs() == 0 => Ok(()),
            (Self::Lines(engines, batch), _) => batch.parts().try_for_each(|part| {
                let Part { problem, offsets: [from, to] } = part;
                let (input, output) = (&input[from..], &mut output[to..]);
                match queue {
                    Some(queue) => transfer_lines(engines, queue, problem, input, output),
                    None => engines.cpu()?.run(&problem, input, output),
                }
            }),
            (Self::Image([down, along], image), None) => {
                down.cpu()?.run_image(along.cpu()?, image, input, output)
            }
            (Self::Image(engines, image), Some(queue)) => {
                match self.transfer_bands(engines, queue, image, input, output) {
                    // Whole rows are too large. By itself, each pass can be cut along both axes.
                    Err(Error::Budget { .. }) => {
                        let mut between = Bytes::zeroed(image.bytes_between())?;
                        transfer_lines(&engines[0], queue, image.0[0], input, &mut between)?;
                        transfer_lines(&engines[1], queue, image.0[1], &between, output)
                    }
                    outcome => outcome,
                }
            }
        }
    }

    /// Takes one band of rows at a time through both passes.
    fn transfer_bands(
        &self,
        engines: &[Arc<Engines>; 2],
        queue: &Queue,
        &Image([down, along]): &Image,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let compute = &|band: &Problem, input, output| {
            let image = Image([
                Problem { output: down.output, ..*band },
                Problem { outer: band.length, ..along },
            ]);
            Self::Image(engines.clone(), image).enqueue(Operands::Device(queue, input, output))
        };
        let problem = Problem { output: Strides::dense(down.length, along.length), ..down };
        let (output_inner, table_bytes) = (Some(along.length), self.needs(queue)?.table_bytes);
        queue.transfer(&Transfer { problem, output_inner, table_bytes, compute }, input, output)
    }
}

fn transfer_lines(
    engines: &Arc<Engines>,
    queue: &Queue,
    mut problem: Problem,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    let Needs { method, table_bytes, .. } = engines.on(queue).needs(&problem)?;
    // A call that is explained as direct must be so throughout, whatever suits a piece of it.
    if method == Method::Direct {
        problem.filter.method = method;
    }
    let compute = &|piece: &Problem, input, output| {
        Task::Lines(engines.clone(), (*piece).into())
            .enqueue(Operands::Device(queue, input, output))
    };
    queue.transfer(&Transfer { problem, output_inner: None, table_bytes, compute }, input, output)
}
