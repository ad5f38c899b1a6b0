//! Each check of the simulator but those of races and warps, tripped by a kernel that is broken on purpose.

use firnace_kernels::simulator::{FaultKind, Simulator};
use firnace_kernels::{Complex, Footprint, Shape, Span, View, atomic};

use crate::probe::*;

#[test]
fn a_fault_names_kernel_block_thread_and_line() {
    let line = line!() + 1;
    let kernel = kernel!(|t, data, _| data.load(t.block() * 60 + t.index()));
    let fault = run_with(kernel, TWO_BLOCKS, Footprint::any).unwrap_err();

    assert!(
        matches!(
            fault.kind(),
            FaultKind::OutsideSpan { offset: 256, bytes: 4, span_bytes: 256, .. }
        ),
        "{fault}"
    );
    let place = format!("kernel PROBE, block 1, thread 4, at {}:{line}:", file!());
    assert!(fault.to_string().starts_with(&place), "{fault}");
}

#[test]
fn every_kind_of_access_is_held_to_its_span() {
    for kernel in [
        kernel!(|t, data, _| data.offset(-1).load(t.index())),
        kernel!(|t, data, _| data.store(THREADS, t.index())),
        kernel!(|t, data, _| data.load(u32::MAX - t.index())),
        kernel!(|t, data, _| data.prefetch(THREADS + t.index())),
        kernel!(|t, data, _| atomic::max(data, THREADS, t.index())),
    ] {
        assert_fault!(run(kernel), Some(0), FaultKind::OutsideSpan { .. });
    }
    assert!(run(kernel!(|t, data, _| data.offset(-1000).load(1000 + t.index()))).is_ok());
}

#[test]
fn a_vector_may_not_straddle_the_end_of_a_span() {
    let simulator = Simulator::new();
    let data = Span::new(simulator.upload(&[0; 16]).unwrap().address(), 6);
    let kernel = kernel!(|t, data, _| data.load_array::<4>(4 * t.index()));
    let outcome = simulator.launch(kernel, SHAPE, &data, &[]);
    assert_fault!(outcome, Some(1), FaultKind::OutsideSpan { offset: 16, bytes: 16, .. });
}

#[test]
fn a_span_is_held_to_a_live_allocation() {
    let simulator = Simulator::new();
    let data = Span::new(simulator.upload(&[0; 10]).unwrap().address(), THREADS.into());
    let kernel = kernel!(|t, data, _| data.load(t.index()));
    let launch = || simulator.launch(kernel, SHAPE, &data, &[]);

    assert_fault!(launch(), Some(10), FaultKind::OutsideAllocation { .. });
    simulator.free(data.address()).unwrap();
    assert_fault!(launch(), Some(0), FaultKind::OutsideAllocation { .. });
}

#[test]
fn shared_memory_ends_where_the_launch_says() {
    let kernel = kernel!(|t, _, shared| shared.store(t.index() + 1, 0));
    assert_fault!(run(kernel), Some(63), FaultKind::OutsideShared { offset: 256, .. });
}

#[test]
fn an_access_is_aligned_to_its_size() {
    let kernel = kernel!(|t, data, _| data.load_array::<4>(2 * t.index()));
    assert_fault!(run(kernel), Some(1), FaultKind::Misaligned { bytes: 16, .. });
    let kernel = kernel!(|t, _, shared| shared.store_array(3 * t.index(), [0, 0]));
    assert_fault!(run(kernel), Some(1), FaultKind::Misaligned { bytes: 8, .. });
    let kernel = kernel!(|t, _, _| t.shared(4).store(0, Complex::new(0f32, 0.0)));
    assert_fault!(run(kernel), Some(0), FaultKind::Misaligned { bytes: 8, .. });
}

