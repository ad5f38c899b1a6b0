//! PTX that users saved. A kernel of their own still loads, and a stale baked one is passed over.

use firnace::{Device, DeviceBuffer, Fir, LoadedKernel, Method, Polynomial};
use firnace_kernels::{Cover, Span};
use my_kernels::{EXP, PEAKS, Peaks, SMOOTH, THREADS, WINDOW};

/// What commit 923efc5 made of the example's kernel. It must never be made again.
const SAVED_PEAKS: &str = include_str!("../../saved/PEAKS.ptx");

/// Baked modules with the stamp of release 0.1.0, and with none. No driver could load them.
const STALE_MODULES: [&str; 2] = ["{\n// firnace-layout 1\n}", "{\n}"];

fn signal() -> Vec<f32> {
    Vec::from_iter((0..5000).map(|index| (0.37 * index as f32).sin()))
}

fn check_own_kernel(device: &Device) {
    let signal = signal();
    let input = DeviceBuffer::from_slice(device, &signal).unwrap();
    let mut peaks = DeviceBuffer::zeroed(device, signal.len() + 1 - WINDOW).unwrap();
    let (input, output) = (input.view().span().unwrap(), peaks.view_mut().span().unwrap());
    let kernel = LoadedKernel::new(&PEAKS, |_| Some(SAVED_PEAKS), device).unwrap();
    for part in Cover::Guard.parts::<THREADS>(output.len()) {
        let job = Peaks { input, output, part };
        // SAFETY: the PTX was compiled from this kernel, and each window lies in the input.
        unsafe { kernel.launch(part.shape(), &job, &[part.footprint(output)]) }.unwrap();
    }
    let peak = |window: &[f32]| window.iter().fold(0.0, |peak, x| x.abs().max(peak));
    assert!(peaks.to_vec().unwrap().into_iter().eq(signal.windows(WINDOW).map(peak)));
}

fn check_stale_baked_kernels(device: &Device, ptx: &str) {
    let (signal, module) = (signal(), |_: &str| Some(ptx));
    // SAFETY: PTX without this version's stamp is never launched.
    let (smooth, exp) =
        unsafe { (Fir::baked(&SMOOTH, module), Polynomial::baked(&EXP, module, device)) };
    let stock = Fir::new(SMOOTH.taps()).unwrap().method(Method::Direct);
    let [found, expected] = [smooth.unwrap(), stock].map(|fir| fir.plan::<f32>(device).unwrap());
    assert_eq!(found.apply(&signal).unwrap(), expected.apply(&signal).unwrap());
    let explanation = found.explain(signal.len()).unwrap().to_string();
    assert!(!explanation.contains("SMOOTH"), "an old layout was launched: {explanation}");

    let points = Vec::from_iter(signal.into_iter().map(f64::from));
    let stock = Polynomial::new(EXP.coefficients(), device).unwrap();
    let exp = exp.unwrap();
    assert_eq!(exp.apply(&points).unwrap(), stock.apply(&points).unwrap());
    let explanation = exp.explain(points.len()).unwrap().to_string();
    assert!(!explanation.contains("EXP"), "an old layout was launched: {explanation}");
}

fn check(device: &Device) {
    check_own_kernel(device);
    for ptx in STALE_MODULES {
        check_stale_baked_kernels(device, ptx);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn saved_kernels_run_on_a_card() {
    check(&Device::cuda(0).unwrap());
}

#[test]
fn saved_kernels_are_accepted_or_passed_over() {
    check(&Device::simulator());
}

/// The simulator runs no PTX, so this compares the bytes of a launch with those that it was made for.
#[test]
fn a_saved_kernel_gets_the_arguments_that_it_expects() {
    let ptx = SAVED_PEAKS;
    let header = format!(".entry {0}(\n.param .align 8 .b8 {0}_param_0[56]\n)", PEAKS.name());
    assert!(ptx.contains(&header) && ptx.contains(&format!(".maxntid {},", PEAKS.max_threads())));

    let part = Cover::BulkAndTail.parts::<256>(1000).last().unwrap();
    let job = Peaks { input: Span::new(11, 12), output: Span::new(13, 14), part };
    // SAFETY: the struct is made of integers, without padding.
    let words: [u64; 7] = unsafe { std::mem::transmute(job) };
    assert_eq!(words, [11, 12, 13, 14, 768, 1000, 1 | 232 << 32]);
}
