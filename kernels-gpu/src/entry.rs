//! Declaring kernels.

/// The one `repr(C)` struct that a kernel takes, of at most 4,096 bytes.
pub trait Arguments: Copy + Send + Sync + 'static {}

impl<A: Copy + Send + Sync + 'static> Arguments for A {}

/// How many threads a launch starts, and the shared memory of each block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// The number of blocks.
    pub blocks: u32,
    /// The number of threads in a block.
    pub threads: u32,
    /// The bytes of shared memory that a block may use.
    pub shared_bytes: u32,
}

impl Shape {
    /// The most blocks that one launch can have.
    pub const MAX_BLOCKS: u32 = i32::MAX as u32;

    /// `blocks` blocks of `threads` threads, with no shared memory.
    pub const fn new(blocks: u32, threads: u32) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }

    /// This shape with `bytes` of shared memory for each block.
    #[must_use]
    pub const fn with_shared_bytes(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes, ..self }
    }
}

#[cfg(all(feature = "simulator", not(target_arch = "nvptx64")))]
type Entry<A> = fn(crate::simulator::Simulated<'_>, &A);
#[cfg(not(all(feature = "simulator", not(target_arch = "nvptx64"))))]
type Entry<A> = core::marker::PhantomData<fn(&A)>;

/// A kernel that takes the arguments `A`, as [`kernels!`](crate::kernels) declares it.
#[derive(Debug)]
pub struct Kernel<A> {
    name: &'static str,
    max_threads: u32,
    #[cfg_attr(not(feature = "simulator"), allow(dead_code))]
    entry: Entry<A>,
}

impl<A> Kernel<A> {
    #[doc(hidden)]
    pub const fn new(name: &'static str, max_threads: u32, entry: Entry<A>) -> Self {
        assert!(size_of::<A>() <= 4096, "a kernel's arguments are limited to 4,096 bytes");
        assert!(matches!(max_threads, 1..=1024), "a block has 1 to 1,024 threads");
        Self { name, max_threads, entry }
    }

    #[cfg(all(feature = "simulator", not(target_arch = "nvptx64")))]
    pub(crate) fn entry(&self) -> Entry<A> {
        self.entry
    }

    /// The name of its PTX entry and module.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The largest block that it may be launched with.
    pub const fn max_threads(&self) -> u32 {
        self.max_threads
    }
}

/// Declares kernels: each becomes a PTX entry on a GPU, and a `static` [`Kernel`] on a host.
///
/// `threads` is the largest block. `resident` is how many such blocks must fit in a
/// multiprocessor's registers. Mark the function `#[inline(always)]`, or a large one stays a call.
///
/// ```
/// use firnace_kernels::{Span, Thread, View, kernels};
///
/// #[inline(always)]
/// fn count<const STEP: u32>(thread: impl Thread, &output: &Span<u32>) {
///     thread.global(output).store(thread.index(), STEP * thread.index());
/// }
///
/// kernels! {
///     pub static EVENS: Span<u32> = count::<2>, threads = 256, resident = 4;
/// }
///
/// assert_eq!((EVENS.name(), EVENS.max_threads()), ("EVENS", 256));
/// ```
#[macro_export]
macro_rules! kernels {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis static $name:ident: $arguments:ty = $body:expr,
            threads = $threads:expr $(, resident = $resident:expr)?;
    )*) => {$(
        #[cfg(not(target_arch = "nvptx64"))]
        $(#[$attribute])*
        $visibility static $name: $crate::Kernel<$arguments> =
            $crate::Kernel::new(stringify!($name), $threads, $crate::simulator_entry!($body, $arguments));

        #[cfg(target_arch = "nvptx64")]
        $(#[$attribute])*
        #[allow(unsafe_code, non_snake_case, improper_ctypes_definitions)]
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $name(arguments: $arguments) {
            // SAFETY: this is a kernel entry.
            let thread = unsafe { $crate::ptx::Gpu::enter::<{ $threads }, { 1 $(* $resident)? }>() };
            $body(thread, &arguments);
        }
    )*};
}

// A `cfg` inside `kernels!` would test the features of the crate that calls it.
#[cfg(feature = "simulator")]
#[doc(hidden)]
#[macro_export]
macro_rules! simulator_entry {
    ($body:expr, $arguments:ty) => {
        |thread, arguments| $body(thread, arguments)
    };
}

#[cfg(not(feature = "simulator"))]
#[doc(hidden)]
#[macro_export]
macro_rules! simulator_entry {
    ($body:expr, $arguments:ty) => {{
        let _ = |thread: $crate::Nowhere, arguments: &$arguments| $body(thread, arguments);
        ::core::marker::PhantomData
    }};
}
