//! A [`Thread`] that cannot exist. With it a host checks a kernel's types and compiles no code.

use super::primitives::{AtomicPrimitive, Shuffle, SourceLine, Update, WarpPrimitives};
use super::{Element, Span, Thread, View};

/// The thread of a host that has no simulator.
#[derive(Clone, Copy)]
pub enum Nowhere {}

macro_rules! never_called {
    ($(fn $name:ident $([$($generics:tt)*])? ($($parameter:ty),*) -> $result:ty;)*) => {$(
        fn $name$(<$($generics)*>)?(self $(, _: $parameter)*) -> $result {
            match self {}
        }
    )*};
}

impl Thread for Nowhere {
    type Global<T: Element> = Self;
    type Shared<T: Element> = Self;

    never_called! {
        fn index() -> u32;
        fn block_size() -> u32;
        fn block() -> u32;
        fn blocks() -> u32;
        fn sync_block() -> ();
        fn sync_block_any(bool) -> bool;
        fn sync_warp() -> ();
        fn global[T: Element](Span<T>) -> Self;
        fn shared[T: Element](u32) -> Self;
    }
}

impl WarpPrimitives for Nowhere {
    fn machine_shuffle(thread: Self, _: u32, _: Shuffle, _: u32, _: u32, _: SourceLine) -> u32 {
        match thread {}
    }

    fn machine_ballot(thread: Self, _: u32, _: bool, _: SourceLine) -> u32 {
        match thread {}
    }
}

impl<T: Element> View<T> for Nowhere {
    never_called! {
        fn offset(i64) -> Self;
        fn misalignment() -> u32;
        fn load_array[const N: usize](u32) -> [T; N];
        fn store_array[const N: usize](u32, [T; N]) -> ();
        fn prefetch(u32) -> ();
    }
}

impl<T> AtomicPrimitive<T> for Nowhere {
    fn machine_atomic(view: Self, _: u32, _: Update<T>, _: T) -> T {
        match view {}
    }
}
