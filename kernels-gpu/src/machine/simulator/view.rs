//! The simulator's memories as a [`View`].

use core::marker::PhantomData;
use core::panic::Location;

use super::region::Region;
use crate::machine::element::{Words, access_bytes, from_words, to_words};
use crate::machine::primitives::{AtomicPrimitive, NumberKind, Update};
use crate::{Addend, Element, View};

/// A place in a region of memory.
#[derive(Clone, Copy)]
pub struct Checked<'a, T> {
    region: Region<'a>,
    byte_offset: i64,
    element: PhantomData<T>,
}

impl<'a, T> Checked<'a, T> {
    #[inline]
    pub(super) fn new(region: Region<'a>, byte_offset: i64) -> Self {
        Self { region, byte_offset, element: PhantomData }
    }

    #[inline]
    fn byte_offset(&self, elements: i64) -> i64 {
        self.byte_offset.wrapping_add(elements.wrapping_mul(size_of::<T>() as i64))
    }
}

impl<T: Element> View<T> for Checked<'_, T> {
    #[inline]
    fn offset(self, elements: i64) -> Self {
        Self::new(self.region, self.byte_offset(elements))
    }

    #[inline]
    fn misalignment(self) -> u32 {
        let address = self.region.address.wrapping_add_signed(self.byte_offset);
        address as u32 % 16 / size_of::<T>() as u32
    }

    #[inline]
    fn load_array<const N: usize>(self, index: u32) -> [T; N] {
        let bytes = const { access_bytes::<T, N>() };
        let words = self.region.load(self.byte_offset(index.into()), bytes, Location::caller());
        core::array::from_fn(|element| from_words(&words, element))
    }

    #[inline]
    fn store_array<const N: usize>(self, index: u32, values: [T; N]) {
        let (bytes, words) = (const { access_bytes::<T, N>() }, to_words(values));
        self.region.store(self.byte_offset(index.into()), bytes, &words, Location::caller());
    }

    #[inline]
    fn prefetch(self, index: u32) {
        self.region.prefetch(self.byte_offset(index.into()), size_of::<T>(), Location::caller());
    }
}

impl<T> AtomicPrimitive<T> for Checked<'_, T> {
    #[inline]
    fn machine_atomic(view: Self, index: u32, update: Update<T>, operand: T) -> T
    where
        T: Addend,
    {
        let is_global = view.region.is_global();
        let new = |old: &Words| to_words([updated(from_words(old, 0), update, operand, is_global)]);
        let offset = view.byte_offset(index.into());
        from_words(&view.region.update(offset, size_of::<T>(), &new, Location::caller()), 0)
    }
}

fn updated<T: Addend>(old: T, update: Update<T>, operand: T, is_global: bool) -> T {
    match update {
        Update::Add if is_global => flushed(T::sum_of(flushed(old), flushed(operand))),
        Update::Add => T::sum_of(old, operand),
        Update::Min if operand < old => operand,
        Update::Max if operand > old => operand,
        Update::Exchange => operand,
        Update::ExchangeIf { expected } if old == expected => operand,
        Update::Keep | Update::Min | Update::Max | Update::ExchangeIf { .. } => old,
    }
}

/// A GPU's atomics on device memory take a subnormal `f32` as a zero of its sign.
fn flushed<T: Addend>(value: T) -> T {
    let bits = value.part(0);
    let is_f32 = T::KIND == NumberKind::Float && size_of::<T>() == 4;
    if is_f32 && f32::from_bits(bits as u32).is_subnormal() {
        return T::from_parts(|_| bits & 1 << 31);
    }
    value
}
