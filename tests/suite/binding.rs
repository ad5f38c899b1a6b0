//! What the Python package asks of the library beyond its public API.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use firnace::binding::{self, AnyHandle, Element, Interrupt};
use firnace::ndarray::{Array2, Axis};
use firnace::unstable::{Tuning, peak_memory};
use firnace::{Device, DeviceBuffer, DeviceView2, Error, Fir, FirNd, Iir, Method, Prepared};

use crate::common::{METHODS, assert_same_bits, devices, gpus, noise, only, with_each_method};

fn array(shape: [usize; 2], seed: u64) -> Array2<f32> {
    Array2::from_shape_vec(shape, noise(shape[0] * shape[1], seed)).unwrap()
}

/// Gives each of two calls new taps and a workspace of NaNs, and compares it with `expected`.
fn check_per_call(
    device: &Device,
    (prepared, handle): (Prepared<'_, f32>, AnyHandle),
    (input, taps_shape): (&Array2<f32>, [usize; 2]),
    expected: impl Fn(&Array2<f32>) -> Array2<f32>,
) {
    let upload =
        |values: &Array2<f32>| DeviceBuffer::from_slice(device, values.as_slice().unwrap());
    let nans = vec![u8::MAX; handle.workspace_bytes()];
    let mut workspaces = [0, 1].map(|_| DeviceBuffer::from_slice(device, &nans).unwrap());
    let (mut prepared, input) = (prepared, upload(input).unwrap());
    for (seed, workspace) in (5..).zip(&mut workspaces) {
        let taps = array(taps_shape, seed);
        let (wanted, taps) = (expected(&taps), upload(&taps).unwrap());
        let rows: DeviceView2<'_, f32> = taps.view_2d(taps_shape, taps_shape[1]).unwrap();
        let mut output = DeviceBuffer::zeroed(device, wanted.len()).unwrap();
        prepared.set_workspace(workspace).unwrap();
        prepared.set_taps(rows).unwrap();
        prepared.enqueue(&input, &mut output).unwrap();
        let how = prepared.explain().unwrap();
        assert_same_bits(&output.to_vec().unwrap(), wanted.as_slice().unwrap(), how);
    }
}

#[test]
fn taps_per_call_keep_their_tables_in_the_workspace() {
    let (input, shape) = (array([2, 900], 1), [2, 401]);
    let forced = ["direct", "fft-4096", "3-pass-1024"].map(|kernel| (only(kernel), 1));
    let cases: Vec<_> = forced.into_iter().chain([(Tuning::default(), 3)]).collect();
    for device in gpus() {
        for (tuning, up) in &cases {
            let tuned = |fir: Fir| fir.rate(*up, 1).tuning(tuning.clone());
            let per_call = tuned(binding::taps_per_call(&shape, Element::of::<f32>()).unwrap());
            let untyped = per_call.plan_any(Element::of::<f32>(), &device).unwrap();
            let handle =
                AnyHandle::without_workspace(&untyped, (input.shape(), Some(1), None)).unwrap();
            let prepared = per_call.plan(&device).unwrap().prepare(input.shape(), Axis(1)).unwrap();
            let plan = |fir| tuned(fir).plan(&device).unwrap();
            check_per_call(&device, (prepared, handle), (&input, shape), |taps| {
                plan(Fir::per_line(taps.view()).unwrap()).apply_axis(input.view(), Axis(1)).unwrap()
            });
        }
    }
}

#[test]
fn a_kernel_per_call_does_too() {
    let (input, axes) = (array([20, 30], 1), [Axis(0), Axis(1)]);
    for (device, method) in with_each_method(gpus()) {
        let plan = |kernel: FirNd| kernel.method(method).plan(&axes, &device).unwrap();
        let per_call =
            binding::kernel_per_call(&[5, 7], Element::of::<f32>()).unwrap().method(method);
        let untyped = per_call.plan_any(&axes, Element::of::<f32>(), &device).unwrap();
        let handle = AnyHandle::without_workspace(&untyped, (input.shape(), None, None)).unwrap();
        assert_eq!(handle.held_bytes() == 0, method == Method::Direct, "only twiddles are kept");
        let prepared = plan(per_call).prepare(input.shape()).unwrap();
        check_per_call(&device, (prepared, handle), (&input, [1, 35]), |taps| {
            let kernel = FirNd::new(taps.to_shape([5, 7]).unwrap().view()).unwrap();
            plan(kernel).apply(input.view()).unwrap()
        });
    }
}

#[test]
fn a_plan_counts_its_tables_on_a_gpu() {
    let fir = Fir::new(&noise::<f32>(400, 1)).unwrap().method(Method::Fft);
    for device in gpus() {
        let device = device.with_memory_budget(1 << 30);
        let plan = fir.plan_any(Element::of::<f32>(), &device).unwrap();
        let on_host = plan.held_bytes();
        drop(AnyHandle::without_workspace(&plan, (&[900], None, None)).unwrap());
        assert!(peak_memory(&device) > 2 * on_host, "it has a spectrum beside the taps");
        assert_eq!(plan.held_bytes() - on_host, peak_memory(&device));
    }
}

#[test]
fn a_raised_interrupt_ends_the_calls_that_it_covers_and_no_others() {
    let (input, interrupt) = (array([40, 50], 1), Interrupt::default());
    interrupt.raise();
    for device in devices() {
        for method in METHODS {
            let line = Fir::new(&[1.0, 2.0]).unwrap().method(method).plan(&device).unwrap();
            let kernel = FirNd::new(array([3, 3], 2).view()).unwrap().method(method);
            let kernel = kernel.plan(&[Axis(0), Axis(1)], &device).unwrap();
            let calls = || [line.apply_axis(input.view(), Axis(1)), kernel.apply(input.view())];
            assert_eq!(interrupt.cover(calls), [Err(Error::Interrupted), Err(Error::Interrupted)]);
            assert!(calls().iter().all(Result::is_ok));
        }
    }
    let slow = Iir::new(&[1.0], &[1.0, -0.999]).unwrap().plan::<f32>(&Device::cpu()).unwrap();
    assert_eq!(interrupt.cover(|| slow.apply(&[1.0])), Err(Error::Interrupted));
}

#[test]
fn an_automatic_device_asks_for_a_card_in_use_at_each_large_call() {
    static QUESTIONS: AtomicUsize = AtomicUsize::new(0);
    let device = binding::auto_device(|| {
        QUESTIONS.fetch_add(1, Relaxed);
        None
    });
    let plan = Fir::new(&[1.0; 4096]).unwrap().method(Method::Direct).plan::<f32>(&device).unwrap();
    for (samples, questions) in [(100, 0), (1 << 30, 1), (1 << 30, 2)] {
        assert!(plan.explain(samples).unwrap().to_string().starts_with("cpu"));
        assert_eq!(QUESTIONS.load(Relaxed), questions);
    }
}
