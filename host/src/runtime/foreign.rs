//! A kernel from another crate that stands in for one of the library's.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use firnace_kernels::{Arguments, Footprint, Kernel, Shape, layout};

use super::gpu::{Function, Module};
use super::launcher::Launcher;
use crate::error::Result;

/// A kernel with its PTX, and the type of its arguments erased.
#[derive(Clone)]
pub(crate) struct Foreign {
    kernel: &'static (dyn Any + Send + Sync),
    ptx: Option<Arc<str>>,
}

impl Foreign {
    /// `None` if the PTX expects the launches of another version.
    pub fn new<A: Arguments>(kernel: &'static Kernel<A>, ptx: Option<&str>) -> Option<Self> {
        (!ptx.is_some_and(layout::is_outdated)).then(|| Self { kernel, ptx: ptx.map(Arc::from) })
    }

    /// The kernel for use on one GPU, if it takes the arguments `A`.
    pub fn taking<A: Arguments>(self) -> Option<LazyKernel<A>> {
        let kernel = self.kernel.downcast_ref()?;
        Some(LazyKernel { kernel, ptx: self.ptx, function: OnceLock::new() })
    }
}

/// A [`Foreign`] kernel that is compiled by its first launch.
pub(crate) struct LazyKernel<A: 'static> {
    kernel: &'static Kernel<A>,
    ptx: Option<Arc<str>>,
    function: OnceLock<Function>,
}

impl<A: Arguments> LazyKernel<A> {
    pub fn name(&self) -> &'static str {
        self.kernel.name()
    }

    pub fn launch(
        &self,
        launcher: Launcher<'_>,
        shape: Shape,
        arguments: &A,
        writes: &[Footprint],
    ) -> Result<()> {
        let function = match self.function.get() {
            Some(&function) => function,
            None => {
                let module = Module::Given(self.ptx.as_deref());
                let function = launcher.stream.gpu().load(self.name(), module)?;
                *self.function.get_or_init(|| function)
            }
        };
        launcher.launch_loaded(function, self.kernel, shape, arguments, writes)
    }
}
