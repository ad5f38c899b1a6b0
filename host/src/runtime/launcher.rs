//! The one place that launches kernels.

use std::marker::PhantomData;
use std::ptr;

use firnace_kernels::{Arguments, Footprint, Kernel, Shape};

use super::gpu::{Function, Launch, Module, Rectangle, Stream};
use crate::error::{Error, Result};

/// Queues work on a stream.
#[derive(Clone, Copy)]
pub(crate) struct Launcher<'a> {
    pub stream: &'a dyn Stream,
    is_dry_run: bool,
}

impl<'a> Launcher<'a> {
    pub fn on(stream: &'a dyn Stream) -> Self {
        Self { stream, is_dry_run: false }
    }

    /// Compiles and checks each launch, but queues nothing.
    pub fn dry_run(stream: &'a dyn Stream) -> Self {
        Self { stream, is_dry_run: true }
    }

    /// Launches one of the library's kernels, and compiles it on first use.
    pub fn launch<A: Arguments>(
        self,
        kernel: &Kernel<A>,
        shape: Shape,
        arguments: &A,
        writes: &[Footprint],
    ) -> Result<()> {
        let function = self.stream.gpu().load(kernel.name(), Module::Shipped)?;
        self.launch_loaded(function, kernel, shape, arguments, writes)
    }

    /// Launches `function`, which must have been compiled from `kernel`. No blocks is no work.
    pub fn launch_loaded<A: Arguments>(
        self,
        function: Function,
        kernel: &Kernel<A>,
        shape: Shape,
        arguments: &A,
        #[cfg_attr(not(feature = "simulator"), allow(unused_variables))] writes: &[Footprint],
    ) -> Result<()> {
        let launch = Launch {
            name: kernel.name(),
            shape,
            arguments: ptr::from_ref(arguments).cast(),
            #[cfg(feature = "simulator")]
            simulate: &|simulator| simulator.launch(kernel, shape, arguments, writes),
            lifetime: PhantomData,
        };
        self.submit(function, kernel.max_threads(), &launch)
    }

    pub fn fill_zero(self, address: u64, bytes: usize) -> Result<()> {
        if bytes == 0 || self.is_dry_run { Ok(()) } else { self.stream.fill_zero(address, bytes) }
    }

    pub fn copy(self, source: u64, target: u64, bytes: usize) -> Result<()> {
        if bytes == 0 || self.is_dry_run {
            Ok(())
        } else {
            self.stream.copy(source, target, Rectangle::one(bytes))
        }
    }

    fn submit(self, function: Function, max_threads: u32, launch: &Launch<'_>) -> Result<()> {
        let Shape { blocks, threads, shared_bytes, .. } = launch.shape;
        let max_shared_bytes = self.stream.gpu().properties().shared_bytes_per_block;
        let reason = if !(1..=max_threads).contains(&threads) {
            format!("a block has {threads} threads, but it takes 1 to {max_threads}")
        } else if blocks > Shape::MAX_BLOCKS {
            format!("{blocks} blocks are past the limit of {}", Shape::MAX_BLOCKS)
        } else if shared_bytes > max_shared_bytes {
            format!("{shared_bytes} bytes of shared memory are past the GPU's {max_shared_bytes}")
        } else if blocks == 0 || self.is_dry_run {
            return Ok(());
        } else {
            return self.stream.launch(function, launch);
        };
        Err(Error::KernelRefused { kernel: launch.name, reason })
    }
}
