//! The checks that all designs share.

use crate::array::MAX_TAPS;
use crate::error::{Error, Result};
use crate::size;

pub(super) const LEN: &str = "the number of taps";

/// `collect`, with an error where that would abort.
pub(super) fn tabulate(len: usize, values: impl Iterator<Item = f64>) -> Result<Vec<f64>> {
    let mut table = size::zeros(len)?;
    table.iter_mut().zip(values).for_each(|(place, value)| *place = value);
    Ok(table)
}

pub(super) fn nyquist(rate: f64) -> Result<f64> {
    require_positive("the sample rate", rate).map(|()| rate / 2.0)
}

pub(super) fn require_len(len: f64) -> Result<()> {
    require((1.0..=MAX_TAPS as f64).contains(&len), LEN, len, format!("from 1 to {MAX_TAPS}"))
}

pub(super) fn require_positive(parameter: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), parameter, value, "positive and finite")
}

pub(crate) fn require(
    holds: bool,
    parameter: &'static str,
    value: f64,
    requirement: impl Into<String>,
) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::Design { parameter, value, requirement: requirement.into() })
    }
}
