//! SciPy's own answers, from `tests/fixtures/generate.py`, on every backend and by the reference.

use approx::assert_abs_diff_eq;
use firnace::design::{
    Band, Window, butterworth, firwin, gaussian, gaussian_derivative, kaiserord, notch,
};
use firnace::ndarray::{Array2, ArrayD, Axis};
use firnace::reference::ReferenceNd;
use firnace::{Complex, Edge, Fir, FirNd, Method, Mode, Padding, Separable};

use crate::common::{
    Case, METHODS, Value, devices, on_each, relative_l2, separable_reference, widened,
};

/// Two `f64` implementations of one formula agree to this, relative to values near 1.
const AGREEMENT: f64 = 1e-14;

/// A line of the file: the name of a SciPy function, then `key=value` fields.
#[derive(Clone, Copy)]
struct Fixture(&'static str);

fn fixtures(calls: &[&str]) -> Vec<Fixture> {
    let of_call = |call: &&str| {
        let lines = include_str!("../fixtures/scipy.txt").lines();
        let found: Vec<_> =
            lines.filter(|line| line.split(' ').next() == Some(call)).map(Fixture).collect();
        assert!(!found.is_empty(), "no fixture for {call}");
        found
    };
    calls.iter().flat_map(of_call).collect()
}

impl Fixture {
    fn call(self) -> &'static str {
        self.0.split(' ').next().unwrap()
    }

    fn field(self, key: &str) -> Option<&'static str> {
        self.0.split(' ').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    fn number<N: std::str::FromStr<Err: std::fmt::Debug>>(self, key: &str) -> N {
        self.field(key).unwrap().parse().unwrap()
    }

    fn array<T: Value>(self, key: &str) -> Vec<T> {
        self.field(key)
            .unwrap()
            .split(',')
            .map(|number| T::rounded(number.parse().unwrap()))
            .collect()
    }

    fn band(self) -> Band {
        match (self.field("pass_zero").unwrap(), &self.array("cutoff")[..]) {
            ("lowpass", &[cutoff]) => Band::Lowpass(cutoff),
            ("highpass", &[cutoff]) => Band::Highpass(cutoff),
            ("bandpass", &[low, high]) => Band::Bandpass(low, high),
            ("bandstop", &[low, high]) => Band::Bandstop(low, high),
            other => panic!("unknown band {other:?}"),
        }
    }

    fn is_complex(self) -> bool {
        self.field("x").unwrap().contains('j')
    }

    /// The settings that stand for this call, with the taps in field `taps`.
    fn case(self, taps: &str) -> Case {
        let case = Case {
            correlate: self.call().starts_with("correlate"),
            ..Case::new(&self.array::<Complex<f64>>(taps))
        };
        let (mode, edge) = match (self.call(), self.field("mode")) {
            ("lfilter", _) => (Mode::Causal, Edge::Zero),
            ("upfirdn", _) => {
                return Case {
                    mode: Mode::Full,
                    edge: self.edge(),
                    up: self.number("up"),
                    down: self.number("down"),
                    ..case
                };
            }
            (_, Some("full")) => (Mode::Full, Edge::Zero),
            (_, Some("same")) => (Mode::Same, Edge::Zero),
            (_, Some("valid")) => (Mode::Valid, Edge::Zero),
            _ => (Mode::Centered { origin: self.number("origin") }, self.edge()),
        };
        Case { mode, edge, ..case }
    }

    fn edge(self) -> Edge<Complex<f64>> {
        match (self.call(), self.field("mode").unwrap()) {
            (_, "constant") => Edge::Constant(self.number("cval")),
            (_, "wrap") => Edge::Wrap,
            ("upfirdn", "edge") | (_, "nearest") => Edge::Nearest,
            ("upfirdn", "reflect") | (_, "mirror") => Edge::Mirror,
            ("upfirdn", "symmetric") | (_, "reflect") => Edge::Reflect,
            (_, other) => panic!("unknown mode {other}"),
        }
    }
}

for_each_type!(filters, kernels, resample_poly, separable_filters);

/// The inputs are small integers, so SciPy's answers are exact, and the direct method must equal them.
fn filters<T: Value>() {
    let devices = devices();
    let all =
        fixtures(&["convolve", "correlate", "convolve1d", "correlate1d", "lfilter", "upfirdn"]);
    for fixture in all.into_iter().filter(|fixture| fixture.is_complex() == T::COMPLEX) {
        let (case, signal, answer) =
            (fixture.case("h"), fixture.array::<T>("x"), fixture.array::<T>("y"));
        let expected = case.expect(&signal);
        assert_eq!(expected.exact, widened(&answer), "the reference on {}", fixture.0);
        for &method in case.methods() {
            on_each(&devices, |device| {
                let found = case.fir(method).plan(device).unwrap().apply(&signal).unwrap();
                expected.check(&found, method, format_args!("{device} on {}", fixture.0));
                assert!(
                    method == Method::Fft || found == answer,
                    "{device} on {}: {found:?}",
                    fixture.0
                );
                found
            });
        }
    }
}

