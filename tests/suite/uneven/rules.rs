//! The three rules of `Method::Auto`, judged by each output's own window.

use std::collections::HashMap;
use std::fmt::Display;

use firnace::Complex;
use firnace::ndarray::ArrayD;
use firnace::reference::{Reference, widen};

use crate::common::{Case, Value, agrees, widened};

type C64 = Complex<f64>;

/// What one output's window holds.
struct Window {
    exact: C64,
    largest: f64,
    /// Its phase and its one sample, if it is flat.
    plateau: Option<(usize, [u64; 2])>,
    has_one_sign: bool,
}

impl Window {
    fn of(terms: impl Iterator<Item = (C64, C64)>, phase: usize) -> Self {
        let (mut sum, mut lost, mut first) = (C64::ZERO, C64::ZERO, None);
        let (mut largest, mut is_flat, mut range) = (0.0, true, [0.0; 2]);
        for (tap, sample) in terms {
            let term = tap * sample - lost;
            (sum, lost) = (sum + term, (sum + term - sum) - term);
            largest = sample.norm_sqr().max(largest);
            is_flat &= *first.get_or_insert(sample) == sample;
            range = [sample.re.min(range[0]), sample.re.max(range[1])];
        }
        let plateau = first
            .filter(|_| is_flat)
            .map(|sample| (phase, [sample.re, sample.im].map(f64::to_bits)));
        Self { exact: sum, largest: largest.sqrt(), plateau, has_one_sign: range.contains(&0.0) }
    }
}

pub struct Judge {
    windows: Vec<Window>,
    /// `max(K, 1024) * eps`.
    bound: f64,
    norm: f64,
    has_one_sign: bool,
}

/// The reference says where each output lies, and what lies past the ends.
pub fn judge_line<T: Value>(case: &Case, signal: &[T]) -> Judge {
    let (len, up) = (case.taps.len(), case.up as i64);
    let mut delay = vec![0.0; 2 * len + 1];
    delay[len] = 1.0;
    let padded = Reference::new(&delay).mode(firnace::Mode::Full).complex_edge(case.edge);
    let indices: Vec<C64> = (1..=signal.len()).map(|index| (index as f64).into()).collect();
    let at = |place: usize| match case.edge {
        _ if (len..len + signal.len()).contains(&place) => widen(signal[place - len]),
        firnace::Edge::Zero => C64::ZERO,
        firnace::Edge::Constant(fill) => fill,
        _ => widen(
            signal[padded.output(signal.len(), |index| indices[index], place).unwrap().re as usize
                - 1],
        ),
    };
    let extended: Vec<C64> = (0..signal.len() + 2 * len).map(at).collect();
    let start = match case.mode {
        firnace::Mode::Same => (len - 1) / 2,
        firnace::Mode::Valid => len - 1,
        firnace::Mode::Centered { .. } => len / 2,
        _ => 0,
    };
    let windows = (0..case.reference().output_len(signal.len()).unwrap()).map(|output| {
        let newest = (start + output * case.down) as i64;
        let (phase, samples) = ((newest % up) as usize, &extended[..=(newest / up) as usize + len]);
        Window::of(
            case.taps[phase..].iter().step_by(case.up).copied().zip(samples.iter().rev().copied()),
            phase,
        )
    });
    Judge::new::<T>(&case.taps, windows.collect())
}

impl Judge {
    fn new<T: Value>(taps: &[C64], windows: Vec<Window>) -> Self {
        let has_one_sign = !T::COMPLEX
            && [1.0, -1.0].iter().any(|sign| taps.iter().all(|tap| sign * tap.re >= 0.0));
        let (bound, norm) =
            (taps.len().max(1024) as f64 * T::EPSILON, taps.iter().map(|tap| tap.norm()).sum());
        Self { windows, bound, norm, has_one_sign }
    }

    /// For a correlation in mode Valid.
    pub fn of_kernel<T: Value>(kernel: &ArrayD<T>, input: &ArrayD<T>, skips_zeros: bool) -> Self {
        let (taps, samples) =
            (widened(kernel.as_slice().unwrap()), widened(input.as_slice().unwrap()));
        let places = ArrayD::from_shape_vec(input.shape(), Vec::from_iter(0..input.len())).unwrap();
        let offsets = places.windows(kernel.shape()).into_iter().next().unwrap();
        let terms = taps.iter().map(C64::conj).zip(offsets.iter().copied());
        let terms: Vec<_> = terms.filter(|(tap, _)| !skips_zeros || *tap != C64::ZERO).collect();
        let windows = places.windows(kernel.shape()).into_iter().map(|window| {
            let samples = &samples[*window.first().unwrap()..];
            Window::of(terms.iter().map(|&(tap, offset)| (tap, samples[offset])), 0)
        });
        Self::new::<T>(&taps, windows.collect())
    }

    /// The rule and the output of each fault.
    fn faults<T: Value>(&self, found: &[T]) -> Vec<(u8, usize)> {
        assert_eq!(found.len(), self.windows.len());
        let (mut plateaus, mut faults) = (HashMap::new(), Vec::new());
        for (index, (window, found)) in self.windows.iter().zip(widened(found)).enumerate() {
            let is_relative = self.has_one_sign && window.has_one_sign;
            let kept = [
                agrees(found, window.exact, self.bound * self.norm * window.largest),
                window.plateau.is_none_or(|plateau| {
                    !found.is_finite() || *plateaus.entry(plateau).or_insert(found) == found
                }),
                !is_relative || agrees(found, window.exact, self.bound * window.exact.norm()),
            ];
            faults.extend((1..).zip(kept).filter(|(_, kept)| !kept).map(|(rule, _)| (rule, index)));
        }
        faults
    }

    pub fn broken_rules<T: Value>(&self, found: &[T]) -> Vec<u8> {
        let faults = self.faults(found);
        (1..=3).filter(|rule| faults.iter().any(|fault| fault.0 == *rule)).collect()
    }

    #[track_caller]
    pub fn assert<T: Value>(&self, found: &[T], context: impl Display) {
        let faults = self.faults(found);
        if let Some(&(rule, index)) = faults.first() {
            let (count, found, exact) = (faults.len(), found[index], self.windows[index].exact);
            panic!(
                "{context}: {count} faults. Output {index} breaks rule {rule}: it is {found:?}, not {exact:e}"
            );
        }
    }
}
