//! Settings for spectra, with their outputs by the definition.

use firnace::ndarray::{Array2, Array3, Array4, ArrayD, ArrayView1, ArrayView3, Axis, stack};
use firnace::reference::{Reference, spectrum, widen};
use firnace::{Complex, Detrend, Device, Edge, Mode, Sample, Spectra, SpectraPlan, Stored};

use crate::common::{Value, assert_same_bits, noise};

pub type C64 = Complex<f64>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    Stft,
    Magnitude,
    Power,
    Bands,
    Welch,
    WelchOfBands,
    Cross,
    Csd,
}

pub const OUTPUTS: [Output; 8] = {
    use Output::*;
    [Stft, Magnitude, Power, Bands, Welch, WelchOfBands, Cross, Csd]
};
pub const DETRENDS: [Detrend; 3] = [Detrend::None, Detrend::Constant, Detrend::Linear];
const BANDS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub len: usize,
    pub hop: usize,
    pub size: usize,
    pub detrend: Detrend,
    pub mode: Mode,
    pub edge: Edge<f64>,
    pub is_two_sided: bool,
    pub output: Output,
}

impl Case {
    pub fn new(len: usize, hop: usize, output: Output) -> Self {
        let (detrend, mode, edge) = (Detrend::None, Mode::Valid, Edge::Zero);
        Self { len, hop, size: len, detrend, mode, edge, is_two_sided: false, output }
    }

    /// Positive, and with no symmetry that could hide a reversal.
    pub fn window(&self) -> Vec<f64> {
        noise::<f64>(self.len, 1).into_iter().map(|value| 1.0 + value / 2.0).collect()
    }

    pub fn spectra(&self) -> Spectra {
        let spectra = Spectra::new(&self.window()).unwrap().hop(self.hop).size(self.size);
        let spectra = spectra.detrend(self.detrend).mode(self.mode).edge(self.edge);
        if self.is_two_sided { spectra.two_sided() } else { spectra }
    }

    fn bins<T: Value>(&self) -> usize {
        if T::COMPLEX || self.is_two_sided { self.size } else { self.size / 2 + 1 }
    }

    /// Overlapping runs of bins, and a band of zeros.
    fn weights(bins: usize) -> Array2<f64> {
        Array2::from_shape_fn((BANDS, bins), |(band, bin)| {
            let is_inside = band > 0 && (band - 1..band + 1).contains(&(bin * BANDS / bins));
            f64::from(is_inside) / (1 + bin % 3) as f64
        })
    }

    /// The samples of each frame of a line.
    fn frames(&self, line: ArrayView1<'_, C64>) -> Vec<Vec<C64>> {
        let (line, edge) = (line.to_vec(), self.edge.map(C64::from));
        let lead = match self.mode {
            Mode::Valid => 0,
            Mode::Full | Mode::Causal => self.len - 1,
            _ => self.len / 2,
        };
        let count = Reference::new(&vec![1.0; self.len])
            .mode(self.mode)
            .rate(1, self.hop)
            .apply(&line)
            .unwrap()
            .len();
        let sample = |index: i64| {
            let len = line.len() as i64;
            let folded = |period: i64, turn: i64| {
                let index = index.rem_euclid(period.max(1));
                line[if index < len { index } else { turn - index } as usize]
            };
            match edge {
                _ if (0..len).contains(&index) => line[index as usize],
                Edge::Constant(value) => value,
                Edge::Nearest => line[index.clamp(0, len - 1) as usize],
                Edge::Reflect => folded(2 * len, 2 * len - 1),
                Edge::Mirror => folded(2 * len - 2, 2 * len - 2),
                Edge::Wrap => folded(len, 0),
                _ => C64::ZERO,
            }
        };
        (0..count)
            .map(|frame| {
                (0..self.len).map(|n| sample((frame * self.hop + n) as i64 - lead as i64)).collect()
            })
            .collect()
    }

    /// For each frame and bin, its value and the size that its rounding errors go by.
    ///
    /// That is the frame's largest bin, before any slope is subtracted. The error of a mean goes by the spread of the
    /// samples around it, and has the spectrum of the window.
    fn spectra_of<T: Value>(&self, line: ArrayView1<'_, T>) -> Vec<Vec<(C64, f64)>> {
        let (window, detrends) = (self.window(), self.detrend != Detrend::None);
        let of = |frame: &[C64], detrend| spectrum(frame, detrend, &window, self.size);
        let leaks = of(&vec![f64::from(detrends).into(); self.len], Detrend::None);
        let of_frame = |frame: Vec<C64>| {
            let bins = of(&frame, self.detrend);
            let centred = if self.detrend == Detrend::Linear {
                of(&frame, Detrend::Constant)
            } else {
                bins.clone()
            };
            let peak = centred.iter().map(|bin| bin.norm()).fold(0.0, f64::max);
            let spread = centred.iter().map(|bin| bin.norm()).fold(0.0, f64::hypot)
                / ((self.size * self.len) as f64).sqrt();
            let sizes = leaks.iter().map(|leak| peak + spread * leak.norm() / 8.0);
            bins.into_iter().zip(sizes).take(self.bins::<T>()).collect()
        };
        self.frames(line.mapv(widen).view()).into_iter().map(of_frame).collect()
    }

