//! A GPU under load: much data, many threads, long runs, no memory left, and a fault.

use std::{fs, thread};

use firnace::unstable::{free_memory, peak_memory};
use firnace::{Device, DeviceBuffer, Edge, Error, Fir, Method, Mode, PinnedBuffer};

use crate::allocations::usage_of;
use crate::common::{Case, assert_same_bits, card, noise};

const MIB: usize = 1 << 20;

#[test]
#[ignore = "needs a GPU, and 9 GiB of host memory"]
fn four_gibibytes_pass_through_a_budget_of_256_mebibytes() {
    const SAMPLES: usize = 1 << 30;
    // A prime, so that no piece starts where another does in the pattern.
    const PERIOD: usize = 1_000_003;
    let card = card();
    let (pattern, case) =
        (noise::<f32>(PERIOD, 1), Case { edge: Edge::Wrap, ..Case::new(&noise::<f32>(1024, 2)) });
    let (mut signal, mut output) = (vec![0.0; SAMPLES], vec![0.0; SAMPLES]);
    in_parallel(&mut signal, PERIOD, |_, part| part.copy_from_slice(&pattern[..part.len()]));

    let (device, free) = (card.with_memory_budget(256 * MIB), free_memory(&card).unwrap());
    let plan = case.fir(Method::Fft).plan(&device).unwrap();
    plan.apply_into(&signal, &mut output).unwrap();
    assert!(peak_memory(&device) <= 256 * MIB);
    assert!(
        free.saturating_sub(free_memory(&card).unwrap()) <= 256 * MIB,
        "by the driver's own count"
    );

    // Away from the ends, the output repeats as the signal does.
    let period = plan.apply(&pattern).unwrap();
    let expected = case.expect_some(&pattern, 1000);
    expected.check_noise(&period, Method::Fft, "one period");
    let ends = [0..1024, SAMPLES - 1024..SAMPLES];
    for index in ends.into_iter().flatten() {
        let exact = case.reference().output(SAMPLES, |index| signal[index], index).unwrap().re;
        assert!((f64::from(output[index]) - exact).abs() < 1e-4, "output {index}");
        output[index] = period[index % PERIOD];
    }
    in_parallel(&mut output, PERIOD, |index, part| {
        assert!(part.iter().zip(&period).all(|(a, b)| (a - b).abs() < 1e-4), "period {index}");
    });
}

fn in_parallel(values: &mut [f32], step: usize, work: impl Fn(usize, &mut [f32]) + Sync) {
    use rayon::prelude::*;
    values.par_chunks_mut(step).enumerate().for_each(|(index, part)| work(index, part));
}

#[test]
#[ignore = "needs a GPU"]
fn eight_threads_share_a_plan() {
    let device = card();
    let signal = noise::<f32>(5 * MIB, 1);
    // The second filter needs scratch memory, which the threads must not meet in.
    for taps in [1024, 100_000] {
        let case = Case::new(&noise::<f32>(taps, 2));
        let plan = case.fir(Method::Fft).plan::<f32>(&device).unwrap();
        let work = |thread: usize| {
            let signal = &signal[thread * 300_007..];
            let expected = case.expect_some(signal, 64);
            let input = DeviceBuffer::from_slice(&device, signal).unwrap();
            let mut output = DeviceBuffer::zeroed(&device, signal.len()).unwrap();
            let mut pinned = PinnedBuffer::zeroed(&device, signal.len()).unwrap();
            let mut first = None;
            for _ in 0..4 {
                plan.enqueue(&input, &mut output).unwrap();
                plan.apply_into(signal, &mut pinned).unwrap();
                let found = [output.to_vec().unwrap(), pinned.to_vec()];
                let first = first.get_or_insert_with(|| found.clone());
                assert!(found == *first, "thread {thread} got other outputs than before");
            }
            for found in first.unwrap() {
                expected.check_noise(&found, Method::Fft, format_args!("thread {thread}"));
            }
        };
        thread::scope(|scope| (0..8).for_each(|thread| _ = scope.spawn(move || work(thread))));
    }
}

fn resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.split_whitespace().next().unwrap().parse::<usize>().unwrap() << 10
}

