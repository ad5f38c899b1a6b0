//! Each check of the simulator, tripped by a kernel that is broken on purpose.

use firnace_kernels::simulator::{Fault, FaultKind, Simulator};
use firnace_kernels::{Complex, Footprint, Kernel, Shape, Span, Thread, View, kernels};

const THREADS: u32 = 64;
const SHAPE: Shape = Shape::new(1, THREADS).with_shared_bytes(4 * THREADS);
const TWO_BLOCKS: Shape = Shape::new(2, THREADS).with_shared_bytes(4 * THREADS);

type Data = Span<u32>;

/// Declares a kernel from a body that sees its thread, a view of the data and one of shared memory.
macro_rules! kernel {
    (|$thread:ident, $data:pat_param, $shared:pat_param| $body:expr) => {{
        fn body($thread: impl Thread, &data: &Data) {
            let ($data, $shared) = ($thread.global(data), $thread.shared::<u32>(0));
            $body;
        }
        kernels! { static PROBE: Data = body, threads = THREADS; }
        &PROBE
    }};
}

/// Runs a kernel on one zero for each thread, and gives what it leaves there.
fn run_with(
    kernel: &Kernel<Data>,
    shape: Shape,
    footprint: impl Fn(Data) -> Footprint,
) -> Result<Vec<u32>, Fault> {
    let simulator = Simulator::new();
    let data = simulator.upload(&[0; THREADS as usize]).unwrap();
    simulator.launch(kernel, shape, &data, &[footprint(data)])?;
    Ok(simulator.download(data).unwrap())
}

fn run(kernel: &Kernel<Data>) -> Result<Vec<u32>, Fault> {
    run_with(kernel, SHAPE, Footprint::any)
}

macro_rules! assert_fault {
    ($outcome:expr, $thread:expr, $kind:pat) => {{
        let fault = $outcome.unwrap_err();
        assert!(matches!(fault.kind(), $kind), "{fault}");
        assert_eq!(fault.thread(), $thread, "{fault}");
    }};
}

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
        kernel!(|t, data, _| data.raise(THREADS, t.index())),
    ] {
        assert_fault!(run(kernel), Some(0), FaultKind::OutsideSpan { .. });
    }
    assert!(run(kernel!(|t, data, _| data.offset(-1000).load(1000 + t.index()))).is_ok());
}

#[test]
fn a_vector_may_not_straddle_the_end_of_a_span() {
    let simulator = Simulator::new();
    let data = Span::new(simulator.allocate(64).unwrap(), 6);
    let kernel = kernel!(|t, data, _| data.load_array::<4>(4 * t.index()));
    let outcome = simulator.launch(kernel, SHAPE, &data, &[]);
    assert_fault!(outcome, Some(1), FaultKind::OutsideSpan { offset: 16, bytes: 16, .. });
}

#[test]
fn a_span_is_held_to_a_live_allocation() {
    let simulator = Simulator::new();
    let data = Span::new(simulator.allocate(40).unwrap(), THREADS.into());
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

    let kernel = kernel!(|t, _, shared| shared.raise(0, t.index()));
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
fn a_race_names_both_threads_and_lines() {
    let line = line!() + 2;
    let kernel = kernel!(|t, _, shared| {
        shared.store(t.index(), 1);
        shared.load(t.index() / 2)
    });
    let fault = run(kernel).unwrap_err();
    let FaultKind::Race { offset: 0, other_thread: 0, other_location, .. } = fault.kind() else {
        panic!("{fault}");
    };
    assert_eq!(fault.thread(), Some(1));
    assert_eq!((other_location.line(), fault.location().unwrap().line()), (line, line + 1));
}

#[test]
fn two_writes_race_even_when_equal() {
    let kernel = kernel!(|t, _, shared| shared.store(0, t.block()));
    assert_fault!(run(kernel), Some(1), FaultKind::Race { other_thread: 0, .. });
}

#[test]
fn a_write_races_with_any_earlier_reader_not_just_the_last() {
    let kernel = kernel!(|t, _, shared| {
        shared.store(t.index(), 0);
        t.sync_block();
        shared.load(5);
        if t.index() == THREADS - 1 {
            shared.store(5, 1);
        }
    });
    assert_fault!(run(kernel), Some(63), FaultKind::Race { offset: 20, .. });
}

#[test]
fn a_warp_barrier_orders_its_own_warp_only() {
    let within = kernel!(|t, data, shared| {
        shared.store(t.index(), t.index());
        t.sync_warp();
        let partner = shared.load(t.index() ^ 31);
        t.sync_warp();
        shared.store(t.index(), 0);
        data.store(t.index(), partner);
    });
    assert_eq!(run(within).unwrap(), Vec::from_iter((0..THREADS).map(|index| index ^ 31)));

    let across = kernel!(|t, _, shared| {
        shared.store(t.index(), 0);
        t.sync_warp();
        shared.load(t.index() % 32)
    });
    assert_fault!(run(across), Some(32), FaultKind::Race { other_thread: 0, .. });

    let overwrites_too_soon = kernel!(|t, _, shared| {
        shared.store(t.index(), 0);
        t.sync_block();
        shared.load(t.index() | 32);
        t.sync_warp();
        shared.store(t.index(), 1);
    });
    assert_fault!(run(overwrites_too_soon), Some(32), FaultKind::Race { other_thread: 0, .. });
}

#[test]
fn raises_race_with_loads_and_stores_but_not_each_other() {
    let sound = kernel!(|t, data, shared| {
        shared.store(t.index(), 0);
        t.sync_block();
        shared.raise(0, t.index() ^ 5);
        data.raise(1, t.index() % 10);
        t.sync_block();
        data.raise(0, shared.load(0));
    });
    assert_eq!(run(sound).unwrap()[..3], [63, 9, 0]);

    let reads_too_soon = kernel!(|t, _, shared| {
        shared.store(t.index(), 0);
        t.sync_block();
        shared.raise(0, 1);
        if t.index() == 40 {
            shared.load(0);
        }
    });
    assert_fault!(run(reads_too_soon), Some(40), FaultKind::Race { .. });

    let raises_too_soon = kernel!(|t, _, shared| {
        shared.store(t.index(), 0);
        t.sync_warp();
        shared.raise(0, 1);
    });
    assert_fault!(run(raises_too_soon), Some(32), FaultKind::Race { other_thread: 0, .. });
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
    for (run_bytes, count, pitch) in [(260, 1, 0), (2, 1, 0), (4, 2, 6), (4, u64::MAX, 8)] {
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
