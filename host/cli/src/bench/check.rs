//! Random data, and the check of an output against the reference.

use anyhow::{Result, ensure};
use firnace::Method;
use firnace::reference::Reference;
use num_complex::Complex64;
use rayon::prelude::*;

use crate::value::{Kind, Value};

/// Fills an output before it is computed. It is finite, so that it can be told from a NaN that belongs there.
pub const POISON: f64 = 1e30;

/// SplitMix64's output function.
pub fn scramble(index: u64) -> u64 {
    let mut bits = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Sample `index` of every input: uniform in [-1, 1]. Computing it again saves keeping the input on the host.
pub fn noise<T: Value>(index: usize) -> T {
    let part = |index: u64| scramble(index) as i64 as f64 / -(i64::MIN as f64);
    T::from_wide(Complex64::new(part(2 * index as u64), part(2 * index as u64 + 1)))
}

pub fn fill_noise<T: Value>(samples: &mut [T], first: usize) {
    samples.par_iter_mut().enumerate().for_each(|(index, sample)| *sample = noise(first + index));
}

pub fn fill_poison<T: Value>(samples: &mut [T]) {
    samples
        .par_chunks_mut(1 << 16)
        .for_each(|chunk| chunk.fill(T::from_wide(Complex64::new(POISON, POISON))));
}

/// Noise that is unrelated to the input, and exact in either precision.
pub fn random_taps(count: usize, complex: bool) -> Vec<Complex64> {
    let tap = |index| noise::<num_complex::Complex32>(usize::MAX / 4 + index).to_wide();
    (0..count).map(|index| if complex { tap(index) } else { tap(index).re.into() }).collect()
}

pub fn real_taps(count: usize) -> Vec<f64> {
    random_taps(count, false).iter().map(|tap| tap.re).collect()
}

/// The relative L2 error allowed on noise: the FFT's documented bound, or a random walk of rounding errors.
pub fn tolerance(kind: Kind, method: Method, terms: usize) -> f64 {
    let (epsilon, fft) =
        if kind.double { (f64::EPSILON, 1e-14) } else { (f32::EPSILON.into(), 1e-6) };
    if method == Method::Fft { fft } else { 2.0 * epsilon * (terms as f64).sqrt() }
}

/// Where to compare an output of `shape` that costs `terms` products a sample: the corners, each border, and all over.
pub fn spots([rows, columns]: [usize; 2], terms: usize) -> Vec<usize> {
    let count = ((1 << 24) / terms).clamp(32, 4096).min(rows * columns);
    let mut spots: Vec<usize> = (0..count)
        .map(|spot| {
            spot * (rows * columns / count)
                + scramble(spot as u64) as usize % (rows * columns / count)
        })
        .collect();
    let ends = |len: usize| {
        [0, 1, 2, 7].into_iter().filter(move |&i| i < len).flat_map(move |i| [i, len - 1 - i])
    };
    let crossings = |len: usize| ends(len).chain((1..8).map(move |eighth| len * eighth / 8));
    spots.extend(
        crossings(rows)
            .flat_map(|row| crossings(columns).map(move |column| row * columns + column)),
    );
    spots.sort_unstable();
    spots.dedup();
    spots
}

/// What an output must hold.
pub struct Expected {
    /// By rising index.
    spots: Vec<(usize, Complex64)>,
    /// How many outputs are NaN or infinite.
    pub non_finite: usize,
}

impl Expected {
    pub fn new(
        mut spots: Vec<usize>,
        value: &(dyn Fn(usize) -> firnace::Result<Complex64> + Sync),
    ) -> Result<Self> {
        spots.sort_unstable();
        let spots =
            spots.into_par_iter().map(|index| Ok((index, value(index)?))).collect::<Result<_>>()?;
        Ok(Self { spots, non_finite: 0 })
    }

    /// For `samples` of f32 noise under `taps`, in mode Same.
    pub fn of_signal(samples: usize, taps: &[f64]) -> Result<Self> {
        let reference = Reference::new(taps);
        Self::new(spots([1, samples], taps.len()), &|index| {
            reference.output(samples, noise::<f32>, index)
        })
    }

    /// The relative L2 error of a whole output.
    pub fn check<T: Value>(&self, output: &[T], tolerance: f64) -> Result<f64> {
        let mut inspection = self.inspect();
        inspection.look_at(output);
        inspection.verdict(tolerance)
    }

    pub fn inspect(&self) -> Inspection<'_> {
        Inspection { expected: self, seen: 0, poisoned: 0, non_finite: 0, found: Vec::new() }
    }
}

