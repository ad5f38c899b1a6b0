//! Bad input gets an error that holds the offending values, and leaves the output alone.

use firnace::ndarray::{Array1, Array2, Axis, aview1};
use firnace::{Complex, Device, DeviceBuffer, Edge, Error, Fir, Method, Mode, Separable};

use crate::common::devices;

fn three_taps() -> Fir {
    Fir::new(&[1.0, 2.0, 3.0]).unwrap()
}

fn refusal(fir: Fir) -> Error {
    fir.plan::<f32>(&Device::cpu()).unwrap_err()
}

#[track_caller]
fn assert_says(error: Error, parts: &[&str]) {
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

#[test]
fn taps_must_exist() {
    assert_eq!(Fir::new::<f32>(&[]).unwrap_err(), Error::NoTaps);
    assert_eq!(firnace::convolve::<f32, f32>(&[1.0], &[], Mode::Full), Err(Error::NoTaps));
    for shape in [(0, 3), (3, 0)] {
        assert_eq!(Fir::per_line(Array2::<f64>::zeros(shape).view()).unwrap_err(), Error::NoTaps);
        assert_eq!(Fir::bank(Array2::<f64>::zeros(shape).view()).unwrap_err(), Error::NoTaps);
    }
}

#[test]
fn taps_must_be_finite_in_the_plans_precision() {
    assert_says(Fir::new(&[1.0, f64::NAN]).unwrap_err(), &["tap 1", "NaN"]);
    assert_says(Fir::new(&[Complex::new(0.0, f32::INFINITY)]).unwrap_err(), &["tap 0", "inf"]);
    let huge = Fir::new(&[1.0, 1.0, 1e300]).unwrap().correlate();
    assert!(huge.plan::<f64>(&Device::cpu()).is_ok());
    assert_says(refusal(huge), &["tap 2", "1e300"]);
}

#[test]
fn an_origin_must_lie_in_the_filter() {
    let with = |origin| Fir::new(&[1.0; 4]).unwrap().mode(Mode::Centered { origin });
    for origin in [isize::MIN, -3, 2, isize::MAX] {
        assert!(
            matches!(refusal(with(origin)), Error::Origin { origin: found, taps: 4, .. } if found == origin)
        );
    }
    assert_says(refusal(with(2)), &["origin 2", "-2..=1"]);
}

#[test]
fn rates_are_checked() {
    for (up, down) in [(0, 3), (3, 0), (0, 0)] {
        let error = refusal(three_taps().rate(up, down));
        assert!(matches!(error, Error::Rate { up: p, down: q, .. } if (p, q) == (up, down)));
        assert_eq!(firnace::resample_poly(&[1.0], up, down), Err(error));
    }
    assert_says(refusal(three_taps().rate(Fir::MAX_RATE + 1, 1)), &["16777217", "16777216"]);
    assert_says(refusal(three_taps().rate(1, usize::MAX)), &["downsampling"]);
    assert!(matches!(Fir::resample_poly(Fir::MAX_RATE, 1), Err(Error::TooLarge { .. })));
    assert_eq!(firnace::resample_poly(&[1.5, -2.0], usize::MAX, usize::MAX).unwrap(), [1.5, -2.0]);
}

#[test]
fn settings_that_do_not_go_together_are_named() {
    assert_says(refusal(three_taps().rate(2, 1).mode(Mode::Valid)), &["Valid", "up = 2"]);
    assert_says(refusal(three_taps().rate(2, 1).mode(Mode::Centered { origin: 0 })), &["Centered"]);
    assert_says(refusal(three_taps().rate(4, 1).method(Method::Fft)), &["Fft", "up = 4"]);
    assert_says(refusal(Fir::new(&[Complex::new(1.0, 1.0)]).unwrap()), &["complex", "real"]);
    assert_says(
        refusal(three_taps().complex_edge(Edge::Constant(Complex::new(1.0, 2.0)))),
        &["1+2i"],
    );
    let separable = Separable::<f32>::new(
        &three_taps(),
        &Fir::bank(Array2::<f32>::ones([2, 3]).view()).unwrap(),
        &Device::cpu(),
    );
    assert_says(separable.unwrap_err(), &["separable", "rows of taps"]);
}

#[test]
fn a_wrong_output_is_refused_and_left_alone() {
    for device in devices() {
        let plan = three_taps().mode(Mode::Full).plan::<f32>(&device).unwrap();
        let mut output = [7.0; 5];
        assert_says(plan.apply_into(&[1.0; 4], &mut output).unwrap_err(), &["[5]", "[6]"]);
        assert_eq!(output, [7.0; 5]);

        let (image, mut filtered) = (Array2::ones((2, 4)), Array2::from_elem((6, 2), 7.0));
        let error = plan.apply_axis_into(image.view(), Axis(1), filtered.view_mut()).unwrap_err();
        assert_says(error, &["[6, 2]", "[2, 6]"]);
        let separable = Separable::new(&three_taps(), &three_taps(), &device).unwrap();
        assert_says(
            separable.apply_into(image.view(), filtered.view_mut()).unwrap_err(),
            &["[2, 4]"],
        );
        assert!(filtered.iter().all(|&value| value == 7.0));

        let input = DeviceBuffer::from_slice(&device, &[1.0; 4]).unwrap();
        let mut output = DeviceBuffer::from_slice(&device, &output).unwrap();
        assert_says(plan.enqueue(&input, &mut output).unwrap_err(), &["[5]", "[6]"]);
        for axis in [Axis(0), Axis(1), Axis(2)] {
            let (from, to) =
                (input.view_2d([2, 2], 2).unwrap(), output.view_2d_mut([2, 2], 2).unwrap());
            assert!(matches!(
                plan.enqueue_axis(from, axis, to),
                Err(Error::Shape { .. } | Error::Axis { .. })
            ));
        }
        assert_eq!(output.to_vec().unwrap(), [7.0; 5]);
    }
}

#[test]
fn axes_and_lines_must_match() {
    let (cpu, taps, image) =
        (Device::cpu(), Array2::<f32>::ones((3, 2)), Array2::<f32>::ones((4, 3)));
    let plan = three_taps().plan(&cpu).unwrap();
    assert!(matches!(
        plan.apply_axis(image.view(), Axis(2)),
        Err(Error::Axis { axis: 2, rank: 2, .. })
    ));
    assert!(matches!(plan.explain_axis(&[], Axis(0)), Err(Error::Axis { axis: 0, rank: 0, .. })));

    let per_line = Fir::per_line(taps.view()).unwrap().plan(&cpu).unwrap();
    assert!(matches!(
        per_line.apply_axis(image.view(), Axis(1)),
        Err(Error::Lines { filters: 3, lines: 4, .. })
    ));
    assert!(matches!(per_line.apply(&[1.0]), Err(Error::Lines { filters: 3, lines: 1, .. })));
    assert!(matches!(per_line.streaming(2), Err(Error::Lines { filters: 3, lines: 2, .. })));

    let bank = Fir::bank(taps.view()).unwrap().plan(&cpu).unwrap();
    assert_says(bank.apply_axis(aview1(&[1.0]), Axis(0)).unwrap_err(), &["bank", "1-D"]);
}

#[test]
fn sizes_that_cannot_be_are_errors_not_aborts() {
    let one = Array1::<f32>::ones(1);
    let endless = one.broadcast((1, Fir::MAX_TAPS + 1)).unwrap();
    assert_says(Fir::bank(endless).unwrap_err(), &["taps", "67108865"]);
    let countless = one.broadcast((1 << 40, 1 << 16)).unwrap();
    assert!(matches!(Fir::per_line(countless), Err(Error::OutOfHostMemory { .. })));

    for device in devices() {
        let plan = three_taps().mode(Mode::Full).plan::<f32>(&device).unwrap();
        assert!(matches!(plan.output_len(usize::MAX), Err(Error::TooLarge { .. })));
        assert!(matches!(plan.explain(usize::MAX / 4), Err(Error::TooLarge { .. })));
        assert!(matches!(
            plan.output_shape(&[1 << 40, 1 << 40, 2], Axis(2)),
            Err(Error::TooLarge { .. })
        ));
        assert!(matches!(plan.apply_axis(countless, Axis(1)), Err(Error::OutOfHostMemory { .. })));
        assert!(matches!(plan.streaming(usize::MAX), Err(Error::TooLarge { .. })));
        assert!(matches!(
            plan.streaming(1).unwrap().output_len(usize::MAX),
            Err(Error::TooLarge { .. })
        ));
        assert!(matches!(
            DeviceBuffer::<f32>::zeroed(&device, usize::MAX / 2),
            Err(Error::TooLarge { .. })
        ));
        let upsampler = three_taps().rate(Fir::MAX_RATE, 1).plan::<f32>(&device).unwrap();
        assert!(matches!(upsampler.output_len(1 << 40), Err(Error::TooLarge { .. })));
    }
}

#[test]
fn no_samples_give_no_outputs() {
    for device in devices() {
        let fir = three_taps().mode(Mode::Full);
        let plan = fir.plan::<f32>(&device).unwrap();
        let separable = Separable::new(&fir, &fir, &device).unwrap();
        assert_eq!(plan.apply(&[]).unwrap(), []);
        let mut buffers = [(); 2].map(|()| DeviceBuffer::zeroed(&device, 0).unwrap());
        let [input, output] = &mut buffers;
        plan.enqueue(&*input, &mut *output).unwrap();
        for (shape, along_rows, both) in [([0, 4], [0, 6], [0, 6]), ([4, 0], [4, 0], [6, 0])] {
            let image = Array2::zeros(shape);
            assert_eq!(plan.apply_axis(image.view(), Axis(1)).unwrap().shape(), along_rows);
            assert_eq!(separable.apply(image.view()).unwrap().shape(), both);
            let from = input.view_2d(shape, 9).unwrap();
            plan.enqueue_axis(from, Axis(1), output.view_2d_mut(along_rows, 9).unwrap()).unwrap();
            separable.enqueue(from, output.view_2d_mut(both, 9).unwrap()).unwrap();
        }
    }
}

#[test]
fn a_missing_card_is_never_replaced_in_silence() {
    assert!(matches!(Device::cuda(usize::MAX), Err(Error::NoDevice { .. })));
    assert_eq!(Device::auto().to_string(), Device::cuda(0).unwrap_or(Device::cpu()).to_string());
}
