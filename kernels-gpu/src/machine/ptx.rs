//! The GPU as a [`Thread`]. No other file holds PTX, and this one holds single instructions only.
//!
//! Memory is reached through `asm!` because the compiler would otherwise use generic addresses for
//! shared memory and split 16-byte accesses. Even closures are forced inline: LLVM's other inliner
//! takes time that grows with the size of the kernel for each call that it removes.
//!
//! # Safety
//!
//! A [`Gpu`] exists only inside a kernel entry. Whoever launches that entry promises that the
//! kernel stays inside its spans and its shared memory, aligns its accesses, and reaches each
//! barrier with all its threads: the things that the simulator checks.

#![allow(unsafe_code)]

use core::arch::{asm, global_asm};
use core::marker::PhantomData;

use super::sealed::Sealed;
use super::{Plain, Span, Thread, View};

global_asm!(".extern .shared .align 16 .b8 firnace_shared[];");

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: `trap` aborts the launch and never returns.
    unsafe { asm!("trap;", options(noreturn, nostack)) }
}

#[inline(always)]
pub(super) fn fma_f32(a: f32, b: f32, c: f32) -> f32 {
    core::f32::math::mul_add(a, b, c)
}

#[inline(always)]
pub(super) fn fma_f64(a: f64, b: f64, c: f64) -> f64 {
    core::f64::math::mul_add(a, b, c)
}

// The compiler may copy a barrier into both arms of a branch, even an intrinsic, and a warp that
// splits over two `bar.sync` hangs. These are the forms that allow a warp to arrive divided.
unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.barrier.cta.sync.all"]
    fn barrier(number: u32);
    #[link_name = "llvm.nvvm.barrier.cta.red.or.all"]
    fn barrier_any(number: u32, vote: bool) -> bool;
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    fn warp_barrier(lanes: u32);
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

impl Sealed for Gpu {}
impl<T> Sealed for Global<T> {}
impl<T> Sealed for Shared<T> {}

impl Thread for Gpu {
    type Global<T: Plain> = Global<T>;
    type Shared<T: Plain> = Shared<T>;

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
        unsafe { barrier(0) }
    }

    #[inline(always)]
    fn sync_block_any(self, vote: bool) -> bool {
        // SAFETY: all threads of the block reach it, by the launcher's promise.
        unsafe { barrier_any(0, vote) }
    }

    #[inline(always)]
    fn sync_warp(self) {
        // SAFETY: all threads of the warp reach it, by the launcher's promise.
        unsafe { warp_barrier(u32::MAX) }
    }

    #[inline(always)]
    fn global<T: Plain>(self, span: Span<T>) -> Global<T> {
        Global(span.address(), PhantomData)
    }

    #[inline(always)]
    fn shared<T: Plain>(self, byte_offset: u32) -> Shared<T> {
        Shared(read_u32!("firnace_shared") + byte_offset, PhantomData)
    }
}

/// A device address.
#[derive(Clone, Copy)]
pub struct Global<T>(u64, PhantomData<T>);

/// An address in shared memory.
#[derive(Clone, Copy)]
pub struct Shared<T>(u32, PhantomData<T>);

