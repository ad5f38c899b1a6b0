//! Which part of the one sum a filter's settings ask for.

use crate::array::{MAX_RATE, Mode};
use crate::error::{Error, Result};
use crate::size;

/// All that decides where outputs lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Geometry {
    pub taps: usize,
    pub mode: Mode,
    pub correlate: bool,
    pub up: usize,
    pub down: usize,
    /// The first of the mode's outputs that is kept, and the end of those. `None` keeps all.
    pub kept: Option<[usize; 2]>,
}

pub(crate) fn check_rate(up: usize, down: usize) -> Result<()> {
    if up == 0 || down == 0 {
        return Err(Error::Rate { up, down });
    }
    size::at_most("the upsampling factor", up as u128, MAX_RATE)?;
    size::at_most("the downsampling factor", down as u128, MAX_RATE)?;
    Ok(())
}

impl Geometry {
    /// One that gives `length` outputs for any signal that is not empty.
    pub fn of_length(length: usize) -> Self {
        let (taps, kept) = (length.max(1), Some([0, length]));
        Self { taps, mode: Mode::Full, correlate: false, up: 1, down: 1, kept }
    }

    pub fn check(&self) -> Result<()> {
        check_rate(self.up, self.down)?;
        if let Some([start, end]) = self.kept.filter(|[start, end]| start > end) {
            return Err(Error::unsupported(
                format!("the range of outputs {start}..{end}"),
                "it ends before it starts",
            ));
        }
        let (taps, half) = (self.taps, self.taps as isize / 2);
        match self.mode {
            Mode::Centered { origin } if origin < -half || origin > (taps as isize - 1) / 2 => {
                Err(Error::Origin { origin, taps })
            }
            Mode::Centered { .. } | Mode::Valid if self.up > 1 => {
                let what = format!("mode {:?} with up = {}", self.mode, self.up);
                Err(Error::unsupported(what, "use mode Full, Same or Causal"))
            }
            _ => Ok(()),
        }
    }

    /// Where output 0 lies in the upsampled signal. It is less than the number of taps.
    #[inline]
    pub fn start(&self, samples: u64) -> u64 {
        let taps = self.taps as u64;
        match self.mode {
            Mode::Full | Mode::Causal => 0,
            Mode::Same => (taps - 1) / 2,
            Mode::Valid => samples.clamp(1, taps) - 1,
            Mode::Centered { origin } if self.correlate => {
                ((taps - 1) / 2).wrapping_sub_signed(origin as i64)
            }
            Mode::Centered { origin } => (taps / 2).wrapping_add_signed(origin as i64),
        }
    }

    /// The number of outputs, in a type that cannot overflow.
    #[inline]
    pub fn wide_length(&self, samples: u64) -> u128 {
        let (samples, taps, up) = (u128::from(samples), self.taps as u128, self.up as u128);
        let undecimated = match self.mode {
            _ if samples == 0 => 0,
            Mode::Full => (samples - 1) * up + taps,
            Mode::Valid => samples.abs_diff(taps) + 1,
            Mode::Same | Mode::Causal | Mode::Centered { .. } => samples * up,
        };
        if self.down == 1 { undecimated } else { undecimated.div_ceil(self.down as u128) }
    }

    /// Where the first kept output lies, and their number, once every position in the sum is known to
    /// fit in an `i64`.
    #[inline]
    pub fn outputs(&self, samples: usize) -> Result<(i64, usize)> {
        let margin = 2 * self.taps + self.down;
        let upsampled = samples as u128 * self.up as u128;
        size::at_most("the upsampled length of the signal", upsampled, i64::MAX as usize - margin)?;
        let all = self.wide_length(samples as u64);
        let [first, end] = self.kept.map_or([0, all], |ends| ends.map(|end| all.min(end as u128)));
        let start = self.start(samples as u64) as i64 + first as i64 * self.down as i64;
        Ok((start, size::at_most("the output's length", end - first, size::LIMIT)?))
    }

    #[inline]
    pub fn length(&self, samples: usize) -> Result<usize> {
        Ok(self.outputs(samples)?.1)
    }
}
