//! The GPU's memories as [`View`]s.
//!
//! They are reached through `asm!` because the compiler would otherwise use generic addresses for
//! shared memory and split 16-byte accesses.

use core::arch::asm;
use core::marker::PhantomData;

use crate::machine::element::{access_bytes, to_words};
use crate::machine::primitives::{AtomicPrimitive, NumberKind, Update};
use crate::{Addend, Element, View};

/// A device address.
#[derive(Clone, Copy)]
pub struct Global<T>(pub(super) u64, pub(super) PhantomData<T>);

/// An address in shared memory.
#[derive(Clone, Copy)]
pub struct Shared<T>(pub(super) u32, pub(super) PhantomData<T>);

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
                (1, _) => asm!(concat!($op, ".u8 {}, [{}];"), out(reg32) *a, in($class) address, options(nostack, readonly)),
                (2, _) => asm!(concat!($op, ".u16 {}, [{}];"), out(reg32) *a, in($class) address, options(nostack, readonly)),
                (4, 1) => asm!(concat!($op, ".b32 {}, [{}];"), out(reg32) *a, in($class) address, options(nostack, readonly)),
                (4, 2) => asm!(concat!($op, ".v2.b32 {{{}, {}}}, [{}];"), out(reg32) *a, out(reg32) *b, in($class) address, options(nostack, readonly)),
                (4, _) => asm!(concat!($op, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"), out(reg32) *a, out(reg32) *b, out(reg32) *c, out(reg32) *d, in($class) address, options(nostack, readonly)),
                (_, 1) => asm!(concat!($op, ".b64 {}, [{}];"), out(reg64) *p, in($class) address, options(nostack, readonly)),
                (_, _) => asm!(concat!($op, ".v2.b64 {{{}, {}}}, [{}];"), out(reg64) *p, out(reg64) *q, in($class) address, options(nostack, readonly)),
            }
        }
        let part = #[inline(always)] |i: usize| match const { T::PART_BYTES } {
            8 => wide[i].to_bits(),
            4 => narrow[i].to_bits().into(),
            bytes => (narrow[i * bytes / 4].to_bits() >> (i * bytes % 4 * 8)).into(),
        };
        let mut values = const { [T::ZERO_BITS; N] };
        crate::unroll!(i in 0..N => values[i] = T::from_parts(#[inline(always)] |j| part(i * T::PARTS + j)));
        values
    }};
}

/// Stores `[T; N]` with one instruction.
macro_rules! store {
    ($op:literal, $class:ident, $address:expr, $values:expr) => {{
        let address = $address;
        let part = #[inline(always)] |i: usize| $values[i / T::PARTS].part(i % T::PARTS);
        let narrow = #[inline(always)] |i: usize| {
            f32::from_bits(if const { T::PART_BYTES < 4 } { to_words($values)[i] } else { part(i) as u32 })
        };
        // Not as a float: the assembler converts one by value, where the store is narrower than it.
        let short = #[inline(always)] || to_words($values)[0] as u16;
        let wide = #[inline(always)] |i| f64::from_bits(part(i));
        // SAFETY: in bounds and aligned, by the launcher's promise.
        unsafe {
            match const { access::<T, N>() } {
                (1, _) => asm!(concat!($op, ".u8 [{}], {};"), in($class) address, in(reg16) short(), options(nostack)),
                (2, _) => asm!(concat!($op, ".u16 [{}], {};"), in($class) address, in(reg16) short(), options(nostack)),
                (4, 1) => asm!(concat!($op, ".b32 [{}], {};"), in($class) address, in(reg32) narrow(0), options(nostack)),
                (4, 2) => asm!(concat!($op, ".v2.b32 [{}], {{{}, {}}};"), in($class) address, in(reg32) narrow(0), in(reg32) narrow(1), options(nostack)),
                (4, _) => asm!(concat!($op, ".v4.b32 [{}], {{{}, {}, {}, {}}};"), in($class) address, in(reg32) narrow(0), in(reg32) narrow(1), in(reg32) narrow(2), in(reg32) narrow(3), options(nostack)),
                (_, 1) => asm!(concat!($op, ".b64 [{}], {};"), in($class) address, in(reg64) wide(0), options(nostack)),
                (_, _) => asm!(concat!($op, ".v2.b64 [{}], {{{}, {}}};"), in($class) address, in(reg64) wide(0), in(reg64) wide(1), options(nostack)),
            }
        }
    }};
}

/// The size and number of the registers that `[T; N]` moves in. Narrow elements share theirs.
const fn access<T: Element, const N: usize>() -> (usize, usize) {
    match access_bytes::<T, N>() {
        bytes @ ..4 => (bytes, 1),
        bytes if T::PART_BYTES == 8 => (8, bytes / 8),
        bytes => (4, bytes / 4),
    }
}

/// Updates a `T` with one instruction. Where the old value is not used, the assembler drops it.
macro_rules! atomic {
    ($space:literal, $class:ident, $address:expr, $update:expr, $spaceerand:expr) => {{
        let (address, operand) = ($address, $spaceerand.part(0));
        let old = match const { size_of::<T>() } {
            4 => atomic!(@ $space, $class, address, $update, operand, u32, reg32, "32").into(),
            _ => atomic!(@ $space, $class, address, $update, operand, u64, reg64, "64"),
        };
        T::from_parts(#[inline(always)] |_| old)
    }};
    (@ $space:literal, $class:ident, $address:expr, $update:expr, $spaceerand:expr, $bits:ty, $register:ident, $width:literal) => {{
        let old: $bits;
        macro_rules! update {
            ($how:literal) => {
                asm!(concat!("atom.", $space, $how, $width, " {}, [{}], {};"), out($register) old, in($class) $address, in($register) $spaceerand as $bits, options(nostack))
            };
        }
        // SAFETY: in bounds and aligned, by the launcher's promise.
        unsafe {
            match ($update, T::KIND) {
                (Update::Keep, _) => asm!(concat!("ld.relaxed.gpu.", $space, ".b", $width, " {}, [{}];"), out($register) old, in($class) $address, options(nostack)),
                (Update::Add, NumberKind::Float) => update!(".add.f"),
                (Update::Add, _) => update!(".add.u"),
                (Update::Min, NumberKind::Signed) => update!(".min.s"),
                (Update::Min, _) => update!(".min.u"),
                (Update::Max, NumberKind::Signed) => update!(".max.s"),
                (Update::Max, _) => update!(".max.u"),
                (Update::Exchange, _) => update!(".exch.b"),
                (Update::ExchangeIf { expected }, _) => asm!(concat!("atom.", $space, ".cas.b", $width, " {}, [{}], {}, {};"), out($register) old, in($class) $address, in($register) expected.part(0) as $bits, in($register) $spaceerand as $bits, options(nostack)),
            }
        }
        old
    }};
}

impl<T: Element> View<T> for Global<T> {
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
}

impl<T: Element> View<T> for Shared<T> {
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
}

impl<T: Element> AtomicPrimitive<T> for Global<T> {
    #[inline(always)]
    fn machine_atomic(view: Self, index: u32, update: Update<T>, operand: T) -> T
    where
        T: Addend,
    {
        atomic!("global", reg64, view.offset(index.into()).0, update, operand)
    }
}

impl<T: Element> AtomicPrimitive<T> for Shared<T> {
    #[inline(always)]
    fn machine_atomic(view: Self, index: u32, update: Update<T>, operand: T) -> T
    where
        T: Addend,
    {
        atomic!("shared", reg32, view.offset(index.into()).0, update, operand)
    }
}
