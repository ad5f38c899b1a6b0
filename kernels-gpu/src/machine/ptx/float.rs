//! The instructions on floats that `core` has no exact equivalent of.

use core::arch::asm;

macro_rules! instructions {
    ($(fn $name:ident($($argument:ident: $type:ty, $class:ident),+) -> $result:ty, $result_class:ident = $text:literal;)*) => {$(
        #[inline(always)]
        pub fn $name($($argument: $type),+) -> $result {
            let result;
            // SAFETY: arithmetic on registers.
            unsafe { asm!($text, out($result_class) result, $(in($class) $argument,)+ options(pure, nomem, nostack)) };
            result
        }
    )*};
}

instructions! {
    fn narrow(value: f32, reg32) -> u16, reg16 = "cvt.rn.f16.f32 {}, {};";
    fn widen(bits: u16, reg16) -> f32, reg32 = "cvt.f32.f16 {}, {};";
    fn convert_to_u8(value: f32, reg32) -> u32, reg32 = "cvt.rni.u8.f32 {}, {};";
    fn round_to_i8(value: f32, reg32) -> i32, reg32 = "cvt.rni.s8.f32 {}, {};";
    fn round_to_u16(value: f32, reg32) -> u32, reg32 = "cvt.rni.u16.f32 {}, {};";
    fn round_to_i16(value: f32, reg32) -> i32, reg32 = "cvt.rni.s16.f32 {}, {};";
    fn min_f32(a: f32, reg32, b: f32, reg32) -> f32, reg32 = "min.f32 {}, {}, {};";
    fn min_f64(a: f64, reg64, b: f64, reg64) -> f64, reg64 = "min.f64 {}, {}, {};";
    fn max_f32(a: f32, reg32, b: f32, reg32) -> f32, reg32 = "max.f32 {}, {}, {};";
    fn max_f64(a: f64, reg64, b: f64, reg64) -> f64, reg64 = "max.f64 {}, {}, {};";
    // In one piece, which becomes one instruction. LLVM would keep each magnitude in a register of its own.
    fn larger_magnitude(a: f32, reg32, b: f32, reg32) -> f32, reg32 = "{{.reg .f32 a,b; abs.f32 a,{1}; abs.f32 b,{2}; max.f32 {0},a,b;}}";
}

#[inline(always)]
pub fn round_to_u8(value: f32) -> u32 {
    let byte = convert_to_u8(value);
    // SAFETY: the instruction fills the rest of its register with zeros. Knowing that saves a mask.
    unsafe { core::hint::assert_unchecked(byte < 256) };
    byte
}
