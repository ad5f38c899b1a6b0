//! The textbook sum along one axis.

use std::f64::consts::TAU;

use num_complex::Complex;

use crate::array::{Edge, Mode, Sample};
use crate::error::{Error, Result};
use crate::size;

/// Any sample as a `Complex<f64>`, exactly.
pub fn widen<T: Sample>(sample: T) -> Complex<f64> {
    sample.widen()
}

/// A filter that is computed term by term in `Complex<f64>`.
///
/// Its settings and their defaults are those of [`Fir`](crate::Fir). They are checked when it is used.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reference {
    taps: Vec<Complex<f64>>,
    /// The first that is not finite, found once and not for each output.
    bad_tap: Option<usize>,
    mode: Mode,
    pub(super) edge: Edge<Complex<f64>>,
    pub(super) correlate: bool,
    up: usize,
    down: usize,
    shift: f64,
    /// Its number, and that of the bands.
    band: [usize; 2],
}

impl Reference {
    /// A convolution with `taps`, in [`Mode::Same`] with [`Edge::Zero`].
    pub fn new<H: Sample>(taps: &[H]) -> Self {
        Self {
            taps: taps.iter().copied().map(widen).collect(),
            bad_tap: taps.iter().position(|&tap| !widen(tap).is_finite()),
            mode: Mode::Same,
            edge: Edge::Zero,
            correlate: false,
            up: 1,
            down: 1,
            shift: 0.0,
            band: [0, 1],
        }
    }

    /// Chooses which outputs to give.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Chooses how the signal continues past its ends.
    pub fn edge(self, edge: Edge<f64>) -> Self {
        self.complex_edge(edge.map(widen))
    }

    /// Like [`edge`](Self::edge), for a constant with an imaginary part.
    pub fn complex_edge(self, edge: Edge<Complex<f64>>) -> Self {
        Self { edge, ..self }
    }

    /// Correlates instead: the taps are reversed and conjugated.
    pub fn correlate(self) -> Self {
        Self { correlate: true, ..self }
    }

    /// Puts `up - 1` zeros after each sample, and keeps each `down`-th output.
    pub fn rate(self, up: usize, down: usize) -> Self {
        Self { up, down, ..self }
    }

    /// Multiplies sample `n` of the extended signal by `exp(2 pi i * turns_per_sample * n)`.
    pub fn shift(self, turns_per_sample: f64) -> Self {
        Self { shift: turns_per_sample, ..self }
    }

    /// Also shifts by exactly `-band / bands`. With the mode and the rate of a
    /// [`Channelizer`](crate::Channelizer), that gives one of its bands.
    pub fn band(self, band: usize, bands: usize) -> Self {
        Self { band: [band, bands], ..self }
    }

    /// The number of outputs for a signal of `samples` samples.
    ///
    /// # Errors
    /// No taps, a tap that is not finite, an origin outside the filter, a zero factor, `up > 1` with
    /// [`Mode::Valid`] or [`Mode::Centered`], a shift that is not finite, a band that does not exist, or more
    /// outputs than can be counted.
    pub fn output_len(&self, samples: usize) -> Result<usize> {
        Ok(self.span(samples)?.1)
    }

    /// Every output.
    ///
    /// # Errors
    /// Those of [`output_len`](Self::output_len), or a result that does not fit in memory.
    pub fn apply<T: Sample>(&self, signal: &[T]) -> Result<Vec<Complex<f64>>> {
        let (first, len) = self.span(signal.len())?;
        let mut outputs = size::zeros(len)?;
        let signal: Vec<_> = signal.iter().copied().map(widen).collect();
        for (index, output) in outputs.iter_mut().enumerate() {
            *output = self.sum(signal.len(), |i| signal[i], first, index);
        }
        Ok(outputs)
    }

    /// Output number `index` alone, for a signal of `samples` samples that `sample` looks up by position.
    ///
    /// # Errors
    /// Those of [`output_len`](Self::output_len), or an `index` past the last output.
    pub fn output<T: Sample>(
        &self,
        samples: usize,
        sample: impl Fn(usize) -> T,
        index: usize,
    ) -> Result<Complex<f64>> {
        let (first, len) = self.span(samples)?;
        if index >= len {
            return Err(Error::OutOfBounds { start: index, end: index.saturating_add(1), len });
        }
        Ok(self.sum(samples, |i| widen(sample(i)), first, index))
    }

    /// Where the first output lies in the full convolution, and how many outputs there are.
    pub(super) fn span(&self, samples: usize) -> Result<(i64, usize)> {
        self.check_settings()?;
        let (n, k) = (samples as i128, self.taps.len() as i128);
        let (stuffed, limit) = (samples as u128 * self.up as u128, usize::MAX as u128 / 4);
        if stuffed > limit {
            return Err(Error::TooLarge { what: "the upsampled length", size: stuffed, limit });
        }
        let stuffed = stuffed as i128;
        let (first, len) = match self.mode {
            Mode::Full => (0, stuffed - self.up as i128 + k),
            Mode::Same => ((k - 1) / 2, stuffed),
            Mode::Valid => (n.min(k) - 1, (n - k).abs() + 1),
            Mode::Causal => (0, stuffed),
            Mode::Centered { origin } if self.correlate => ((k - 1) / 2 - origin as i128, n),
            Mode::Centered { origin } => (k / 2 + origin as i128, n),
        };
        let kept = if samples == 0 { 0 } else { (len - 1) / self.down as i128 + 1 };
        Ok((first as i64, kept as usize))
    }

