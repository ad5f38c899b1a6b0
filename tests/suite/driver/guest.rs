//! Sharing a process with other CUDA code: its streams, its captures and its graphs.

use firnace::ndarray::Axis;
use firnace::unstable::Tuning;
use firnace::{Device, DeviceBuffer, Error, Fir, Method, Plan, PlanNd};

use super::harness::{Mock, with_mock};
use crate::allocations::{Usage, usage_of};
use crate::common::noise;
use crate::raw_driver::{PER_THREAD, call, capture, new_stream, raw};

const LEN: usize = 1 << 16;

/// It takes tables, scratch memory and several kernels.
fn long_filter() -> Fir {
    Fir::new(&noise::<f32>(40_000, 1)).unwrap().method(Method::Fft)
}

fn buffers(device: &Device) -> [DeviceBuffer<f32>; 2] {
    [(); 2].map(|()| DeviceBuffer::zeroed(device, LEN).unwrap())
}

/// How often the host has waited, allocated or compiled.
fn slow_calls(mock: &Mock) -> usize {
    let waits = [c"cuCtxSynchronize", c"cuStreamSynchronize", c"cuEventSynchronize"];
    let memory = [c"cuMemAlloc_v2", c"cuMemAllocAsync", c"cuMemFree_v2", c"cuMemFreeHost"];
    let modules = [c"cuModuleLoadDataEx", c"cuModuleUnload"];
    [&waits[..], &memory, &modules].concat().into_iter().map(|name| mock.count(name)).sum()
}

#[test]
fn dropping_a_plan_waits_for_nothing_and_frees_behind_its_work() {
    with_mock(|mock| {
        let card = Device::cuda(0).unwrap();
        let ([input, mut output], stream) = (buffers(&card), new_stream());
        let before = mock.count(c"memory");
        // The last owner of this device is the plan, so its lanes and scratch memory go too.
        let plan: Plan<f32> = long_filter().plan(&card.with_memory_budget(1 << 30)).unwrap();
        let mut handle = plan.prepare(&[LEN], Axis(0)).unwrap();
        plan.apply(&[0.0; 100]).unwrap();
        plan.enqueue(&input, &mut output).unwrap();
        // SAFETY: the mock's kernels touch no memory.
        unsafe { handle.enqueue_on(raw(stream), &input, &mut output) }.unwrap();

        let (queued, slow) = (mock.count(c"queued"), slow_calls(mock));
        drop((plan, handle));
        assert_eq!((mock.count(c"queued"), slow_calls(mock)), (queued, slow));
        // Counting runs the frees, each of which aborts if queued work has its address.
        assert_eq!((mock.count(c"memory"), mock.count(c"queued")), (before, 0));
    });
}

#[test]
fn a_card_without_stream_ordered_memory_waits_before_it_frees() {
    with_mock(|mock| {
        call("mock_attribute", &[0, 115, 0]);
        let card = Device::cuda(0).unwrap();
        let [input, mut output] = buffers(&card);
        let device = card.with_memory_budget(1 << 30);
        long_filter().plan(&device).unwrap().enqueue(&input, &mut output).unwrap();
        drop(device);
        assert_eq!(
            [c"memory", c"cuMemAllocAsync", c"cuMemFreeAsync"].map(|name| mock.count(name)),
            [2, 0, 0]
        );
    });
}

#[test]
fn memory_is_kept_if_its_work_cannot_be_followed() {
    with_mock(|mock| {
        let card = Device::cuda(0).unwrap();
        let ([input, mut output], plan) = (buffers(&card), long_filter().plan(&card).unwrap());
        plan.enqueue(&input, &mut output).unwrap();
        let before = mock.count(c"memory");
        mock.fail(c"cuStreamWaitEvent", 0, 999);
        drop(plan);
        assert_eq!(mock.count(c"memory"), before);
        mock.fail(c"cuStreamWaitEvent", 0, 0);
        card.synchronize().unwrap();
        assert!(mock.count(c"memory") < before);
    });
}

