//! Baked and hand-written kernels in the simulator. Their PTX would need a device toolchain, so it
//! is `examples/custom-kernel` that runs such kernels on a GPU.

#![allow(unsafe_code, reason = "the simulator checks every launch")]

use firnace::ndarray::{Array2, Axis};
use firnace::{Device, DeviceBuffer, Error, Fir, LoadedKernel, Method, Mode, Polynomial};
use firnace_kernels::{
    BakedFilter, Footprint, Shape, Span, Thread, View, baked_filter, baked_polynomial, kernels,
    layout,
};

use crate::common::{Case, EDGES, MODES, Value, assert_same_bits, card, noise};

const fn ramp<const N: usize>() -> [f64; N] {
    let (mut taps, mut index) = ([0.0; N], 0);
    while index < N {
        taps[index] = (index as f64 - 20.0) / 7.0;
        index += 1;
    }
    taps
}

baked_filter!(static ONE: f32 = [0.3]);
baked_filter!(static SIX: f32 = [0.5, 0.0, -0.1, 2.0, 0.7, -3.0]);
baked_filter!(static RAMP: f64 = ramp::<37>());
baked_polynomial!(static CUBIC: f32 = [0.5, -0.1, 2.0, 0.7]);

fn baked<R: Value<Real = R>>(filter: &'static BakedFilter<R>) -> Fir {
    // SAFETY: there is no PTX to be wrong.
    unsafe { Fir::baked(filter, |_| None) }.unwrap()
}

fn check_every_mode_and_edge<R: Value<Real = R>>(filter: &'static BakedFilter<R>) {
    let device = Device::simulator();
    for (index, (mode, edge)) in MODES.into_iter().flat_map(|m| EDGES.map(|e| (m, e))).enumerate() {
        let case = Case { mode, edge, ..Case::new(filter.taps()) };
        let plan = case.configure(baked(filter), Method::Direct).plan::<R>(&device).unwrap();
        let stock = case.fir(Method::Direct).plan::<R>(&device).unwrap();
        for len in [1 + index, 2545 + index] {
            let (signal, context) = (noise::<R>(len, 5), format!("{len} samples, {case:?}"));
            assert!(plan.explain(len).unwrap().to_string().contains(filter.name()), "{context}");
            let found = plan.apply(&signal).unwrap();
            case.expect_some(&signal, 64).check(&found, Method::Direct, &context);
            assert_same_bits(&found, &stock.apply(&signal).unwrap(), &context);
        }
    }
}

#[test]
fn a_baked_filter_takes_every_mode_and_edge() {
    check_every_mode_and_edge(&ONE);
    check_every_mode_and_edge(&SIX);
    check_every_mode_and_edge(&RAMP);
}

#[test]
fn calls_that_the_baked_kernel_cannot_do_get_the_same_taps() {
    let image = Array2::from_shape_vec((9, 131), noise::<f32>(9 * 131, 6)).unwrap();
    type Configure = fn(Fir) -> Fir;
    let settings: [(Configure, usize, bool); 6] = [
        (|fir| fir, 1, true),
        (|fir| fir, 0, false),
        (Fir::correlate, 1, false),
        (|fir| fir.rate(1, 3), 1, false),
        (|fir| fir.rate(2, 1), 1, false),
        (|fir| fir.method(Method::Fft), 1, false),
    ];
    for (configure, axis, is_baked) in settings {
        let stock = Fir::new(SIX.taps()).unwrap().method(Method::Direct);
        let [plan, stock] =
            [baked(&SIX), stock].map(|fir| configure(fir).plan(&Device::simulator()).unwrap());
        let explanation = plan.explain_axis(image.shape(), Axis(axis)).unwrap().to_string();
        assert_eq!(explanation.contains("SIX"), is_baked, "{explanation}");
        let [found, expected] =
            [plan, stock].map(|plan| plan.apply_axis(image.view(), Axis(axis)).unwrap());
        assert_eq!(found, expected, "{explanation}");
    }
    for device in [Device::simulator(), Device::cpu()] {
        let wider = baked(&SIX).mode(Mode::Full).plan::<f64>(&device).unwrap();
        assert!(
            wider
                .apply(&[1.0])
                .unwrap()
                .into_iter()
                .eq(SIX.taps().iter().map(|&tap| f64::from(tap)))
        );
    }
}

#[test]
fn a_baked_filter_streams_and_keeps_its_zero_taps() {
    let mut signal = noise::<f32>(40, 7);
    signal[10] = f32::NAN;
    let plan = baked(&SIX).mode(Mode::Causal).plan::<f32>(&Device::simulator()).unwrap();
    let whole = plan.apply(&signal).unwrap();
    assert!((0..40).filter(|&at| whole[at].is_nan()).eq(10..16));

    let mut stream = plan.streaming(1).unwrap();
    let pushed = Vec::from_iter(signal.chunks(7).flat_map(|chunk| stream.push(chunk).unwrap()));
    assert_same_bits(&pushed, &whole, "streamed");
}