#[test]
fn shared_memory_is_unwritten_in_every_block() {
    let kernel = kernel!(|t, _, shared| {
        if t.block() == 0 || t.index() != 7 {
            shared.store(t.index(), 0);
        }
        shared.load(t.index())
    });
    let fault = run_with(kernel, TWO_BLOCKS, Footprint::any).unwrap_err();
    assert!(matches!(fault.kind(), FaultKind::UnwrittenShared { offset: 28, .. }), "{fault}");
    assert_eq!((fault.block(), fault.thread()), (Some(1), Some(7)));

    let kernel = kernel!(|t, _, shared| atomic::max(shared, 0, t.index()));
    assert_fault!(run(kernel), Some(0), FaultKind::UnwrittenShared { offset: 0, .. });
}

#[test]
fn shared_memory_is_untyped() {
    let kernel = kernel!(|t, data, shared| if t.index() == 0 {
        t.shared(8).store(0, -2f64);
        data.store_array(0, shared.load_array::<2>(2));
    });
    assert_eq!(run(kernel).unwrap()[..2], [0, 0xc000_0000]);
}

#[test]
fn each_output_is_written_exactly_once() {
    let exactly = |kernel| run_with(kernel, SHAPE, Footprint::of);

    let in_place = kernel!(|t, data, _| data.store(t.index(), data.load(t.index()) + 1));
    assert_eq!(exactly(in_place).unwrap(), [1; THREADS as usize]);
    let twice = kernel!(|t, data, _| data.store(t.index().min(50), 1));
    assert_fault!(exactly(twice), Some(51), FaultKind::WrittenTwice { .. });
    let missed = kernel!(|t, data, _| if t.index() < 61 {
        data.store(t.index(), 1)
    });
    assert_fault!(exactly(missed), None, FaultKind::MissedOutput { bytes: 12, .. });
}

#[test]
fn writes_stay_inside_the_footprints() {
    let pitched = |data: Data| Footprint::exact(data.address(), 8, [(2, 128), (4, 16)]);
    let shape = Shape::new(1, 16);
    let fits = kernel!(|t, data, _| {
        data.store(t.index() / 8 * 32 + t.index() / 2 % 4 * 4 + t.index() % 2, 1)
    });
    assert_eq!(run_with(fits, shape, pitched).unwrap().iter().sum::<u32>(), 16);

    let dense = kernel!(|t, data, _| data.store(t.index(), 1));
    assert_fault!(run_with(dense, shape, pitched), Some(2), FaultKind::OutsideFootprints { .. });
    let short = |data: Data| Footprint::any(Data::new(data.address(), 5));
    assert_fault!(run_with(dense, shape, short), Some(5), FaultKind::OutsideFootprints { .. });
}

#[test]
fn a_footprint_lies_in_an_allocation() {
    let kernel = kernel!(|t, _, _| t.index());
    for (run_bytes, count, pitch) in [(257, 1, 0), (4, 2, 253), (4, u64::MAX, 8)] {
        let bad =
            |data: Data| Footprint::exact(data.address(), run_bytes, [(count, pitch), (1, 0)]);
        assert_fault!(run_with(kernel, SHAPE, bad), None, FaultKind::BadFootprint { .. });
    }
}

#[test]
fn no_thread_skips_a_barrier() {
    let late_threads = kernel!(|t, _, _| if t.index() < 40 {
        t.sync_block()
    });
    assert_fault!(
        run(late_threads),
        Some(40),
        FaultKind::SkippedBarrier { waiting_thread: 32, .. }
    );
    let first_warp = kernel!(|t, _, _| if t.index() >= 32 {
        t.sync_block()
    });
    assert_fault!(run(first_warp), Some(0), FaultKind::SkippedBarrier { waiting_thread: 32, .. });
    let one_lane = kernel!(|t, _, _| if t.index() != 33 {
        t.sync_warp()
    });
    assert_fault!(run(one_lane), Some(33), FaultKind::SkippedBarrier { .. });

    let whole_warp = kernel!(|t, _, _| if t.index() >= 32 {
        t.sync_warp()
    });
    assert!(run(whole_warp).is_ok());
}