#[test]
fn nothing_disturbs_the_capture_of_another_stream() {
    with_mock(|mock| {
        capture(new_stream(), || {
            let card = Device::cuda(0).unwrap();
            let ([input, mut output], plan) = (buffers(&card), long_filter().plan(&card).unwrap());
            plan.prepare(&[LEN], Axis(0)).unwrap().enqueue(&input, &mut output).unwrap();
            plan.apply(&vec![0.0; 3 << 20]).unwrap();
        });
        assert_eq!(mock.count(c"captured"), 0);
    });
}

#[test]
fn a_plan_may_be_dropped_while_its_own_stream_is_captured() {
    with_mock(|mock| {
        let stream = new_stream();
        // SAFETY: the stream is never destroyed.
        let device = unsafe { Device::from_raw_stream(0, raw(stream)) }.unwrap();
        let ([input, mut output], plan) = (buffers(&device), long_filter().plan(&device).unwrap());
        plan.enqueue(&input, &mut output).unwrap();
        capture(stream, || drop((plan, input, output)));
        drop(device);
        assert_eq!(mock.count(c"memory"), 0);
    });
}

#[test]
fn a_graph_keeps_the_scratch_memory_that_a_larger_call_outgrows() {
    with_mock(|mock| {
        let stream = new_stream();
        // SAFETY: the stream is never destroyed.
        let device = unsafe { Device::from_raw_stream(0, raw(stream)) }.unwrap();
        let tuning = Tuning { kernel: Some("3-pass-1024"), ..Tuning::default() };
        let ([input, mut output], plan) = (
            buffers(&device),
            long_filter().edge(firnace::Edge::Wrap).tuning(tuning).plan(&device).unwrap(),
        );
        let mut filter = |len| {
            plan.enqueue(input.slice(..len).unwrap(), output.slice_mut(..len).unwrap()).unwrap()
        };
        filter(100);
        let graph = capture(stream, || filter(100));
        let before = mock.count(c"memory");
        filter(LEN);
        assert_eq!(mock.count(c"memory"), before + 1);
        call("cuGraphDestroy", &[graph]);
    });
}

#[test]
fn the_first_call_of_a_handle_allocates_compiles_and_waits_for_nothing() {
    with_mock(|mock| {
        let card = Device::cuda(0).unwrap();
        let ([input, mut output], stream) = (buffers(&card), new_stream());
        let (fir, shape) = (long_filter(), [LEN / 4, 4]);
        let mut handles = [
            fir.plan::<f32>(&card).unwrap().prepare(&shape, Axis(0)).unwrap(),
            PlanNd::<f32>::separable(&[(Axis(0), &fir), (Axis(1), &fir)], &card)
                .unwrap()
                .prepare(&shape)
                .unwrap(),
        ];
        let slow = slow_calls(mock);
        for handle in &mut handles {
            let before = mock.count(c"captured");
            // SAFETY: the mock's kernels touch no memory.
            let mut on =
                |stream| unsafe { handle.enqueue_on(raw(stream), &input, &mut output) }.unwrap();
            assert_eq!(usage_of(|| on(PER_THREAD)), Usage::default());
            capture(stream, || on(stream));
            assert!(mock.count(c"captured") > before);
        }
        assert_eq!(slow_calls(mock), slow);
        // This would abort if the graphs had lost memory with the plans, which are gone by now.
        assert!(mock.count(c"memory") > 2);
        call("cuGraphDestroy", &[0]);
    });
}