    pub(super) fn check_settings(&self) -> Result<()> {
        let (taps, up, down) = (self.taps.len(), self.up, self.down);
        if taps == 0 {
            return Err(Error::NoTaps);
        }
        if let Some(index) = self.bad_tap {
            let Complex { re, im } = self.taps[index];
            return Err(Error::TapNotFinite { index, value: if re.is_finite() { im } else { re } });
        }
        if up == 0 || down == 0 {
            return Err(Error::Rate { up, down });
        }
        let (shift, [band, bands]) = (self.shift, self.band);
        if !shift.is_finite() || band >= bands {
            let what = format!("band {band} of {bands} with a shift of {shift}");
            return Err(Error::unsupported(what, "the band must exist, and the shift be finite"));
        }
        let origins = -((taps / 2) as isize)..=((taps - 1) / 2) as isize;
        match self.mode {
            Mode::Centered { origin } if !origins.contains(&origin) => {
                Err(Error::Origin { origin, taps })
            }
            mode @ (Mode::Valid | Mode::Centered { .. }) if up > 1 => Err(Error::unsupported(
                format!("mode {mode:?} with up = {up}"),
                "use Full, Same or Causal",
            )),
            _ => Ok(()),
        }
    }

    /// Adds up the samples under the filter, from the latest back to the earliest.
    fn sum(
        &self,
        samples: usize,
        sample: impl Fn(usize) -> Complex<f64>,
        first: i64,
        index: usize,
    ) -> Complex<f64> {
        let place = first + (index * self.down) as i64;
        let latest = place / self.up as i64;
        let lags = (place as usize % self.up..self.taps.len()).step_by(self.up);
        let mut sum = Complex::<Sum>::default();
        for (back, lag) in lags.enumerate() {
            let at = latest - back as i64;
            let value = sample_at(&self.edge, samples as i64, at).map_or(self.constant(), &sample);
            self.add_term(&mut sum, lag, self.shifted(value, at));
        }
        Complex::new(sum.re.total(), sum.im.total())
    }

    fn shifted(&self, value: Complex<f64>, at: i64) -> Complex<f64> {
        let (shift, [band, bands]) = (self.shift.fract(), self.band.map(|number| number as i128));
        if shift == 0.0 && band == 0 {
            return value;
        }
        // The product's rounding error is added back once its whole turns are gone.
        let product = shift * at as f64;
        let turns = product.fract() + shift.mul_add(at as f64, -product)
            - (band * i128::from(at)).rem_euclid(bands) as f64 / bands as f64;
        value * Complex::cis(TAU * (turns - turns.round()))
    }

    pub(super) fn add_term(
        &self,
        Complex { re, im }: &mut Complex<Sum>,
        lag: usize,
        value: Complex<f64>,
    ) {
        let tap = match self.correlate {
            true => self.taps[self.taps.len() - 1 - lag].conj(),
            false => self.taps[lag],
        };
        re.add_product(tap.re, value.re);
        im.add_product(tap.re, value.im);
        // A real tap must not turn an infinite real sample into a complex NaN.
        if tap.im != 0.0 {
            re.add_product(-tap.im, value.im);
            im.add_product(tap.im, value.re);
        }
    }

    pub(super) fn constant(&self) -> Complex<f64> {
        if let Edge::Constant(value) = self.edge { value } else { Complex::ZERO }
    }
}

/// Which of `n` samples the edge rule puts `at` an index. `None` is the constant.
pub(crate) fn sample_at<T>(edge: &Edge<T>, n: i64, at: i64) -> Option<usize> {
    let inside = match edge {
        _ if (0..n).contains(&at) => at,
        Edge::Zero | Edge::Constant(_) => return None,
        Edge::Nearest => at.clamp(0, n - 1),
        Edge::Wrap => at.rem_euclid(n),
        Edge::Mirror if n == 1 => 0,
        // Copies of the signal alternate in direction; under Mirror, neighbours share an end.
        Edge::Reflect | Edge::Mirror => {
            let copy = if matches!(edge, Edge::Mirror) { n - 1 } else { n };
            let forwards = at.div_euclid(copy) % 2 == 0;
            if forwards { at.rem_euclid(copy) } else { n - 1 - at.rem_euclid(copy) }
        }
    };
    Some(inside as usize)
}

/// A sum that keeps its rounding errors. A plain one of a million terms errs more than the FFT it would judge.
#[derive(Default)]
pub(super) struct Sum {
    rounded: f64,
    lost: f64,
}

impl Sum {
    fn add_product(&mut self, tap: f64, value: f64) {
        if value == 0.0 {
            return;
        }
        let product = tap * value;
        let sum = self.rounded + product;
        let added = sum - self.rounded;
        self.lost +=
            tap.mul_add(value, -product) + (self.rounded - (sum - added)) + (product - added);
        self.rounded = sum;
    }

    pub(super) fn total(&self) -> f64 {
        if self.rounded.is_finite() { self.rounded + self.lost } else { self.rounded }
    }
}
