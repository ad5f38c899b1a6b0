//! The `--shift` flag.

use anyhow::{Result, ensure};
use firnace::Fir;

use crate::signal::Signal;

#[derive(clap::Args)]
#[group(skip)]
pub struct Shift {
    /// Move every frequency up by F first: in hertz if IN is a WAV or has --rate, else in turns a sample
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    shift: Option<f64>,
}

impl Shift {
    /// If so, the result is complex.
    pub fn is_given(&self) -> bool {
        self.shift.is_some()
    }

    /// In turns a sample.
    pub fn turns(&self, signal: &Signal) -> Result<f64> {
        let shift = self.shift.unwrap_or(0.0);
        ensure!(shift.is_finite(), "--shift is {shift}, but must be finite");
        let rate = signal.output.audio.map_or(1.0, |audio| f64::from(audio.rate));
        if rate == 1.0 && shift.abs() > 1.0 {
            crate::note!("warning: --shift {shift} is in turns a sample; for hertz, give --rate");
        }
        Ok(shift / rate)
    }

    pub fn apply_to(&self, fir: Fir, signal: &Signal) -> Result<Fir> {
        Ok(if self.is_given() { fir.shift(self.turns(signal)?) } else { fir })
    }
}
