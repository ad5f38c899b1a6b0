//! Which outputs a resampler gives, and where they lie.

use firnace_kernels::thread::clock::{Clock, SAMPLE};

use crate::array::{MAX_RATE, Mode};
use crate::design::require;
use crate::error::{Error, Result};
use crate::size;

/// An output that comes this little before the signal's end is taken to lie on it. So the rounding of a ratio
/// such as 48,000 / 44,100 adds none.
const ROUNDING: i128 = SAMPLE >> 25;

/// The output's rate over the input's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ratio {
    Factors {
        up: usize,
        down: usize,
    },
    /// A stream may change it within the limits.
    Real {
        value: f64,
        limits: [f64; 2],
    },
}

impl Ratio {
    pub fn real(value: f64, limits @ [lowest, highest]: [f64; 2]) -> Result<Self> {
        for (name, ratio) in [
            ("the ratio", value),
            ("a limit of the ratio", lowest),
            ("a limit of the ratio", highest),
        ] {
            let is_usable = ratio * MAX_RATE as f64 >= 1.0 && ratio <= MAX_RATE as f64;
            require(is_usable, name, ratio, "from 2^-24 to 2^24")?;
        }
        let requirement = format!("within its limits, {lowest} to {highest}");
        require((lowest..=highest).contains(&value), "the ratio", value, requirement)?;
        Ok(Self::Real { value, limits })
    }

    pub fn limits(self) -> [f64; 2] {
        match self {
            Self::Factors { up, down } => [up as f64 / down as f64; 2],
            Self::Real { limits, .. } => limits,
        }
    }

    /// From one output to the next. It is rounded up, so that an output on a sample does not fall before it.
    pub fn step(self) -> i128 {
        let (up, down) = match self {
            Self::Factors { up, down } => (up as u128, down as u128),
            Self::Real { value, .. } => {
                let whole = 1_u128 << (1075 - (value.to_bits() >> 52));
                ((value * whole as f64) as u128, whole)
            }
        };
        (((down / up) << 64) + ((down % up) << 64).div_ceil(up)) as i128
    }
}

/// The positions of the outputs from number `first` on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    ratio: Ratio,
    clock: Clock,
    first: u128,
    /// Where output 0 lies, and how far the outputs reach past the signal's end.
    start: i128,
    tail: i128,
}

impl Timing {
    pub fn new(ratio: Ratio, taps: usize, mode: Mode) -> Self {
        let [start, tail] = match mode {
            Mode::Same => [taps / 2; 2],
            Mode::Full => [0, taps - 1],
            _ => [0; 2],
        }
        .map(|samples| samples as i128 * SAMPLE);
        let clock = Clock { position: start, step: ratio.step(), glide: [0; 2], gliding: 0 };
        Self { ratio, clock, first: 0, start, tail }
    }

    /// Starts another signal at the latest ratio.
    pub fn restart(&mut self) {
        (self.clock.position, self.clock.gliding, self.first) = (self.start, 0, 0);
    }

    /// A clock that stands for any, where only the sizes of a call matter.
    pub fn next_clock(&self) -> Clock {
        self.clock
    }

    /// The clock from an `output` on, for samples that are counted from `origin`.
    pub fn clock(&self, output: u128, origin: u64) -> Clock {
        advanced(self.clock, (output - self.first) as u64, origin as i64)
    }

    /// The ratio at an `output`.
    pub fn ratio_at(&self, output: u128) -> f64 {
        SAMPLE as f64 / first_step(&self.clock(output, 0)) as f64
    }

    /// Moves to another ratio over `len` steps from an `output` on.
    pub fn glide(&mut self, output: u128, value: f64, len: usize) -> Result<()> {
        let Ratio::Real { limits: limits @ [lowest, highest], .. } = self.ratio else {
            return Err(Self::is_fixed());
        };
        if !(lowest..=highest).contains(&value) {
            let requirement = format!("within the resampler's limits, {lowest} to {highest}");
            return require(false, "the ratio", value, requirement);
        }
        let gliding =
            size::at_most("the length of a glide", len as u128, u32::MAX as usize)? as u64;
        let (ratio, old) = (Ratio::Real { value, limits }, self.clock(output, 0));
        let (from, step) = (first_step(&old), ratio.step());
        let slope = (step - from) / i128::from(gliding + 1);
        let clock = Clock { position: old.position, step, glide: [from + slope, slope], gliding };
        *self = Self { ratio, clock, first: output, ..*self };
        Ok(())
    }

    /// The refusal to change the ratio of any other filter.
    pub fn is_fixed() -> Error {
        Error::unsupported("changing this stream's ratio", "start it from a variable resampler")
    }

    /// The outputs that `samples` settle, however the signal goes on or ends.
    pub fn settled(&self, samples: u64) -> u128 {
        self.before(i128::from(samples) * SAMPLE - ROUNDING)
    }

    /// All outputs of a signal that ends after `samples`.
    pub fn total(&self, samples: u64) -> u128 {
        let tail = if samples == 0 { 0 } else { self.tail };
        self.before(i128::from(samples) * SAMPLE + tail - ROUNDING)
    }

    fn before(&self, limit: i128) -> u128 {
        let clock = &self.clock;
        let left = limit - clock.position_of(clock.gliding);
        if left > 0 {
            return self.first
                + u128::from(clock.gliding)
                + (left as u128).div_ceil(clock.step as u128);
        }
        let (mut fewest, mut most) = (0, clock.gliding);
        while fewest < most {
            let middle = fewest.midpoint(most);
            if clock.position_of(middle) < limit { fewest = middle + 1 } else { most = middle }
        }
        self.first + u128::from(fewest)
    }
}

/// `clock` after so many `outputs`, for samples that are counted from `origin`.
pub(super) fn advanced(clock: Clock, outputs: u64, origin: i64) -> Clock {
    let (glided, [first, slope]) = (outputs.min(clock.gliding), clock.glide);
    Clock {
        position: clock.position_of(outputs) - i128::from(origin) * SAMPLE,
        glide: [first + i128::from(glided) * slope, slope],
        gliding: clock.gliding - glided,
        ..clock
    }
}

pub(super) fn first_step(clock: &Clock) -> i128 {
    if clock.gliding > 0 { clock.glide[0] } else { clock.step }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_position_does_not_drift_over_2_to_the_40_samples() {
        // These are exact in an `f64`.
        for (up, down) in
            [(1_000_003_u128, 1_u128 << 20), (3, 1), (48_000_123, 1 << 25), (77, 1 << 10)]
        {
            let value = up as f64 / down as f64;
            let factors = Ratio::Factors { up: up as usize, down: down as usize };
            for ratio in [Ratio::real(value, [value; 2]).unwrap(), factors] {
                let mut timing = Timing::new(ratio, 16, Mode::Causal);
                for samples in (1..=1024).map(|part: u64| (part << 30) + 7 * part) {
                    let outputs = timing.settled(samples);
                    assert!(outputs.abs_diff(u128::from(samples) * up / down) <= 1);
                    let exact = (outputs * down - u128::from(samples - 1) * up) as f64 / up as f64;
                    let found = timing.clock(outputs, samples - 1).position as f64 / SAMPLE as f64;
                    assert!((found - exact).abs() < 1e-6, "{found} for {exact} at {samples}");
                    // Setting the same ratio must lose nothing either.
                    assert_eq!(timing.glide(outputs, value, 1000).is_ok(), ratio != factors);
                }
            }
        }
    }
}
