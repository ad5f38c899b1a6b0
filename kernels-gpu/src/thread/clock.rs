//! Where a resampler's outputs lie among its samples.

/// The unit of positions is 2^-64 samples, so 2^40 rounded steps err by under 1e-7 of one.
pub const SAMPLE: i128 = 1 << 64;

/// The positions of outputs. Their steps change evenly during a glide, and then stay as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A call with a field of wider alignment would be boxed on the heap.
#[repr(C, packed(8))]
pub struct Clock {
    /// The position of output 0.
    pub position: i128,
    /// The step after the glide.
    pub step: i128,
    /// The first step of the glide, and what each adds to the one before.
    pub glide: [i128; 2],
    /// The steps of the glide: fewer than 2^32.
    pub gliding: u64,
}

impl Clock {
    /// The position of an output. It is exact, and so the same from wherever it is counted.
    #[inline(always)]
    pub fn position_of(&self, output: u64) -> i128 {
        let (gliding, [first, slope]) = (output.min(self.gliding), self.glide);
        self.position
            + i128::from(gliding) * first
            + i128::from(gliding * gliding.saturating_sub(1) / 2) * slope
            + i128::from(output - gliding) * self.step
    }
}

/// The sample at or before a `position`, which of so many `phases` after it that lies in, and how far into the phase.
#[inline(always)]
pub fn locate(position: i128, phases: u32) -> (i64, u32, f64) {
    let scaled = u128::from(position as u64) * u128::from(phases);
    let fraction = (scaled as u64 >> 11) as i64 as f64 / (1_u64 << 53) as f64;
    ((position >> 64) as i64, (scaled >> 64) as u32, fraction)
}
