//! PTX that users saved keeps working. `saved/` holds what commit 923efc5 made of the example's
//! kernels, and must never be made again.

use firnace::{Device, DeviceBuffer, Fir, LoadedKernel, Method, Polynomial};
use firnace_kernels::{Cover, Span};
use my_kernels::{EXP, PEAKS, Peaks, SMOOTH, THREADS, WINDOW};

fn saved(name: &str) -> Option<&'static str> {
    match name {
        "EXP" => Some(include_str!("../../saved/EXP.ptx")),
        "PEAKS" => Some(include_str!("../../saved/PEAKS.ptx")),
        "SMOOTH" => Some(include_str!("../../saved/SMOOTH.ptx")),
        _ => None,
    }
}

fn check(device: &Device) {
    let signal = Vec::from_iter((0..5000).map(|index| (0.37 * index as f32).sin()));

    let input = DeviceBuffer::from_slice(device, &signal).unwrap();
    let mut peaks = DeviceBuffer::zeroed(device, signal.len() + 1 - WINDOW).unwrap();
    let (input, output) = (input.view().span().unwrap(), peaks.view_mut().span().unwrap());
    let kernel = LoadedKernel::new(&PEAKS, saved, device).unwrap();
    for part in Cover::Guard.parts::<THREADS>(output.len()) {
        let job = Peaks { input, output, part };
        // SAFETY: the PTX was compiled from this kernel, and each window lies in the input.
        unsafe { kernel.launch(part.shape(), &job, &[part.footprint(output)]) }.unwrap();
    }
    let peak = |window: &[f32]| window.iter().fold(0.0, |peak, x| x.abs().max(peak));
    assert!(peaks.to_vec().unwrap().into_iter().eq(signal.windows(WINDOW).map(peak)));

    // SAFETY: the PTX was compiled from these.
    let (smooth, exp) =
        unsafe { (Fir::baked(&SMOOTH, saved), Polynomial::baked(&EXP, saved, device)) };
    let stock = Fir::new(SMOOTH.taps()).unwrap().method(Method::Direct);
    let [found, expected] = [smooth.unwrap(), stock].map(|fir| fir.plan::<f32>(device).unwrap());
    assert_eq!(found.apply(&signal).unwrap(), expected.apply(&signal).unwrap());
    let explanation = found.explain(signal.len()).unwrap().to_string();
    assert!(!explanation.contains("SMOOTH"), "an old layout was launched: {explanation}");

    let points = Vec::from_iter(signal.into_iter().map(f64::from));
    let stock = Polynomial::new(EXP.coefficients(), device).unwrap();
    assert_eq!(exp.unwrap().apply(&points).unwrap(), stock.apply(&points).unwrap());
}

#[test]
#[ignore = "needs a card"]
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
    let ptx = saved("PEAKS").unwrap();
    let header = format!(".entry {0}(\n.param .align 8 .b8 {0}_param_0[56]\n)", PEAKS.name());
    assert!(ptx.contains(&header) && ptx.contains(&format!(".maxntid {},", PEAKS.max_threads())));

    let part = Cover::BulkAndTail.parts::<256>(1000).last().unwrap();
    let job = Peaks { input: Span::new(11, 12), output: Span::new(13, 14), part };
    // SAFETY: the struct is made of integers, without padding.
    let words: [u64; 7] = unsafe { std::mem::transmute(job) };
    assert_eq!(words, [11, 12, 13, 14, 768, 1000, 1 | 232 << 32]);
}
