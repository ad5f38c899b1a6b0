//! A call, reduced to its problems, and the ways to run it.

use std::sync::Arc;

use super::engines::Engines;
use super::placement::{Placement, Work};
use super::zero_phase::ZeroPhaseTask;
use crate::cpu::{self, CpuFilter};
use crate::error::Result;
use crate::gpu::{Needs, Passes, Piece, Queue, Transfer};
use crate::problem::{Bands, Batch, Each, Method, Part, Problem, Volume};
use crate::runtime::Launcher;

/// The input and output of a call on a device's own memory.
pub(crate) enum Operands<'a> {
    Host(&'a [u8], &'a mut [u8]),
    Device(&'a Queue, u64, u64),
}

/// One with no outputs does nothing, and needs nothing.
#[allow(clippy::large_enum_variant, reason = "a warm call must not allocate")]
pub(crate) enum Task {
    /// One axis is filtered.
    Lines(Arc<Engines>, Batch),
    /// Several are, each by a filter of its own.
    Passes(Arc<[Arc<Engines>]>, Volume),
    /// Several are, by one kernel.
    Kernel(Arc<Engines>, Volume),
    /// One axis is, forwards and then backwards.
    ZeroPhase(ZeroPhaseTask),
    /// One line is split into bands.
    Bands(Arc<Engines>, Bands),
}

impl Task {
    pub fn outputs(&self) -> usize {
        match self {
            Self::Lines(_, batch) => batch.outputs(),
            Self::Passes(_, volume) | Self::Kernel(_, volume) => volume.outputs(),
            Self::ZeroPhase(task) => task.call.problem.outputs(),
            Self::Bands(_, bands) => bands.outputs(),
        }
    }

    pub fn engines(&self) -> &[Arc<Engines>] {
        match self {
            Self::Lines(engines, _) | Self::Kernel(engines, _) | Self::Bands(engines, _) => {
                std::slice::from_ref(engines)
            }
            Self::Passes(passes, _) => passes,
            Self::ZeroPhase(task) => &task.each_way,
        }
    }

    /// Whether the CPU has its taps.
    fn is_on_host(&self) -> bool {
        self.engines().iter().all(|engines| engines.is_on_host())
    }

    fn passes<'a>(&'a self, queue: &Queue, volume: &'a Volume) -> Passes<'a> {
        Passes { filters: self.engines().iter().map(|engines| engines.on(queue)).collect(), volume }
    }

