//! Conversions of half-precision floats, for which stable Rust has no type.

use core::arch::asm;

/// The bits of the nearest half-precision float.
#[inline(always)]
pub fn narrow(value: f32) -> u16 {
    let bits;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("cvt.rn.f16.f32 {}, {};", out(reg16) bits, in(reg32) value, options(pure, nomem, nostack));
    }
    bits
}

/// The value of a half-precision float.
#[inline(always)]
pub fn widen(bits: u16) -> f32 {
    let value;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("cvt.f32.f16 {}, {};", out(reg32) value, in(reg16) bits, options(pure, nomem, nostack));
    }
    value
}