#[test]
fn one_line_functions() {
    type C = Complex<f64>;
    for fixture in fixtures(&["convolve", "correlate", "upfirdn", "resample_poly"]) {
        let (signal, answer) = (fixture.array::<C>("x"), fixture.array::<C>("y"));
        let found = match fixture.call() {
            "convolve" => {
                firnace::convolve(&signal, &fixture.array::<C>("h"), fixture.case("h").mode)
            }
            "correlate" => {
                firnace::correlate(&signal, &fixture.array::<C>("h"), fixture.case("h").mode)
            }
            "upfirdn" if fixture.edge() != Edge::Constant(C::ZERO) => continue,
            "upfirdn" => firnace::upfirdn(
                &fixture.array::<C>("h"),
                &signal,
                fixture.number("up"),
                fixture.number("down"),
            ),
            _ => firnace::resample_poly(&signal, fixture.number("up"), fixture.number("down")),
        };
        assert!(relative_l2(&found.unwrap(), &answer) <= AGREEMENT, "{}", fixture.0);
    }
}

fn resample_poly<T: Value>() {
    for fixture in fixtures(&["resample_poly"])
        .into_iter()
        .filter(|fixture| fixture.is_complex() == T::COMPLEX)
    {
        let fir = Fir::resample_poly(fixture.number("up"), fixture.number("down")).unwrap();
        on_each(&devices(), |device| {
            let found = fir.plan(device).unwrap().apply(&fixture.array::<T>("x")).unwrap();
            let error = relative_l2(&widened(&found), &fixture.array("y"));
            assert!(error <= T::FFT_L2, "{device} errs by {error:e} on {}", fixture.0);
            found
        });
    }
}

fn kernels<T: Value>() {
    for fixture in fixtures(&["convolve_nd", "correlate_nd"])
        .into_iter()
        .filter(|fixture| fixture.is_complex() == T::COMPLEX)
    {
        let indices = |key| {
            fixture.array::<f64>(key).into_iter().map(|index| index as usize).collect::<Vec<_>>()
        };
        let input = ArrayD::from_shape_vec(indices("shape"), fixture.array::<T>("x")).unwrap();
        let taps = ArrayD::from_shape_vec(indices("kernel"), fixture.array::<T>("h")).unwrap();
        let axes: Vec<_> = indices("axes").into_iter().map(Axis).collect();
        let (mut fir, mut reference) =
            (FirNd::new(taps.view()).unwrap(), ReferenceNd::new(taps.view(), &axes));
        if fixture.field("origin").is_some() {
            let origins: Vec<_> =
                fixture.array::<f64>("origin").into_iter().map(|origin| origin as isize).collect();
            fir = fir.centered(&origins).complex_edge(fixture.edge());
            reference = reference.centered(&origins).complex_edge(fixture.edge());
        } else {
            (fir, reference) =
                (fir.mode(fixture.case("h").mode), reference.mode(fixture.case("h").mode));
        }
        if fixture.call().starts_with("correlate") {
            (fir, reference) = (fir.correlate(), reference.correlate());
        }
        let answer = fixture.array::<Complex<f64>>("y");
        assert!(
            reference.apply(input.view()).unwrap().iter().eq(&answer),
            "the reference on {}",
            fixture.0
        );
        for (method, bound) in METHODS.into_iter().zip([0.0, T::FFT_L2]) {
            on_each(&devices(), |device| {
                let plan = fir.clone().method(method).plan::<T>(&axes, device).unwrap();
                let found: Vec<T> = plan.apply(input.view()).unwrap().into_iter().collect();
                assert!(
                    relative_l2(&widened(&found), &answer) <= bound,
                    "{device}, {method:?} on {}",
                    fixture.0
                );
                found
            });
        }
    }
}

