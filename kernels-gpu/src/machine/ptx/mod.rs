//! The GPU as a [`Thread`]. No other folder holds PTX, and this one holds single instructions only.
//! `asm!` has no operand for a predicate, so the two instructions that vote convert their own.
//!
//! Even closures are forced inline: LLVM's other inliner takes time that grows with the size of the
//! kernel for each call that it removes.
//!
//! # Safety
//!
//! A [`Gpu`] exists only inside a kernel entry. Whoever launches that entry promises that the
//! kernel stays inside its spans and its shared memory, aligns its accesses, and reaches each
//! barrier and warp operation with all its threads: the things that the simulator checks.

#![allow(unsafe_code)]

pub(crate) mod float;
mod memory;

use core::arch::{asm, global_asm};
use core::marker::PhantomData;

use super::primitives::{Shuffle, SourceLine, WarpPrimitives};
use super::{Element, Span, Thread};
use memory::{Global, Shared};

global_asm!(".extern .shared .align 16 .b8 firnace_shared[];");

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: `trap` aborts the launch and never returns.
    unsafe { asm!("trap;", options(noreturn, nostack)) }
}

/// The running GPU thread.
#[derive(Clone, Copy)]
pub struct Gpu(());

impl Gpu {
    /// Starts a kernel whose blocks have at most `THREADS` threads, and whose registers must leave
    /// room for `RESIDENT` such blocks on a multiprocessor.
    ///
    /// # Safety
    ///
    /// Only a kernel entry may call this; see the module's notes.
    #[inline(always)]
    pub unsafe fn enter<const THREADS: u32, const RESIDENT: u32>() -> Self {
        // SAFETY: a comment. Rust has no attribute for launch bounds, so firnace-build moves these
        // to the entry's header.
        unsafe {
            asm!("// firnace-bounds {} {}", const THREADS, const RESIDENT, options(nomem, nostack));
        }
        Self(())
    }
}

/// Leaves [`STAMP`](crate::layout::STAMP) in the kernel that calls this.
#[inline(always)]
pub fn stamp_layout() {
    // SAFETY: a comment, which firnace-build keeps.
    unsafe { asm!("// firnace-layout {}", const crate::layout::STAMP, options(nomem, nostack)) };
}

macro_rules! read_u32 {
    ($source:literal) => {{
        let value: u32;
        // SAFETY: reads a value that is constant for the thread's life, and touches no memory.
        unsafe {
            asm!(concat!("mov.u32 {}, ", $source, ";"), out(reg32) value, options(pure, nomem, nostack));
        }
        value
    }};
}

// The compiler may copy a barrier into both arms of a branch, and a warp that splits over two
// `bar.sync` hangs. The barriers here are the forms that allow a warp to arrive divided.
impl Thread for Gpu {
    type Global<T: Element> = Global<T>;
    type Shared<T: Element> = Shared<T>;

    #[inline(always)]
    fn index(self) -> u32 {
        read_u32!("%tid.x")
    }

    #[inline(always)]
    fn block_size(self) -> u32 {
        read_u32!("%ntid.x")
    }

    #[inline(always)]
    fn block(self) -> u32 {
        read_u32!("%ctaid.x")
    }

    #[inline(always)]
    fn blocks(self) -> u32 {
        read_u32!("%nctaid.x")
    }

    #[inline(always)]
    fn sync_block(self) {
        // SAFETY: all threads of the block reach it, by the launcher's promise.
        unsafe { asm!("barrier.sync 0;", options(nostack)) }
    }

    #[inline(always)]
    fn sync_block_any(self, vote: bool) -> bool {
        let any: u32;
        // SAFETY: all threads of the block reach it, by the launcher's promise.
        unsafe {
            asm!(
                "{{ .reg .pred %vote; setp.ne.u32 %vote, {vote}, 0;",
                "barrier.red.or.pred %vote, 0, %vote;",
                "selp.u32 {any}, 1, 0, %vote; }}",
                vote = in(reg32) u32::from(vote),
                any = out(reg32) any,
                options(nostack),
            );
        }
        any != 0
    }

    #[inline(always)]
    fn sync_warp(self) {
        // SAFETY: all threads of the warp reach it, by the launcher's promise.
        unsafe { asm!("bar.warp.sync -1;", options(nostack)) }
    }

    #[inline(always)]
    fn global<T: Element>(self, span: Span<T>) -> Global<T> {
        Global(span.address(), PhantomData)
    }

    #[inline(always)]
    fn shared<T: Element>(self, byte_offset: u32) -> Shared<T> {
        Shared(read_u32!("firnace_shared") + byte_offset, PhantomData)
    }
}

impl WarpPrimitives for Gpu {
    #[inline(always)]
    fn machine_shuffle(
        _: Self,
        lanes: u32,
        shuffle: Shuffle,
        operand: u32,
        word: u32,
        _: SourceLine,
    ) -> u32 {
        let received: u32;
        // `$limit` is the last lane that the shuffle can reach in its direction.
        macro_rules! shuffle {
            ($mode:literal, $limit:literal) => {
                asm!(concat!("shfl.sync.", $mode, ".b32 {}, {}, {}, ", $limit, ", {};"), out(reg32) received, in(reg32) word, in(reg32) operand, in(reg32) lanes, options(nomem, nostack))
            };
        }
        // SAFETY: all of `lanes` reach it, by the launcher's promise.
        unsafe {
            match shuffle {
                Shuffle::Index => shuffle!("idx", 31),
                Shuffle::Up => shuffle!("up", 0),
                Shuffle::Down => shuffle!("down", 31),
                Shuffle::Xor => shuffle!("bfly", 31),
            }
        }
        received
    }

    #[inline(always)]
    fn machine_ballot(_: Self, lanes: u32, vote: bool, _: SourceLine) -> u32 {
        let ballot: u32;
        // SAFETY: all of `lanes` reach it, by the launcher's promise.
        unsafe {
            asm!(
                "{{ .reg .pred %vote; setp.ne.u32 %vote, {vote}, 0;",
                "vote.sync.ballot.b32 {ballot}, %vote, {lanes}; }}",
                vote = in(reg32) u32::from(vote),
                lanes = in(reg32) lanes,
                ballot = out(reg32) ballot,
                options(nomem, nostack),
            );
        }
        ballot
    }
}

#[inline(always)]
pub(super) fn moved(value: u32) -> u32 {
    let copy;
    // SAFETY: it only copies a register.
    unsafe { asm!("mov.b32 {}, {};", out(reg32) copy, in(reg32) value, options(nomem, nostack)) };
    copy
}

/// The number of the multiprocessor, which the compilers must take as one that can change.
#[inline(always)]
pub(super) fn multiprocessor() -> u32 {
    let number;
    // SAFETY: it only reads a special register.
    unsafe { asm!("mov.u32 {}, %smid;", out(reg32) number, options(nomem, nostack)) };
    number
}

#[inline(always)]
pub(super) fn high_product(a: u32, b: u32) -> u32 {
    let high;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("mul.hi.u32 {}, {}, {};", out(reg32) high, in(reg32) a, in(reg32) b, options(pure, nomem, nostack))
    };
    high
}
