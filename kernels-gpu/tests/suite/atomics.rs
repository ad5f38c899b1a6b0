//! What each atomic leaves, and what it gives back.

use firnace_kernels::atomic::{self, Integer};
use firnace_kernels::simulator::Simulator;
use firnace_kernels::{Addend, Footprint, Kernel, Shape, Span, Thread, View, kernels};

fn on<T: Addend>(kernel: &Kernel<Span<T>>, values: &[T]) -> Vec<T> {
    let simulator = Simulator::new();
    let data = simulator.upload(values).unwrap();
    let shape = Shape::new(1, 1).with_shared_bytes(8);
    simulator.launch(kernel, shape, &data, &[Footprint::any(data)]).unwrap();
    simulator.download(data).unwrap()
}

/// From `[a, b, ..]`, stores what each operation with `b` makes of `a`.
fn every_operation<T: Integer>(thread: impl Thread, &data: &Span<T>) {
    let (data, cell) = (thread.global(data), thread.shared::<T>(0));
    let [a, b] = data.load_array(0);
    let operations: [&dyn Fn() -> T; 6] = [
        &|| atomic::add(cell, 0, b),
        &|| atomic::min(cell, 0, b),
        &|| atomic::max(cell, 0, b),
        &|| atomic::exchange(cell, 0, b),
        &|| atomic::compare_and_swap(cell, 0, a, b),
        &|| atomic::compare_and_swap(cell, 0, b, b),
    ];
    for (index, operation) in (0..).zip(operations) {
        cell.store(0, a);
        assert_eq!(operation(), a);
        data.store(index, cell.load(0));
    }
}

/// From `[a, b]`, stores their sum in device memory and that in shared memory.
fn both_sums<T: Addend>(thread: impl Thread, &data: &Span<T>) {
    let (data, cell) = (thread.global(data), thread.shared::<T>(0));
    let [a, b] = data.load_array(0);
    cell.store(0, a);
    assert_eq!([atomic::add(data, 0, b), atomic::add(cell, 0, b)], [a, a]);
    data.store(1, cell.load(0));
}

kernels! {
    static ON_U32: Span<u32> = every_operation, threads = 1;
    static ON_I32: Span<i32> = every_operation, threads = 1;
    static ON_U64: Span<u64> = every_operation, threads = 1;
    static ON_I64: Span<i64> = every_operation, threads = 1;
    static ON_F32: Span<f32> = both_sums, threads = 1;
    static ON_F64: Span<f64> = both_sums, threads = 1;
}

#[test]
fn integers_wrap_around_and_compare_by_their_sign() {
    assert_eq!(on(&ON_U32, &[5, !2, 0, 0, 0, 0]), [2, 5, !2, !2, !2, 5]);
    assert_eq!(on(&ON_U64, &[5, !2, 0, 0, 0, 0]), [2, 5, !2, !2, !2, 5]);
    assert_eq!(on(&ON_I32, &[5, -3, 0, 0, 0, 0]), [2, -3, 5, -3, -3, 5]);
    assert_eq!(on(&ON_I64, &[5, -3, 0, 0, 0, 0]), [2, -3, 5, -3, -3, 5]);
}

#[test]
fn only_an_f32_in_device_memory_loses_subnormal_numbers() {
    assert_eq!(on(&ON_F32, &[0.5, -2.0]), [-1.5; 2]);
    assert_eq!(on(&ON_F32, &[1e-40, 1e-40]), [0.0, 1e-40 + 1e-40]);
    assert_eq!(on(&ON_F64, &[1e-310, 1e-310]), [1e-310 + 1e-310; 2]);
}