/// A check of an output that arrives in pieces.
pub struct Inspection<'a> {
    expected: &'a Expected,
    seen: usize,
    poisoned: usize,
    non_finite: usize,
    found: Vec<Complex64>,
}

impl Inspection<'_> {
    pub fn look_at<T: Value>(&mut self, piece: &[T]) {
        let size = |sample: &T| sample.to_wide().l1_norm();
        let is_ordinary = |sample: &T| size(sample) < POISON / 1e6;
        let odd_chunks = piece
            .par_chunks(1 << 14)
            .filter(|chunk| !chunk.iter().fold(true, |all, x| all & is_ordinary(x)));
        for sample in odd_chunks
            .collect::<Vec<_>>()
            .into_iter()
            .flatten()
            .filter(|sample| !is_ordinary(sample))
        {
            *if size(sample).is_finite() { &mut self.poisoned } else { &mut self.non_finite } += 1;
        }
        let spots = self.expected.spots[self.found.len()..].iter();
        self.found
            .extend(spots.map_while(|&(index, _)| Some(piece.get(index - self.seen)?.to_wide())));
        self.seen += piece.len();
    }

    /// The relative L2 error over the spots.
    pub fn verdict(self, tolerance: f64) -> Result<f64> {
        let Self { expected, seen, poisoned, non_finite, found } = self;
        ensure!(found.len() == expected.spots.len(), "the output is too short, at {seen} samples");
        ensure!(poisoned == 0, "{poisoned} of {seen} outputs still hold the poison");
        ensure!(
            non_finite == expected.non_finite,
            "{non_finite} outputs are not finite, not {}",
            expected.non_finite
        );
        let (mut error, mut energy, mut worst) = (0.0, 0.0, (0.0, String::new()));
        for (&(index, wanted), found) in expected.spots.iter().zip(found) {
            let describe = || format!("output {index} is {found}, not {wanted}");
            ensure!(found.is_finite() == wanted.is_finite(), describe());
            if wanted.is_finite() {
                let miss = (found - wanted).norm_sqr();
                (error, energy) = (error + miss, energy + wanted.norm_sqr());
                if miss > worst.0 {
                    worst = (miss, describe());
                }
            }
        }
        let relative = if error == 0.0 { 0.0 } else { (error / energy).sqrt() };
        ensure!(
            relative <= tolerance,
            "the error is {relative:.2e}, past {tolerance:.2e}; at worst, {}",
            worst.1
        );
        Ok(relative)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_wrong_output_fails_the_check() {
        const SAMPLES: usize = 50_000;
        let taps = real_taps(5);
        let input: Vec<f32> = (0..SAMPLES).map(noise).collect();
        let exact = Reference::new(&taps).apply(&input).unwrap();
        let right: Vec<f32> = exact.into_iter().map(f32::from_wide).collect();
        let expected = Expected::of_signal(SAMPLES, &taps).unwrap();
        assert!(expected.check(&right, 1e-6).unwrap() > 0.0);

        let unsampled =
            (0..).find(|index| expected.spots.iter().all(|spot| spot.0 != *index)).unwrap();
        for (index, value, complaint) in [
            (0, right[0] + 1e-3, "output 0 is"),
            (SAMPLES - 1, 0.0, "output 49999 is"),
            (unsampled, POISON as f32, "1 of 50000 outputs still hold the poison"),
            (unsampled, f32::NAN, "1 outputs are not finite"),
        ] {
            let mut wrong = right.clone();
            wrong[index] = value;
            let error = expected.check(&wrong, 1e-6).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
        assert!(expected.check(&right[1..], 1e-6).is_err());
    }
}
