//! The `--shift` flag.

use anyhow::{Result, ensure};
use firnace::Fir;

use crate::signal::Signal;

#[derive(clap::Args)]
#[group(skip)]
pub struct Shift {
    /// Move every frequency up by F first: in hertz if the rate of IN is known, else in turns a sample
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    shift: Option<f64>,
}

impl Shift {
    /// If so, the result is complex.
    pub fn is_given(&self) -> bool {
        self.shift.is_some()
    }

    /// In turns a sample. The output's centre frequency follows it.
    pub fn turns(&self, signal: &mut Signal) -> Result<f64> {
        let shift = self.shift.unwrap_or(0.0);
        ensure!(shift.is_finite(), "--shift is {shift}, but must be finite");
        ensure!(
            signal.rate().is_some() || shift.abs() < 1.0,
            "--shift {shift} would be whole turns a sample, as the rate of {} is unknown; for hertz, give --rate",
            signal.reader.name
        );
        signal.output.options.shift = shift;
        Ok(shift / signal.rate().unwrap_or(1.0))
    }

    pub fn apply_to(&self, fir: Fir, signal: &mut Signal) -> Result<Fir> {
        Ok(if self.is_given() { fir.shift(self.turns(signal)?) } else { fir })
    }
}
