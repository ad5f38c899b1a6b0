//! The factors of a change of sample rate.

use anyhow::{Result, bail};

/// The smallest `[up, down]` that turn one rate into the other, within the rounding of an `f64`.
///
/// Neither is over `largest`, which is at most 2^53.
pub fn factors(from: f64, to: f64, largest: u64) -> Result<[usize; 2]> {
    // The convergents of the ratio's continued fraction, from integers that hold both rates exactly.
    let scale = 2_f64.powi(100 - from.max(to).log2() as i32);
    let (mut dividend, mut divisor) = ((to * scale) as u128, (from * scale) as u128);
    let (mut older, mut newer) = ([0, 1], [1, 0]);
    while let Some(quotient) = dividend.checked_div(divisor) {
        (dividend, divisor) = (divisor, dividend % divisor);
        (older, newer) = (newer, [0, 1].map(|part| quotient * newer[part] + older[part]));
        let [up, down] = newer;
        if up.max(down) > largest.into() {
            break;
        }
        if (from * up as f64 / down as f64 - to).abs() <= 2.0 * f64::EPSILON * to {
            return Ok([up as usize, down as usize]);
        }
    }
    bail!("their ratio is not one of whole numbers up to {largest}")
}