    /// The outputs and their bounds, with the shape `(outer, rows, inner, width)`.
    fn expected<T: Value>(&self, [first, second]: [ArrayView3<'_, T>; 2]) -> Array4<(C64, f64)> {
        let (outer, _, inner) = first.dim();
        let weights = Self::weights(self.bins::<T>());
        let rows_of = |line: usize| {
            let of = |signal: ArrayView3<'_, T>| {
                self.spectra_of(signal.index_axis(Axis(0), line / inner).column(line % inner))
            };
            let (own, is_cross) = (of(first), matches!(self.output, Output::Cross | Output::Csd));
            let others = if is_cross { of(second) } else { own.clone() };
            let row = |(bins, others): (Vec<(C64, f64)>, Vec<_>)| {
                let value = |(&(bin, size), &(other, other_size)): (&(C64, f64), &(C64, f64))| {
                    let error = 16.0 * T::EPSILON * size;
                    match self.output {
                        Output::Stft => (bin, error),
                        Output::Magnitude => (bin.norm().into(), error),
                        _ => (bin.conj() * other, 2.0 * error * other_size),
                    }
                };
                let row: Vec<_> = bins.iter().zip(&others).map(value).collect();
                if !matches!(self.output, Output::Bands | Output::WelchOfBands) {
                    return row;
                }
                let band = |weights: ArrayView1<'_, f64>| {
                    row.iter().zip(weights).fold((C64::ZERO, 0.0), |sum, (bin, weight)| {
                        (sum.0 + bin.0 * weight, sum.1 + bin.1 * weight)
                    })
                };
                weights.rows().into_iter().map(band).collect()
            };
            let rows: Vec<Vec<_>> = own.into_iter().zip(others).map(row).collect();
            if !matches!(self.output, Output::Welch | Output::WelchOfBands | Output::Csd) {
                return rows;
            }
            let count = rows.len() as f64;
            let mean = |bin: usize| {
                rows.iter().fold((C64::ZERO, 0.0), |sum, row| {
                    (sum.0 + row[bin].0 / count, sum.1 + row[bin].1 / count)
                })
            };
            vec![(0..rows[0].len()).map(mean).collect()]
        };
        let lines: Vec<_> = (0..outer * inner).map(rows_of).collect();
        Array4::from_shape_fn(
            (outer, lines[0].len(), inner, lines[0][0].len()),
            |(outer, row, column, bin)| lines[outer * inner + column][row][bin],
        )
    }

    /// The outputs for an array of shape `(outer, samples, inner)`, and a second for a cross spectrum.
    pub fn run<T: Value>(
        &self,
        device: &Device,
        [first, second]: [ArrayView3<'_, T>; 2],
    ) -> (Vec<C64>, String) {
        fn run<T: Sample, O: Sample + Stored>(
            plan: firnace::Result<SpectraPlan<T, T, O>>,
            input: ArrayD<T>,
        ) -> (Vec<C64>, String) {
            let (plan, axis) = (plan.unwrap(), Axis(input.ndim() - 2));
            let outputs = plan.apply_axis(input.view(), axis).unwrap();
            (
                outputs.into_iter().map(widen).collect(),
                plan.explain(input.shape(), axis).unwrap().to_string(),
            )
        }
        let (spectra, one) = (self.spectra(), first.to_owned().into_dyn());
        let banded = || self.spectra().bands(Self::weights(self.bins::<T>()).view()).unwrap();
        let both = || stack(Axis(0), &[first.view(), second.view()]).unwrap().into_dyn();
        match self.output {
            Output::Stft => run(spectra.stft(device), one),
            Output::Magnitude => run(spectra.magnitude(device), one),
            Output::Power => run(spectra.power(device), one),
            Output::Bands => run(banded().power(device), one),
            Output::Welch => run(spectra.welch(device), one),
            Output::WelchOfBands => run(banded().welch(device), one),
            Output::Cross => run(spectra.cross(device), both()),
            Output::Csd => run(spectra.csd(device), both()),
        }
    }

    /// Judges each output by its own frame, and demands the same bits from a GPU as from the simulator before it.
    #[track_caller]
    pub fn check<T: Value>(&self, devices: &[Device], signal: &Array3<T>) {
        let other = Array3::from_shape_vec(signal.dim(), noise::<T>(signal.len(), 2)).unwrap();
        let (signals, mut simulated) = ([signal.view(), other.view()], None);
        let expected = self.expected(signals);
        for device in devices {
            let (found, how) = self.run(device, signals);
            let context = format!("{self:?} on {:?} by {how}", signal.dim());
            assert_eq!(found.len(), expected.len(), "{context}");
            for (&found, (index, &(exact, bound))) in found.iter().zip(expected.indexed_iter()) {
                let agrees = crate::common::agrees(found, exact, bound);
                assert!(agrees, "{context}: at {index:?}, {found} for {exact}, within {bound}");
            }
            match device.kind() {
                firnace::DeviceKind::Simulator => simulated = Some(found),
                firnace::DeviceKind::Cuda => simulated
                    .iter()
                    .for_each(|simulated| assert_same_bits(&found, simulated, &context)),
                _ => {}
            }
        }
    }
}

pub fn noisy<T: Value>(shape: [usize; 3], seed: u64) -> Array3<T> {
    Array3::from_shape_vec(shape, noise(shape.iter().product(), seed)).unwrap()
}