#[test]
fn all_threads_wait_at_the_same_line() {
    let kernel = kernel!(|t, _, _| match t.index() / 32 {
        0 => t.sync_block(),
        _ => t.sync_block(),
    });
    assert_fault!(run(kernel), Some(32), FaultKind::DifferentBarriers { other_thread: 0, .. });
}

#[test]
fn a_vote_reaches_every_thread_and_is_then_forgotten() {
    let kernel = kernel!(|t, data, _| {
        let votes = [t.index() == 63, false, t.index() == 0].map(|vote| t.sync_block_any(vote));
        data.store(t.index(), votes.iter().fold(0, |bits, &vote| 2 * bits + u32::from(vote)));
    });
    assert_eq!(run(kernel).unwrap(), [0b101; THREADS as usize]);
}

#[test]
fn a_shape_that_no_gpu_starts_is_refused() {
    for shape in [
        Shape::new(1, THREADS + 1),
        Shape::new(1, 0),
        Shape::new(0, THREADS),
        Shape::new(u32::MAX, THREADS),
        SHAPE.with_shared_bytes(u32::MAX),
    ] {
        let outcome = run_with(kernel!(|t, _, _| t.index()), shape, Footprint::any);
        assert_fault!(outcome, None, FaultKind::BadShape { max_threads: THREADS, .. });
    }
}

#[test]
fn a_panic_is_a_fault_and_later_launches_work() {
    let kernel = kernel!(|t, _, _| {
        t.sync_block();
        assert!(t.index() != 9, "not {}", t.index());
    });
    let fault = run(kernel).unwrap_err();
    assert!(
        matches!(fault.kind(), FaultKind::Panic { message, .. } if message == "not 9"),
        "{fault}"
    );
    assert_eq!(fault.thread(), Some(9));
    assert!(run(kernel!(|t, _, _| t.sync_block())).is_ok());
}

#[test]
fn device_memory_is_written_before_it_is_read() {
    let simulator = Simulator::new();
    let data = Span::new(simulator.allocate(256).unwrap(), THREADS.into());
    let launch = |kernel| simulator.launch(kernel, SHAPE, &data, &[Footprint::any(data)]);
    simulator.fill(data.address(), 41, 0).unwrap();

    let reads = kernel!(|t, data, _| data.load(t.index()));
    let fault = launch(reads).unwrap_err();
    let first_unwritten = data.address() + 41;
    assert!(
        matches!(fault.kind(), &FaultKind::UnwrittenGlobal { address, .. } if address == first_unwritten),
        "{fault}"
    );
    assert_eq!(fault.thread(), Some(10));
    let updates = kernel!(|t, data, _| atomic::add(data, t.index(), 1));
    assert_fault!(launch(updates), Some(10), FaultKind::UnwrittenGlobal { .. });

    launch(kernel!(|t, data, _| data.prefetch(t.index()))).unwrap();
    launch(kernel!(|t, data, _| data.store(t.index(), 0))).unwrap();
    launch(reads).unwrap();
}

#[test]
fn an_endless_loop_runs_out_of_steps() {
    let simulator = Simulator::new().with_step_limit(1000);
    let data = simulator.upload(&[0]).unwrap();
    let launch = |kernel| simulator.launch(kernel, TWO_BLOCKS, &data, &[]);

    let polls = kernel!(|t, data, _| while t.index() == 7 && data.load(0) == 0 {});
    assert_fault!(launch(polls), Some(7), FaultKind::TooManySteps { limit: 1000, .. });
    let waits = kernel!(|t, _, _| while t.sync_block_any(true) {});
    assert_fault!(launch(waits), Some(1000 % THREADS), FaultKind::TooManySteps { .. });

    // Each block has the whole limit to itself.
    let just_fits = kernel!(|t, data, _| for _ in (t.index()..1000).step_by(THREADS as usize) {
        data.load(0);
    });
    launch(just_fits).unwrap();
}
