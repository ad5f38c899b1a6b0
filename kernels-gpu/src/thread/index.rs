//! Taking indices apart.

/// Quotient and remainder: blocks are numbered along one grid axis, since the others end at 65,535.
#[inline(always)]
pub fn unravel(index: u32, count: u32) -> (u32, u32) {
    let quotient = index / count.max(1);
    (quotient, index - quotient * count)
}

/// A count to divide by, with its reciprocal worked out by the host: three instructions instead of twenty.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Divisor {
    /// From 1 to 2^31.
    pub count: u32,
    reciprocal: u32,
    shift: u32,
}

impl Divisor {
    /// For dividing by `count`.
    pub const fn new(count: u32) -> Self {
        let shift = 31 + (count as u64).next_power_of_two().ilog2();
        Self { count, reciprocal: (1_u64 << shift).div_ceil(count as u64) as u32, shift }
    }

    /// Quotient and remainder, for an `index` under 2^31.
    #[inline(always)]
    pub fn unravel(self, index: u32) -> (u32, u32) {
        let quotient = ((u64::from(index) * u64::from(self.reciprocal)) >> self.shift) as u32;
        (quotient, index - quotient * self.count)
    }
}