/// Loads `[T; N]` with one instruction. Floats go in and out of `asm!` as floats, since the
/// compiler would keep integer operands apart from arithmetic with a move each.
macro_rules! load {
    ($op:literal, $class:ident, $address:expr) => {{
        let address = $address;
        // Outside `const`, a repeat expression is a loop. One for each load is slow to compile, and
        // LLVM sinks earlier arithmetic past it, which keeps every loaded value alive.
        let (mut narrow, mut wide) = (const { [0f32; 4] }, const { [0f64; 2] });
        let ([a, b, c, d], [p, q]) = (&mut narrow, &mut wide);
        // SAFETY: in bounds and aligned, by the launcher's promise.
        unsafe {
            match const { access::<T, N>() } {
                (4, 1) => asm!(concat!($op, ".b32 {}, [{}];"), out(reg32) *a, in($class) address, options(nostack, readonly)),
                (4, 2) => asm!(concat!($op, ".v2.b32 {{{}, {}}}, [{}];"), out(reg32) *a, out(reg32) *b, in($class) address, options(nostack, readonly)),
                (4, _) => asm!(concat!($op, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"), out(reg32) *a, out(reg32) *b, out(reg32) *c, out(reg32) *d, in($class) address, options(nostack, readonly)),
                (_, 1) => asm!(concat!($op, ".b64 {}, [{}];"), out(reg64) *p, in($class) address, options(nostack, readonly)),
                (_, _) => asm!(concat!($op, ".v2.b64 {{{}, {}}}, [{}];"), out(reg64) *p, out(reg64) *q, in($class) address, options(nostack, readonly)),
            }
        }
        let part = #[inline(always)] |i: usize| if T::PART_BYTES == 4 { narrow[i].to_bits().into() } else { wide[i].to_bits() };
        let mut values = const { [T::ZERO; N] };
        crate::unroll!(i in 0..N => values[i] = T::from_parts(#[inline(always)] |j| part(i * T::PARTS + j)));
        values
    }};
}

/// Stores `[T; N]` with one instruction.
macro_rules! store {
    ($op:literal, $class:ident, $address:expr, $values:expr) => {{
        let address = $address;
        let part = #[inline(always)] |i: usize| $values[i / T::PARTS].part(i % T::PARTS);
        let narrow = #[inline(always)] |i| f32::from_bits(part(i) as u32);
        let wide = #[inline(always)] |i| f64::from_bits(part(i));
        // SAFETY: in bounds and aligned, by the launcher's promise.
        unsafe {
            match const { access::<T, N>() } {
                (4, 1) => asm!(concat!($op, ".b32 [{}], {};"), in($class) address, in(reg32) narrow(0), options(nostack)),
                (4, 2) => asm!(concat!($op, ".v2.b32 [{}], {{{}, {}}};"), in($class) address, in(reg32) narrow(0), in(reg32) narrow(1), options(nostack)),
                (4, _) => asm!(concat!($op, ".v4.b32 [{}], {{{}, {}, {}, {}}};"), in($class) address, in(reg32) narrow(0), in(reg32) narrow(1), in(reg32) narrow(2), in(reg32) narrow(3), options(nostack)),
                (_, 1) => asm!(concat!($op, ".b64 [{}], {};"), in($class) address, in(reg64) wide(0), options(nostack)),
                (_, _) => asm!(concat!($op, ".v2.b64 [{}], {{{}, {}}};"), in($class) address, in(reg64) wide(0), in(reg64) wide(1), options(nostack)),
            }
        }
    }};
}

/// The size and number of the scalar parts in `[T; N]`.
const fn access<T: Plain, const N: usize>() -> (usize, usize) {
    assert!(matches!(size_of::<[T; N]>(), 4 | 8 | 16), "one access moves 4, 8 or 16 bytes");
    (T::PART_BYTES, N * T::PARTS)
}

impl<T: Plain> View<T> for Global<T> {
    #[inline(always)]
    fn offset(self, elements: i64) -> Self {
        Self(self.0.wrapping_add_signed(elements * size_of::<T>() as i64), PhantomData)
    }

    #[inline(always)]
    fn misalignment(self) -> u32 {
        self.0 as u32 % 16 / size_of::<T>() as u32
    }

    #[inline(always)]
    fn load_array<const N: usize>(self, index: u32) -> [T; N] {
        load!("ld.global", reg64, self.offset(index.into()).0)
    }

    #[inline(always)]
    fn look_up<const N: usize>(self, index: u32) -> [T; N] {
        load!("ld.global.nc", reg64, self.offset(index.into()).0)
    }

    #[inline(always)]
    fn store_array<const N: usize>(self, index: u32, values: [T; N]) {
        store!("st.global", reg64, self.offset(index.into()).0, values);
    }

    #[inline(always)]
    fn prefetch(self, index: u32) {
        let address = self.offset(index.into()).0;
        // SAFETY: a hint, which changes no memory.
        unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nostack, readonly)) }
    }

    #[inline(always)]
    fn raise(self, index: u32, value: u32) {
        const { assert!(size_of::<T>() == 4) };
        let address = self.offset(index.into()).0;
        // SAFETY: in bounds and aligned, by the launcher's promise.
        unsafe {
            asm!("red.global.max.u32 [{}], {};", in(reg64) address, in(reg32) value, options(nostack))
        }
    }
}

impl<T: Plain> View<T> for Shared<T> {
    #[inline(always)]
    fn offset(self, elements: i64) -> Self {
        Self(
            self.0.wrapping_add((elements as u32).wrapping_mul(size_of::<T>() as u32)),
            PhantomData,
        )
    }

    #[inline(always)]
    fn misalignment(self) -> u32 {
        self.0 % 16 / size_of::<T>() as u32
    }

    #[inline(always)]
    fn load_array<const N: usize>(self, index: u32) -> [T; N] {
        load!("ld.shared", reg32, self.offset(index.into()).0)
    }

    #[inline(always)]
    fn store_array<const N: usize>(self, index: u32, values: [T; N]) {
        store!("st.shared", reg32, self.offset(index.into()).0, values);
    }

    #[inline(always)]
    fn prefetch(self, _: u32) {}

    #[inline(always)]
    fn raise(self, index: u32, value: u32) {
        const { assert!(size_of::<T>() == 4) };
        let address = self.offset(index.into()).0;
        // SAFETY: in bounds and aligned, by the launcher's promise.
        unsafe {
            asm!("red.shared.max.u32 [{}], {};", in(reg32) address, in(reg32) value, options(nostack))
        }
    }
}