fn separable_filters<T: Value>() {
    for fixture in fixtures(&["convolve1d_twice"])
        .into_iter()
        .filter(|fixture| fixture.is_complex() == T::COMPLEX)
    {
        let cases = [fixture.case("h0"), fixture.case("h1")];
        let image = Array2::from_shape_vec(
            (fixture.number("rows"), fixture.number("columns")),
            fixture.array::<T>("x"),
        )
        .unwrap();
        let answer = fixture.array::<Complex<f64>>("y");
        assert!(
            separable_reference(&cases, &image).iter().eq(&answer),
            "the reference on {}",
            fixture.0
        );
        for (method, bound) in METHODS.into_iter().zip([0.0, 2.0 * T::FFT_L2]) {
            on_each(&devices(), |device| {
                let filter =
                    Separable::new(&cases[0].fir(method), &cases[1].fir(method), device).unwrap();
                let found: Vec<T> = filter.apply(image.view()).unwrap().iter().copied().collect();
                assert!(
                    relative_l2(&widened(&found), &answer) <= bound,
                    "{device}, {method:?} on {}",
                    fixture.0
                );
                found
            });
        }
    }
}

#[test]
fn designs() {
    for fixture in fixtures(&["firwin", "gaussian"]) {
        let found = if fixture.call() == "gaussian" {
            gaussian(fixture.number("sigma"), fixture.number("truncate"))
        } else {
            let window = match fixture.field("window").unwrap() {
                "hamming" => Window::Hamming,
                "hann" => Window::Hann,
                "blackman" => Window::Blackman,
                _ => Window::Kaiser { beta: fixture.number("beta") },
            };
            firwin(fixture.number("numtaps"), fixture.band(), window, fixture.number("fs"))
        };
        assert_abs_diff_eq!(found.unwrap()[..], fixture.array::<f64>("y")[..], epsilon = AGREEMENT);
    }
    for fixture in fixtures(&["kaiserord"]) {
        let (len, beta) =
            kaiserord(fixture.number("ripple"), fixture.number("width"), 2.0).unwrap();
        assert_eq!(len, fixture.number::<usize>("numtaps"), "{}", fixture.0);
        assert_abs_diff_eq!(beta, fixture.number::<f64>("beta"), epsilon = AGREEMENT);
    }
}

#[test]
fn sections_and_derivatives() {
    for fixture in fixtures(&["butter"]) {
        let sections = butterworth(fixture.number("order"), fixture.band(), 8000.0).unwrap();
        for (hertz, answer) in
            fixture.array::<f64>("at").into_iter().zip(fixture.array::<Complex<f64>>("y"))
        {
            let delay = Complex::cis(-std::f64::consts::TAU * hertz / 8000.0);
            let at = |terms: &[f64]| terms[0] + delay * (terms[1] + delay * terms[2]);
            let gain: Complex<f64> =
                sections.iter().map(|row| at(&row[..3]) / at(&row[3..])).product();
            assert!(
                (gain - answer).norm() <= 1e-10 * answer.norm() + 1e-30,
                "{gain} at {hertz}: {}",
                fixture.0
            );
        }
    }
    for fixture in fixtures(&["iirnotch", "gaussian_derivative"]) {
        let number = |key| fixture.number::<f64>(key);
        let found = match fixture.call() {
            "iirnotch" => {
                notch(number("frequency"), number("quality"), 8000.0).map(Vec::into_flattened)
            }
            _ => gaussian_derivative(number("sigma"), fixture.number("order"), number("truncate")),
        };
        assert_abs_diff_eq!(found.unwrap()[..], fixture.array::<f64>("y")[..], epsilon = AGREEMENT);
    }
}

for_each_type!(recursive_filters);

fn recursive_filters<T: Value>() {
    fn filter<H: Value>(fixture: Fixture) -> Fir {
        let fir = match fixture.field("sos") {
            Some(_) => Fir::sections(fixture.array::<H>("sos").as_chunks().0),
            None => Fir::recursive(&fixture.array::<H>("b"), &fixture.array("a")),
        };
        let fir =
            fir.unwrap().rate(1, fixture.field("down").map_or(1, |down| down.parse().unwrap()));
        let padding = match fixture.field("padtype") {
            None => return fir,
            Some("odd") => Padding::Odd,
            Some("even") => Padding::Even,
            Some("constant") => Padding::Constant,
            Some(_) => Padding::None,
        };
        fir.zero_phase(padding, fixture.field("padlen").unwrap().parse().ok())
    }

    let calls = fixtures(&["sosfilt", "sosfiltfilt", "lfilter_ba", "filtfilt"]);
    for fixture in calls.into_iter().filter(|fixture| T::COMPLEX || !fixture.is_complex()) {
        let fir = if fixture.is_complex() {
            filter::<Complex<f64>>(fixture)
        } else {
            filter::<f64>(fixture)
        };
        on_each(&devices(), |device| {
            let found = fir.plan::<T>(device).unwrap().apply(&fixture.array("x")).unwrap();
            let error = relative_l2(&widened(&found), &fixture.array("y"));
            // The answers have 13 decimals.
            assert!(error <= (2.0 * T::FFT_L2).max(1e-13), "{error:e} on {device}: {}", fixture.0);
            found
        });
    }
}
