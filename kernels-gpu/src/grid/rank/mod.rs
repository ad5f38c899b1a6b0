//! Rank filters, on the [keys](crate::thread::keys) of their samples.
//!
//! [`networks`] and [`maximum`] sweep a [`tile`] in shared memory. [`select`] takes any rank of any window.

/// Calls `$function::<_, E, ..>` with the [`Key`] `E` of `$bytes`. Only those that a `$Wide` is meant for are compiled.
macro_rules! by_width {
    ($bytes:expr, $Wide:ty, $function:ident$(<$count:ident>)?($($argument:expr),*)) => {
        match $bytes {
            _ if const { size_of::<$Wide>() == 8 } => $function::<_, u64, $Wide $(, $count)?>($($argument),*),
            1 => $function::<_, u8, $Wide $(, $count)?>($($argument),*),
            2 => $function::<_, u16, $Wide $(, $count)?>($($argument),*),
            _ => $function::<_, u32, $Wide $(, $count)?>($($argument),*),
        }
    };
}

pub mod maximum;
pub mod networks;
pub mod select;
pub mod tile;

use crate::block::plane::source_of;
use crate::block::signal::Extent;
use crate::thread::index::Divisor;
use crate::thread::keys::{Key, Keys};
use crate::{Span, Thread};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The most axes of a launch.
pub const AXES: usize = 8;

/// The two arrays of a launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct KeyedArrays {
    /// The samples.
    pub input: Span<u8>,
    /// The outputs, which have the samples' type.
    pub output: Span<u8>,
    /// How that type is ordered.
    pub keys: Keys,
}

/// An array's memory as elements `E`.
#[inline(always)]
fn elements<M: Thread, E: Key>(thread: M, bytes: Span<u8>) -> M::Global<E> {
    thread.global(Span::new(bytes.address(), bytes.len() / size_of::<E>() as u64))
}

/// One axis of the arrays. Along a batch, the window is 1 long.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WindowAxis {
    /// The length and the edge rule of the input. The constant is that of the keys.
    pub extent: Extent<u32>,
    /// The index of the first sample under output 0.
    pub origin: i64,
    /// The strides of the input and of the output.
    pub strides: [i64; 2],
    /// The number of outputs.
    pub length: Divisor,
    /// The length of the window.
    pub window: Divisor,
}

impl WindowAxis {
    /// The offset of the sample `index` places past the first under output 0, or `None` for the constant.
    #[inline(always)]
    fn source(&self, index: u32) -> Option<i64> {
        source_of(self.extent, self.origin + i64::from(index)).map(|at| at * self.strides[0])
    }
}
