//! The filter, as a cubic for each tap in each phase.

use std::f64::consts::PI;

use firnace_kernels::grid::resample::TERMS;

use crate::array::MAX_TAPS;
use crate::design::{Window, resampling_order, sinc};
use crate::error::Result;
use crate::exec::simd::{MAX_LANES, Real};
use crate::size;

/// The error of the cubics lies this far under the filter's stop band.
const MARGIN_DB: f64 = 15.0;

/// A low pass whose window is a whole number of samples long.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sinc {
    /// The samples under an output: whole vectors for each of the `lanes`.
    pub taps: usize,
    pub phases: usize,
    /// The threads of a GPU that share a sum.
    pub lanes: usize,
    /// As a fraction of the input's Nyquist frequency.
    cutoff: f64,
    window: Window,
}

impl Sinc {
    /// The filter that leaves no alias at any ratio from `lowest` up.
    pub fn new(lowest: f64, pass_band: f64, attenuation_db: f64) -> Result<Self> {
        let band = lowest.min(1.0);
        let (len, beta) = resampling_order(band.recip(), pass_band, attenuation_db)?;
        let lanes = 1 << (band.recip() as usize).ilog2().min(5);
        // A cubic through Chebyshev's nodes errs by `(angle / 2)^4 / 192`, where a phase spans that angle of a tone.
        let angle = 2.0 * (192.0 * 10_f64.powf(-(attenuation_db + MARGIN_DB) / 20.0)).powf(0.25);
        let (taps, phases) =
            (len.next_multiple_of(MAX_LANES * lanes), (PI * band / angle).ceil() as usize);
        let cutoff = band * (1.0 + pass_band) / 2.0;
        let sinc = Self { taps, phases, lanes, cutoff, window: Window::Kaiser { beta } };
        size::at_most("the number of taps to resample with", sinc.len() as u128, MAX_TAPS)?;
        Ok(sinc)
    }

    /// The coefficients of all its cubics.
    pub fn len(&self) -> usize {
        self.taps * self.phases * TERMS
    }

    /// Calls `put(tap, phase, cubic)` for each, with the oldest tap as 0 and the highest power first.
    pub fn tabulate<R: Real>(&self, mut put: impl FnMut(usize, usize, [R; TERMS])) {
        let (half, peak) = (self.taps as f64 / 2.0, self.window.weight(0.0));
        let nodes = [1.0, 3.0, 5.0, 7.0].map(|odd: f64| 0.5 - 0.5 * (odd * PI / 8.0).cos());
        for tap in 0..self.taps {
            for phase in 0..self.phases {
                let lag =
                    |node| half - 1.0 - tap as f64 + (phase as f64 + node) / self.phases as f64;
                let weight =
                    |lag: f64| sinc(self.cutoff, lag) * self.window.weight(lag / half) / peak;
                put(
                    tap,
                    phase,
                    cubic_through(nodes, nodes.map(lag).map(weight)).map(R::round_from),
                );
            }
        }
    }
}

/// By Newton's divided differences. The highest power comes first.
fn cubic_through(nodes: [f64; TERMS], mut values: [f64; TERMS]) -> [f64; TERMS] {
    for order in 1..TERMS {
        for k in (order..TERMS).rev() {
            values[k] = (values[k] - values[k - 1]) / (nodes[k] - nodes[k - order]);
        }
    }
    for order in (0..TERMS - 1).rev() {
        for k in order..TERMS - 1 {
            values[k] -= nodes[order] * values[k + 1];
        }
    }
    values.reverse();
    values
}