    /// Where it goes if its data is on the host.
    pub fn choose<'a>(&self, placement: &'a Placement) -> Option<&'a Queue> {
        if !self.is_on_host() {
            return placement.queue();
        }
        let larger = |volume: &Volume| {
            let samples: f64 = volume.axes.iter().map(|axis| axis.samples as f64).product();
            (samples * volume.sizes()[0] as f64)
                .max(volume.outputs() as f64 * volume.sizes()[1] as f64)
        };
        placement.choose(|| match self {
            _ if self.outputs() == 0 => Work { ns: 0.0, bytes: 0.0 },
            Self::Lines(_, batch) => Work {
                ns: cpu::Recipe::choose(&batch.first).ns_per_output * batch.outputs() as f64,
                bytes: batch.count as f64 * larger(&(&batch.first).into()),
            },
            Self::Passes(_, volume) => Work {
                ns: cpu::separable_recipes(volume).map(|(.., ns)| ns).sum(),
                bytes: larger(volume),
            },
            Self::Kernel(_, volume) => {
                Work { ns: cpu::Stencil::choose(volume).ns, bytes: larger(volume) }
            }
            Self::Bands(_, bands) => {
                Work { ns: cpu::bands::nanoseconds(bands), bytes: larger(&bands.volume()) }
            }
            Self::ZeroPhase(task) => {
                Work { ns: task.cpu_ns(), bytes: larger(&(&task.call.problem).into()) }
            }
        })
    }

    /// The method, and a few words on how.
    pub fn explain(&self, queue: Option<&Queue>) -> Result<(Method, String)> {
        if self.outputs() == 0 {
            return Ok((Method::Direct, "no outputs".to_owned()));
        }
        let Some(queue) = queue else {
            let recipes = match self {
                Self::Lines(_, batch) => vec![cpu::Recipe::choose(&batch.first)],
                Self::Passes(_, volume) => {
                    cpu::separable_recipes(volume).map(|(_, recipe, _)| recipe).collect()
                }
                Self::Kernel(_, volume) => {
                    let recipe = cpu::Stencil::choose(volume);
                    return Ok((recipe.method(), recipe.to_string()));
                }
                Self::ZeroPhase(task) => return task.explain(None),
                Self::Bands(_, bands) => {
                    return Ok((Method::Fft, format!("{} bands", bands.count)));
                }
            };
            let by_fft = recipes.iter().any(|recipe| recipe.method() == Method::Fft);
            let words: Vec<_> = recipes.iter().map(ToString::to_string).collect();
            return Ok((if by_fft { Method::Fft } else { Method::Direct }, words.join("; then ")));
        };
        let words = match self {
            Self::Lines(engines, batch) => engines.on(queue).describe(&batch.first),
            Self::Passes(_, volume) => self.passes(queue, volume).describe(),
            Self::Kernel(engines, volume) => engines.on(queue).describe_kernel(volume),
            Self::ZeroPhase(task) => return task.explain(Some(queue)),
            Self::Bands(engines, bands) => {
                Ok(engines.on(queue).describe_bands(bands, queue.gpu().facts()))
            }
        };
        Ok((self.needs(queue)?.method, words?))
    }

    pub fn needs(&self, queue: &Queue) -> Result<Needs> {
        match self {
            _ if self.outputs() == 0 => Ok(Needs::NOTHING),
            Self::Lines(engines, batch) => engines.on(queue).needs(&batch.first),
            Self::Passes(_, volume) => self.passes(queue, volume).needs(),
            Self::Kernel(engines, volume) => engines.on(queue).kernel_needs(volume),
            Self::ZeroPhase(task) => task.needs(queue),
            Self::Bands(engines, bands) => {
                Ok(engines.on(queue).bands_needs(bands, queue.gpu().facts()))
            }
        }
    }

    /// Queues its kernels on the input, the output and the scratch memory at `addresses`.
    pub fn launch(&self, queue: &Queue, launcher: Launcher<'_>, addresses: [u64; 3]) -> Result<()> {
        match self {
            _ if self.outputs() == 0 => Ok(()),
            Self::Lines(engines, batch) => engines.on(queue).launch(launcher, batch, addresses),
            Self::Passes(_, volume) => self.passes(queue, volume).launch(launcher, addresses),
            Self::Kernel(engines, volume) => {
                engines.on(queue).launch_kernel(launcher, volume, addresses)
            }
            Self::ZeroPhase(task) => task.launch(queue, launcher, addresses),
            Self::Bands(engines, bands) => {
                engines.on(queue).launch_bands(launcher, bands, addresses)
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
                })
                .map_err(|error| self.with_enough(queue, error)),
        }
    }

    /// Filters host memory, and returns when that is done.
    pub fn apply(&self, placement: &Placement, input: &[u8], output: &mut [u8]) -> Result<()> {
        if self.outputs() == 0 {
            return Ok(());
        }
        let mut run = |queue: Option<&Queue>| {
            self.run_on(queue, input, output).map_err(|error| match queue {
                Some(queue) => self.with_enough(queue, error),
                None => error,
            })
        };
        if !self.is_on_host() {
            return run(placement.queue());
        }
        placement.or_on_the_cpu(self.choose(placement), run)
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
            (Self::ZeroPhase(task), _) => {
                task.run(queue, input, output, &|engines, pass, from, to| {
                    Self::Lines(engines.clone(), pass.into()).run_on(queue, from, to)
                })
            }
            (Self::Bands(engines, bands), None) => engines.cpu()?.run_bands(bands, input, output),
            (Self::Bands(engines, bands), Some(queue)) => {
                let compute = &|piece: &Piece, input, output| {
                    let piece = bands.part(piece.outputs[1].clone()).on_copy_of(&piece.samples[1]);
                    Self::Bands(engines.clone(), piece)
                        .enqueue(Operands::Device(queue, input, output))
                };
                let (volume, table_bytes) = (bands.volume(), self.needs(queue)?.table_bytes);
                queue.transfer(&Transfer { volume, table_bytes, compute }, input, output)
            }
            (Self::Passes(passes, volume), None) => {
                let filters: Each<_> =
                    passes.iter().map(|engines| engines.cpu()).collect::<Result<_>>()?;
                CpuFilter::run_passes(&filters, volume, input, output)
            }
            (Self::Kernel(engines, volume), None) => {
                engines.cpu()?.run_kernel(volume, input, output)
            }
            (Self::Passes(_, volume) | Self::Kernel(_, volume), Some(queue)) => {
                self.transfer_volume(queue, volume.clone(), input, output)
            }
        }
    }

    fn transfer_volume(
        &self,
        queue: &Queue,
        mut volume: Volume,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let Needs { method, table_bytes, .. } = self.needs(queue)?;
        if method == Method::Direct {
            volume.axes.iter_mut().for_each(|axis| axis.filter.method = method);
        }
        let compute = &|piece: &Piece, input, output| {
            let task = match self {
                Self::Passes(passes, _) => Self::Passes(passes.clone(), piece.of_volume(&volume)),
                _ => Self::Kernel(self.engines()[0].clone(), piece.of_volume(&volume)),
            };
            task.enqueue(Operands::Device(queue, input, output))
        };
        queue.transfer(&Transfer { volume: volume.clone(), table_bytes, compute }, input, output)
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
    let compute = &|piece: &Piece, input, output| {
        Task::Lines(engines.clone(), piece.of_problem(&problem).into())
            .enqueue(Operands::Device(queue, input, output))
    };
    queue.transfer(&Transfer { volume: (&problem).into(), table_bytes, compute }, input, output)
}