/// After a warm start, `count` calls keep no memory of ours, of the GPU's, or of the driver's on the host.
#[track_caller]
fn assert_leaks_nothing(device: &Device, count: usize, mut work: impl FnMut()) {
    (0..count / 50).for_each(|_| work());
    device.synchronize().unwrap();
    let (free, peak, resident) =
        (free_memory(device).unwrap(), peak_memory(device), resident_bytes());
    assert_eq!(usage_of(|| (0..count).for_each(|_| work())).bytes, 0);
    device.synchronize().unwrap();
    assert_eq!((free_memory(device).unwrap(), peak_memory(device)), (free, peak));
    let grown = resident_bytes().saturating_sub(resident);
    assert!(grown < 4 * MIB, "the process grew by {grown} bytes");
}

#[test]
#[ignore = "needs a GPU to itself"]
fn a_hundred_thousand_pushes_leak_nothing() {
    let device = card();
    let (chunk, taps) = (noise::<f32>(256, 1), noise::<f32>(64, 2));
    let plan =
        Fir::new(&taps).unwrap().mode(Mode::Causal).method(Method::Direct).plan(&device).unwrap();
    let (mut stream, mut last) = (plan.streaming(1).unwrap(), Vec::new());
    assert_leaks_nothing(&device, 100_000, || last = stream.push(&chunk).unwrap());
    assert_same_bits(&last, &plan.apply(&chunk.repeat(2)).unwrap()[256..], "the last push");
}

#[test]
#[ignore = "needs a GPU to itself"]
fn ten_thousand_plans_leak_nothing() {
    let device = card();
    let (signal, case) = (noise::<f32>(1000, 1), Case::new(&noise::<f32>(100, 2)));
    let input = DeviceBuffer::from_slice(&device, &signal).unwrap();
    let mut output = DeviceBuffer::zeroed(&device, signal.len()).unwrap();
    let firs = [case.fir(Method::Direct), case.fir(Method::Fft)];
    assert_leaks_nothing(&device, 10_000 / firs.len(), || {
        firs.iter()
            .for_each(|fir| fir.plan(&device).unwrap().enqueue(&input, &mut output).unwrap());
    });
    case.expect(&signal).check_noise(&output.to_vec().unwrap(), Method::Fft, "the last plan");
}

#[test]
#[ignore = "needs a GPU to itself"]
fn a_full_card_is_an_error_and_works_again_afterwards() {
    let device = card();
    let (signal, case) = (noise::<f32>(4 * MIB, 1), Case::new(&noise::<f32>(1024, 2)));
    let plan = case.fir(Method::Fft).plan(&device).unwrap();
    let mut hoard = Vec::new();
    let mut bytes = free_memory(&device).unwrap();
    while bytes >= MIB {
        match DeviceBuffer::<u8>::zeroed(&device, bytes) {
            Ok(buffer) => hoard.push(buffer),
            Err(error) => {
                let Error::OutOfDeviceMemory { bytes: named, .. } = error else {
                    panic!("{error}")
                };
                assert_eq!(named, bytes);
                bytes /= 2;
            }
        }
    }
    assert!(matches!(plan.apply(&signal), Err(Error::OutOfDeviceMemory { .. })));
    drop(hoard);
    case.expect_some(&signal, 1000).check_noise(
        &plan.apply(&signal).unwrap(),
        Method::Fft,
        "afterwards",
    );
}

#[test]
#[ignore = "needs a GPU"]
#[cfg(feature = "cuda")]
#[allow(unsafe_code)]
fn a_kernel_that_faults_on_purpose_is_reported_as_lasting() {
    use crate::child::{is_child, run_in_child};

    let device = card();
    if !is_child() {
        return run_in_child(|command| command);
    }
    let plan = Fir::new(&[1.0, 2.0]).unwrap().plan::<f32>(&device).unwrap();
    let mut output = DeviceBuffer::zeroed(&device, 1024).unwrap();
    // SAFETY: not sound, on purpose. Nothing is mapped there, so the read faults, in this process alone.
    let nowhere = unsafe { firnace::DeviceView::from_raw(&device, 4096, 1024) }.unwrap();
    let fault = plan.enqueue(nowhere, &mut output).and_then(|()| device.synchronize());
    for error in [fault.unwrap_err(), plan.apply(&[1.0]).unwrap_err(), output.to_vec().unwrap_err()]
    {
        assert!(matches!(error, Error::Cuda { code: 700, .. }), "{error}");
        assert!(error.to_string().contains("until the process exits"), "{error}");
    }
}
