//! Loading and launching kernels from other crates.

#![allow(unsafe_code, reason = "foreign PTX is the caller's to vouch for")]

use std::fmt;

use bytemuck::Pod;
use firnace_kernels::{Arguments, BakedFilter, BakedPolynomial, Footprint, Kernel, Shape, Span};

use super::fir::Fir;
use super::polynomial::Polynomial;
use crate::array::{Method, Sample};
use crate::device::{Device, DeviceView, DeviceViewMut};
use crate::error::{Error, Result};
use crate::exec::Queue;
use crate::runtime::{Foreign, Function, Launcher, Module};

/// A kernel of your own, ready to launch on one GPU or simulator.
///
/// ```
/// # #[cfg(feature = "simulator")] {
/// use firnace::{Device, DeviceBuffer, LoadedKernel};
/// use firnace_kernels::{Footprint, Shape, Span, Thread, View, kernels};
///
/// fn count(thread: impl Thread, &output: &Span<u32>) {
///     thread.global(output).store(thread.index(), thread.index());
/// }
///
/// kernels! {
///     static COUNT: Span<u32> = count, threads = 32;
/// }
///
/// // A GPU needs the `module` function that firnace-build generates. The simulator needs no PTX.
/// let device = Device::simulator();
/// let kernel = LoadedKernel::new(&COUNT, |_| None, &device)?;
///
/// let mut output = DeviceBuffer::zeroed(&device, 4)?;
/// let span = output.view_mut().span()?;
/// let shape = Shape::new(1, 4);
/// // SAFETY: each of the four threads writes its own element of a live buffer.
/// unsafe { kernel.launch(shape, &span, &[Footprint::of(span)])? };
/// assert_eq!(output.to_vec()?, [0, 1, 2, 3]);
/// # }
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone)]
pub struct LoadedKernel<A: 'static> {
    device: Device,
    kernel: &'static Kernel<A>,
    function: Function,
}

impl<A: Arguments> LoadedKernel<A> {
    /// Compiles `kernel` for `device`. `modules` gives the PTX for a kernel's name.
    ///
    /// Identical PTX is compiled once for each GPU, and stays loaded until the process ends.
    ///
    /// # Errors
    ///
    /// The CPU is refused. On a GPU, so is PTX that is missing or that the driver rejects.
    pub fn new<'p>(
        kernel: &'static Kernel<A>,
        modules: impl FnOnce(&str) -> Option<&'p str>,
        device: &Device,
    ) -> Result<Self> {
        let function =
            queue_of(device)?.gpu().load(kernel.name(), Module::Given(modules(kernel.name())))?;
        Ok(Self { device: device.clone(), kernel, function })
    }

    /// Queues a launch, in order with all other work on the device. No blocks is no work.
    ///
    /// `writes` lists all that the kernel stores to. Only the simulator reads it.
    ///
    /// # Errors
    ///
    /// A shape past the kernel's or the GPU's limits is refused. The simulator reports its faults
    /// here. A GPU reports them from a later call, and is then unusable until the process ends.
    ///
    /// # Safety
    ///
    /// The simulator checks everything, so any call is sound there. On a GPU:
    ///
    /// - the PTX must have been compiled from this very kernel, and `A` must be `repr(C)`;
    /// - the launch must be one that the simulator passes, without races in device memory;
    /// - each span must lie in memory of this device that is still alive, and no kernel may write
    ///   through a span of a [`DeviceView`]. Buffers may be dropped as soon as this returns.
    pub unsafe fn launch(&self, shape: Shape, arguments: &A, writes: &[Footprint]) -> Result<()> {
        let launcher = Launcher::on(queue_of(&self.device)?.stream());
        launcher.launch_loaded(self.function, self.kernel, shape, arguments, writes)
    }
}

impl<A> fmt::Debug for LoadedKernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LoadedKernel({} on {})", self.kernel.name(), self.device)
    }
}

fn no_kernels_on_the_cpu() -> Error {
    Error::unsupported("a GPU kernel on the CPU", "use a CUDA device or the simulator")
}

fn queue_of(device: &Device) -> Result<&Queue> {
    device.queue().ok_or_else(no_kernels_on_the_cpu)
}

impl<T: Pod> DeviceView<'_, T> {
    /// These elements as a kernel's argument, to read. The CPU is refused.
    pub fn span(&self) -> Result<Span<T>> {
        Ok(Span::new(self.address().ok_or_else(no_kernels_on_the_cpu)?, self.len() as u64))
    }
}

impl<T: Pod> DeviceViewMut<'_, T> {
    /// These elements as a kernel's argument, to read and write. The CPU is refused.
    pub fn span(&self) -> Result<Span<T>> {
        self.view().span()
    }
}

impl Fir {
    /// A filter whose taps are compiled into a kernel by [`firnace_kernels::baked_filter!`].
    /// `modules` gives the PTX for a kernel's name.
    ///
    /// It takes every setting, and gives the same bits as [`Fir::new`] with [`Method::Direct`]. The
    /// baked kernel convolves contiguous rows of its own type. Other calls (down columns, with a
    /// rate change, as a correlation, on other types, by FFT, on the CPU) take the same taps through
    /// the library's own code, as do all calls if the PTX is from another version of firnace-kernels.
    /// [`Plan::explain`](crate::Plan::explain) says which it is.
    ///
    /// # Errors
    ///
    /// A tap that is not finite. Missing or bad PTX is reported by the first call that needs it.
    ///
    /// # Safety
    ///
    /// The PTX must have been compiled from `filter`.
    pub unsafe fn baked<'p, R: Sample<Real = R>>(
        filter: &'static BakedFilter<R>,
        modules: impl FnOnce(&str) -> Option<&'p str>,
    ) -> Result<Self> {
        let baked = Foreign::new(filter.kernel(), modules(filter.name()));
        Ok(Self::new(filter.taps())?.method(Method::Direct).with_baked(baked))
    }
}

impl<T: Sample<Real = T>> Polynomial<T> {
    /// A polynomial whose coefficients are compiled into a kernel by
    /// [`firnace_kernels::baked_polynomial!`]. `modules` gives the PTX for a kernel's name.
    ///
    /// It gives the same bits as [`Polynomial::new`], and runs on the CPU too. PTX from another version
    /// of firnace-kernels is passed over for the library's own kernel.
    ///
    /// # Errors
    ///
    /// Missing or bad PTX is reported by the first call that needs it.
    ///
    /// # Safety
    ///
    /// The PTX must have been compiled from `series`.
    pub unsafe fn baked<'p>(
        series: &'static BakedPolynomial<T>,
        modules: impl FnOnce(&str) -> Option<&'p str>,
        device: &Device,
    ) -> Result<Self> {
        let baked = Foreign::new(series.kernel(), modules(series.name()));
        Self::with_kernel(series.coefficients(), baked, device)
    }
}
