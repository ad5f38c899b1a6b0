//! Other code's streams and graphs on a real GPU. A capture in the strictest mode reaches every
//! thread, so these need a process to themselves.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use firnace::ndarray::Axis;
use firnace::{DeviceBuffer, Method};

use crate::common::{Case, card, noise};
use crate::raw_driver::{PER_THREAD, call, capture, create, in_context, new_stream, raw};

const LEN: usize = 1 << 20;

static OPEN: AtomicBool = AtomicBool::new(false);

/// Holds a stream up until the gate opens, or opens it after 20 seconds.
extern "C" fn gate(_: usize) {
    let start = Instant::now();
    while !OPEN.load(SeqCst) && start.elapsed() < Duration::from_secs(20) {
        thread::sleep(Duration::from_millis(1));
    }
    OPEN.store(true, SeqCst);
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_is_captured_and_replayed_on_new_samples() {
    let (device, stream, case) = (card(), new_stream(), Case::new(&noise::<f32>(50_000, 1)));
    let [mut input, mut output] =
        [(); 2].map(|()| DeviceBuffer::<f32>::zeroed(&device, LEN).unwrap());
    let plan = || case.fir(Method::Fft).plan::<f32>(&device).unwrap();
    let mut handle = plan().prepare(&[LEN], Axis(0)).unwrap();
    let graph = capture(stream, || {
        // SAFETY: the handle and both buffers outlive the replays, which are waited for.
        unsafe { handle.enqueue_on(raw(stream), &input, &mut output) }.unwrap();
        // None of this may end the capture.
        plan().apply(&noise::<f32>(LEN, 2)).unwrap();
        drop(DeviceBuffer::<f32>::zeroed(&device, LEN).unwrap());
    });
    let graph = in_context(|| create("cuGraphInstantiateWithFlags", &[graph, 0]));
    for seed in 3..6 {
        let signal = noise::<f32>(LEN, seed);
        input.copy_from_host(&signal).unwrap();
        plan().apply(&noise::<f32>(LEN << (seed - 2), seed)).unwrap();
        in_context(|| {
            call("cuGraphLaunch", &[graph, stream]);
            call("cuStreamSynchronize", &[stream]);
        });
        case.expect_some(&signal, 200).check_noise(
            &output.to_vec().unwrap(),
            Method::Fft,
            "a replay",
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_stalled_stream_holds_up_no_other_handle_and_no_drop() {
    let (device, stalled, case) = (card(), new_stream(), Case::new(&noise::<f32>(50_000, 1)));
    let signal = noise::<f32>(LEN, 2);
    let [input, mut late, mut early] =
        [(); 3].map(|()| DeviceBuffer::from_slice(&device, &signal).unwrap());
    let plan = case.fir(Method::Fft).plan::<f32>(&device).unwrap();
    let [mut first, mut second] = [(); 2].map(|()| plan.prepare(&[LEN], Axis(0)).unwrap());
    first.enqueue(&input, &mut late).unwrap();
    late.copy_from_host(&signal).unwrap();

    in_context(|| call("cuLaunchHostFunc", &[stalled, gate as *const () as usize, 0]));
    // SAFETY: the buffers outlive both waits, and are left alone until then.
    unsafe {
        first.enqueue_on(raw(stalled), &input, &mut late).unwrap();
        second.enqueue_on(raw(PER_THREAD), &input, &mut early).unwrap();
    }
    in_context(|| call("cuStreamSynchronize", &[PER_THREAD]));
    drop((plan, first, second));
    assert!(!OPEN.swap(true, SeqCst), "something waited for the stalled stream");

    // This would take the place of memory that was freed too soon.
    let other = Case::new(&noise::<f32>(50_000, 3)).fir(Method::Fft).plan::<f32>(&device).unwrap();
    other.apply(&signal).unwrap();
    in_context(|| call("cuStreamSynchronize", &[stalled]));
    let expected = case.expect_some(&signal, 200);
    for output in [early, late] {
        expected.check_noise(&output.to_vec().unwrap(), Method::Fft, "a handle");
    }
}
