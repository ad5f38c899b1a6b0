//! One description of a filter for both the library and the reference, and the promised error bounds.

use std::fmt::{self, Display};

use firnace::ndarray::Array2;
use firnace::reference::{Reference, widen};
use firnace::{Complex, Edge, Fir, Method, Mode, Sample};

use super::values::{Value, agrees, relative_l2, widened};

/// The "small multiple" in the bound on one output of an FFT.
const FFT_MULTIPLE: f64 = 2.0;
/// No backend uses a shorter transform, so the bound below is never looser than the promise.
const SMALLEST_TRANSFORM: usize = 32;
/// The norm of fewer outputs is too much a matter of luck to divide by.
const FEWEST_FOR_L2: usize = 64;

/// A filter. Its taps and its constant must be exact in the sample type that it is used with.
#[derive(Clone, Debug)]
pub struct Case {
    pub taps: Vec<Complex<f64>>,
    pub mode: Mode,
    pub edge: Edge<Complex<f64>>,
    pub correlate: bool,
    pub up: usize,
    pub down: usize,
}

impl Case {
    /// Mode Same and no other setting. Change them as in `Case { mode, ..Case::new(&taps) }`.
    pub fn new<H: Sample>(taps: &[H]) -> Self {
        Self {
            taps: widened(taps),
            mode: Mode::Same,
            edge: Edge::Zero,
            correlate: false,
            up: 1,
            down: 1,
        }
    }

    /// The taps are given as real numbers if they all are.
    pub fn fir(&self, method: Method) -> Fir {
        let fir = match self.taps.iter().all(|tap| tap.im == 0.0) {
            true => Fir::new(&self.taps.iter().map(|tap| tap.re).collect::<Vec<_>>()),
            false => Fir::new(&self.taps),
        };
        self.configure(fir.unwrap(), method)
    }

    /// Gives `fir` every setting but the taps.
    pub fn configure(&self, fir: Fir, method: Method) -> Fir {
        let fir =
            fir.mode(self.mode).complex_edge(self.edge).rate(self.up, self.down).method(method);
        if self.correlate { fir.correlate() } else { fir }
    }

    pub fn reference(&self) -> Reference {
        let reference = Reference::new(&self.taps)
            .mode(self.mode)
            .complex_edge(self.edge)
            .rate(self.up, self.down);
        if self.correlate { reference.correlate() } else { reference }
    }

    /// The methods that can be forced.
    pub fn methods(&self) -> &'static [Method] {
        if self.up > self.taps.len() { &[Method::Direct] } else { &super::METHODS }
    }

    /// What every output for `signal` should be.
    pub fn expect<T: Value>(&self, signal: &[T]) -> Expected {
        self.expect_some(signal, usize::MAX)
    }

    /// The same for about `count` outputs, spread evenly from the first to the last.
    pub fn expect_some<T: Value>(&self, signal: &[T], count: usize) -> Expected {
        Expected::new(self, &widened(signal), count, T::EPSILON, T::FFT_L2)
    }
}

impl Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { taps, mode, edge, correlate, up, down } = self;
        write!(
            formatter,
            "{} taps, {mode:?}, {edge:?}, correlate {correlate}, rate {up}/{down}",
            taps.len()
        )
    }
}

/// The outputs for one line, and how far each method may stray from them.
pub struct Expected {
    description: String,
    len: usize,
    indices: Vec<usize>,
    pub exact: Vec<Complex<f64>>,
    /// `K eps sum |h||x|` for each output, and `sqrt(2)` times that under complex taps.
    pub direct_bounds: Vec<f64>,
    /// `2 eps log2(L) |h|2 |x|2`.
    pub fft_bound: f64,
    fft_l2: Option<f64>,
}