#[test]
fn a_baked_polynomial_equals_the_stock_one() {
    let points = noise::<f32>(5000, 8);
    let expected = Polynomial::new(CUBIC.coefficients(), &Device::cpu()).unwrap().apply(&points);
    for (device, is_baked) in [(Device::simulator(), true), (Device::cpu(), false)] {
        // SAFETY: there is no PTX to be wrong.
        let polynomial = unsafe { Polynomial::baked(&CUBIC, |_| None, &device) }.unwrap();
        assert_eq!(polynomial.explain(5000).unwrap().to_string().contains("CUBIC"), is_baked);
        assert_eq!(polynomial.apply(&points), expected);
    }
}

#[test]
fn ptx_saved_with_another_version_is_passed_over() {
    let device = Device::simulator();
    for (stamp, is_baked) in [(layout::STAMP, true), (!layout::STAMP, false)] {
        let ptx = format!("{{\r\n// firnace-layout {stamp}\r\n}}");
        // SAFETY: the simulator runs no PTX.
        let (fir, polynomial) = unsafe {
            (Fir::baked(&SIX, |_| Some(&ptx)), Polynomial::baked(&CUBIC, |_| Some(&ptx), &device))
        };
        let plan = fir.unwrap().mode(Mode::Full).plan::<f32>(&device).unwrap();
        assert_eq!(plan.explain(1).unwrap().to_string().contains("SIX"), is_baked);
        assert_eq!(plan.apply(&[1.0]).unwrap(), SIX.taps());
        assert_eq!(polynomial.unwrap().explain(1).unwrap().to_string().contains("CUBIC"), is_baked);
    }
}

fn count(thread: impl Thread, &output: &Span<u32>) {
    thread.global(output).store(thread.index(), thread.index());
}

kernels! {
    static COUNT: Span<u32> = count, threads = 8;
}

#[test]
fn a_loaded_kernel_runs_and_its_mistakes_are_errors() {
    let device = Device::simulator();
    let kernel = LoadedKernel::new(&COUNT, |_| None, &device).unwrap();
    let mut output = DeviceBuffer::zeroed(&device, 5).unwrap();
    let span = output.slice_mut(1..).unwrap().span().unwrap();
    let launch = |threads| {
        let shape = Shape::new(1, threads);
        // SAFETY: in the simulator.
        unsafe { kernel.launch(shape, &span, &[Footprint::of(span)]) }
    };
    launch(4).unwrap();
    assert_eq!(output.to_vec().unwrap(), [0, 0, 1, 2, 3]);

    let fault = launch(5).unwrap_err().to_string();
    assert!(fault.contains("thread 4") && fault.contains(file!()), "{fault}");
    assert!(matches!(launch(9), Err(Error::KernelRefused { kernel: "COUNT", .. })));
}

fn conjugate(thread: impl Thread, &data: &Span<firnace_kernels::Complex<f64>>) {
    let data = thread.global(data);
    data.store(thread.index(), data.load(thread.index()).conj());
}

kernels! {
    static CONJUGATE: Span<firnace_kernels::Complex<f64>> = conjugate, threads = 8;
}

#[test]
fn a_complex_buffer_reaches_a_kernel_by_a_cast() {
    let (device, values) = (Device::simulator(), noise::<firnace::Complex<f64>>(8, 9));
    let mut buffer = DeviceBuffer::from_slice(&device, &values).unwrap();
    let span = buffer.view_mut().span().unwrap().cast();
    let kernel = LoadedKernel::new(&CONJUGATE, |_| None, &device).unwrap();
    // SAFETY: in the simulator.
    unsafe { kernel.launch(Shape::new(1, 8), &span, &[Footprint::of(span)]) }.unwrap();
    assert!(buffer.to_vec().unwrap().into_iter().eq(values.iter().map(firnace::Complex::conj)));
}

#[test]
fn the_cpu_takes_no_kernels() {
    let cpu = Device::cpu();
    assert!(matches!(LoadedKernel::new(&COUNT, |_| None, &cpu), Err(Error::Unsupported { .. })));
    assert!(DeviceBuffer::<u32>::zeroed(&cpu, 1).unwrap().view().span().is_err());
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_loaded_wrongly_on_purpose_are_refused() {
    let card = card();
    let missing = LoadedKernel::new(&COUNT, |_| None, &card).unwrap_err().to_string();
    assert!(missing.contains("COUNT") && missing.contains("no PTX"), "{missing}");
    let garbled = LoadedKernel::new(&COUNT, |_| Some("not PTX"), &card);
    assert!(matches!(garbled, Err(Error::Cuda { .. })), "{garbled:?}");
    assert!(baked(&SIX).plan::<f32>(&card).unwrap().apply(&[1.0]).is_err());
}