#[test]
fn handles_of_one_plan_do_not_wait_for_each_other_but_one_handle_keeps_its_order() {
    with_mock(|mock| {
        let card = Device::cuda(0).unwrap();
        let ([input, mut output], plan) =
            (buffers(&card), long_filter().plan::<f32>(&card).unwrap());
        let [mut first, mut second] = [(); 2].map(|()| plan.prepare(&[LEN], Axis(0)).unwrap());
        let [stalled, free] = [(); 2].map(|()| new_stream());
        // What is left queued once a call on `stream` has been waited for.
        let mut left_after = |handle: &mut firnace::Prepared<'_, f32>, stream, wait| {
            // SAFETY: the mock's kernels touch no memory.
            unsafe { handle.enqueue_on(raw(stream), &input, &mut output) }.unwrap();
            if wait {
                crate::raw_driver::in_context(|| call("cuStreamSynchronize", &[stream]));
            }
            mock.count(c"queued")
        };
        let one_call = left_after(&mut first, stalled, false);
        assert!(one_call > 0);
        assert_eq!(left_after(&mut second, free, true), one_call);
        assert_eq!(left_after(&mut first, free, true), 0);
    });
}

#[test]
fn a_workspace_of_another_queue_is_refused() {
    with_mock(|_| {
        // SAFETY: the stream is never destroyed.
        let other = unsafe { Device::from_raw_stream(0, raw(new_stream())) }.unwrap();
        let plan = long_filter().plan::<f32>(&Device::cuda(0).unwrap()).unwrap();
        let bytes = plan.workspace_bytes(&[LEN], Axis(0)).unwrap();
        let mut workspace = DeviceBuffer::<u8>::zeroed(&other, bytes).unwrap();
        let refused = plan.prepare_in(&[LEN], Axis(0), &mut workspace);
        assert!(matches!(refused, Err(Error::WrongDevice { .. })));
    });
}

#[test]
fn new_taps_follow_the_call_of_a_dropped_handle() {
    with_mock(|mock| {
        let card = Device::cuda(0).unwrap();
        let ([input, mut output], mut plan) = (buffers(&card), long_filter().plan(&card).unwrap());
        let mut handle = plan.prepare(&[LEN], Axis(0)).unwrap();
        // SAFETY: the mock's kernels touch no memory.
        unsafe { handle.enqueue_on(raw(new_stream()), &input, &mut output) }.unwrap();
        drop(handle);
        plan.set_taps(input.slice(..40_000).unwrap()).unwrap();
        card.synchronize().unwrap();
        assert_eq!(mock.count(c"queued"), 0);
    });
}

#[test]
fn a_handle_takes_new_taps_on_the_callers_stream() {
    with_mock(|mock| {
        let card = Device::cuda(0).unwrap();
        let ([input, _], stream) = (buffers(&card), new_stream());
        let mut handle =
            long_filter().plan::<f32>(&card).unwrap().prepare(&[LEN], Axis(0)).unwrap();
        let (taps, slow) = (input.slice(..40_000).unwrap(), slow_calls(mock));
        // SAFETY: the mock's kernels touch no memory.
        let graph = capture(stream, || unsafe { handle.set_taps_on(raw(stream), taps) }.unwrap());
        assert!(mock.count(c"captured") > 0);
        assert_eq!((mock.count(c"queued"), slow_calls(mock)), (0, slow));
        call("cuGraphDestroy", &[graph]);

        let mut on_cpu =
            long_filter().plan::<f32>(&Device::cpu()).unwrap().prepare(&[LEN], Axis(0)).unwrap();
        // SAFETY: as above.
        let refused = unsafe { on_cpu.set_taps_on(raw(stream), taps) };
        assert!(matches!(refused, Err(Error::Unsupported { .. })));
    });
}

#[test]
fn no_table_is_made_while_a_graph_is_captured() {
    with_mock(|_| {
        let stream = new_stream();
        // SAFETY: the stream is never destroyed.
        let device = unsafe { Device::from_raw_stream(0, raw(stream)) }.unwrap();
        let ([input, mut output], mut plan) =
            (buffers(&device), long_filter().plan(&device).unwrap());
        let graph = capture(stream, || {
            let taps = input.slice(..40_000).unwrap();
            for outcome in [
                plan.set_taps(taps),
                plan.enqueue(&input, &mut output),
                Fir::on_device(taps).map(drop),
            ] {
                assert!(matches!(outcome, Err(Error::Unsupported { .. })), "{outcome:?}");
            }
        });
        call("cuGraphDestroy", &[graph]);
    });
}