impl Expected {
    fn new(case: &Case, signal: &[Complex<f64>], count: usize, epsilon: f64, fft_l2: f64) -> Self {
        let (samples, taps) = (signal.len(), case.taps.len());
        let len = case.reference().output_len(samples).unwrap();
        let mut indices: Vec<_> = (0..len).step_by(len.div_ceil(count).max(1)).collect();
        indices.extend(len.checked_sub(1).filter(|last| indices.last() != Some(last)));
        let outputs = |reference: Reference, signal: &[Complex<f64>]| -> Vec<_> {
            indices
                .iter()
                .map(|&index| reference.output(samples, |i| signal[i], index).unwrap())
                .collect()
        };
        let magnitudes = |values: &[Complex<f64>]| {
            values.iter().map(|value| value.norm().into()).collect::<Vec<_>>()
        };
        let edge = case.edge.map(|value| value.norm().into());
        let magnitude_sums = outputs(
            Case { taps: magnitudes(&case.taps), edge, ..*case }.reference(),
            &magnitudes(signal),
        );

        let energies = |values: &[Complex<f64>]| {
            values
                .iter()
                .map(Complex::norm_sqr)
                .filter(|energy| energy.is_finite())
                .collect::<Vec<_>>()
        };
        let past_each_end = match case.edge {
            Edge::Zero => 0.0,
            Edge::Constant(value) => energies(&[value]).iter().sum(),
            _ => energies(signal).into_iter().fold(0.0, f64::max),
        };
        let signal_energy =
            energies(signal).iter().sum::<f64>() + 2.0 * taps as f64 * past_each_end;
        let norms = (energies(&case.taps).iter().sum::<f64>() * signal_energy).sqrt();
        let parts: f64 = if case.taps.iter().any(|tap| tap.im != 0.0) { 2.0 } else { 1.0 };
        Self {
            description: format!("{samples} samples, {case}"),
            len,
            exact: outputs(case.reference(), signal),
            direct_bounds: magnitude_sums
                .iter()
                .map(|sum| parts.sqrt() * taps as f64 * epsilon * sum.re)
                .collect(),
            fft_bound: FFT_MULTIPLE
                * epsilon
                * (taps.max(SMALLEST_TRANSFORM) as f64).log2()
                * norms,
            fft_l2: (samples >= FEWEST_FOR_L2 && indices.len() >= FEWEST_FOR_L2).then_some(fft_l2),
            indices,
        }
    }

    /// Checks what holds for any input: the length, where outputs are not finite, and each one's error.
    ///
    /// `method` is the one that ran, so not `Auto`.
    #[track_caller]
    pub fn check<T: Value>(&self, found: &[T], method: Method, context: impl Display) {
        self.check_each(&widened(found), method, &context);
    }

    /// Also checks an FFT's relative L2 error, which is promised when samples and taps are noise.
    #[track_caller]
    pub fn check_noise<T: Value>(&self, found: &[T], method: Method, context: impl Display) {
        let found = widened(found);
        self.check_each(&found, method, &context);
        let pairs = self.indices.iter().zip(&self.exact).filter(|(_, exact)| exact.is_finite());
        let (found, exact): (Vec<_>, Vec<_>) =
            pairs.map(|(&index, &exact)| (found[index], exact)).unzip();
        if let (Method::Fft, Some(bound), FEWEST_FOR_L2..) = (method, self.fft_l2, found.len()) {
            let error = relative_l2(&found, &exact);
            assert!(
                error <= bound,
                "{context}, {}: the FFT's relative L2 error is {error:e}",
                self.description
            );
        }
    }

    #[track_caller]
    fn check_each(&self, found: &[Complex<f64>], method: Method, context: &dyn Display) {
        assert_ne!(method, Method::Auto, "ask the plan which method ran");
        let description = &self.description;
        assert_eq!(
            found.len(),
            self.len,
            "{context}, {method:?}, {description}: the number of outputs"
        );
        for ((&index, exact), &direct_bound) in
            self.indices.iter().zip(&self.exact).zip(&self.direct_bounds)
        {
            let (found, bound) =
                (found[index], if method == Method::Fft { self.fft_bound } else { direct_bound });
            assert!(
                agrees(found, *exact, bound),
                "{context}, {method:?}, {description}: output {index} is {found}, not {exact} within {bound:e}"
            );
        }
    }
}

/// The reference down the columns, then along the rows.
pub fn separable_reference<T: Value>(cases: &[Case; 2], image: &Array2<T>) -> Array2<Complex<f64>> {
    let pass = |case: &Case, image: Array2<Complex<f64>>| {
        let lines = image
            .columns()
            .into_iter()
            .flat_map(|line| case.reference().apply(&line.to_vec()).unwrap());
        let lines: Vec<_> = lines.collect();
        Array2::from_shape_vec((image.ncols(), lines.len() / image.ncols()), lines).unwrap()
    };
    pass(&cases[1], pass(&cases[0], image.mapv(widen)))
}
