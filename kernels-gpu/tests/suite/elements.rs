//! Narrow and wide elements, and half floats.

use firnace_kernels::simulator::{Fault, FaultKind, Simulator};
use firnace_kernels::{Bf16, Element, F16, Footprint, Kernel, Shape, Span, Thread, View, kernels};

use crate::probe::assert_fault;

/// Turns the `N` elements of each thread round, on their way through shared memory.
fn reverse<T: Element, const N: usize>(thread: impl Thread, &data: &Span<T>) {
    let first = i64::from(thread.index()) * N as i64;
    let (data, shared) = (thread.global(data).offset(first), thread.shared::<T>(0).offset(first));
    shared.store_array(0, data.load_array::<N>(0));
    (0..N as u32).for_each(|at| data.store(at, shared.load(N as u32 - 1 - at)));
}

fn launch<T: Element>(
    kernel: &Kernel<Span<T>>,
    values: &[T],
    threads: u32,
    footprint: impl Fn(Span<T>) -> Footprint,
) -> Result<Vec<T>, Fault> {
    let simulator = Simulator::new();
    let data = simulator.upload(values).unwrap();
    let shape = Shape::new(1, threads).with_shared_bytes(size_of_val(values) as u32);
    simulator.launch(kernel, shape, &data, &[footprint(data)])?;
    Ok(simulator.download(data).unwrap())
}

#[test]
fn every_element_moves_alone_and_in_vectors() {
    macro_rules! check {
        ($($type:ty, $from:expr, [$($count:literal)*];)*) => {$($({
            kernels! { static REVERSE: Span<$type> = reverse::<$type, $count>, threads = 3; }
            let mut values = Vec::from_iter((0..3 * $count).map(|at: i64| $from(-7 - at)));
            let found = launch(&REVERSE, &values, 3, Footprint::of).unwrap();
            values.chunks_mut($count).for_each(<[$type]>::reverse);
            assert_eq!(found, values);
        })*)*};
    }
    check! {
        u8, |x| x as u8, [1 2 4 8 16];
        i8, |x| x as i8, [2 16];
        u16, |x| x as u16, [1 2 4 8];
        i16, |x| x as i16, [8];
        i32, |x| x as i32, [4];
        u64, |x| x as u64, [2];
        i64, |x| x << 31, [2];
        F16, |x| F16::from_f32(x as f32), [8];
        Bf16, |x| Bf16::from_f32(x as f32), [2];
    }
}

fn every_other(thread: impl Thread, &data: &Span<u8>) {
    thread.global(data).store(1 + 2 * thread.index(), 9);
}

kernels! {
    static EVERY_OTHER: Span<u8> = every_other, threads = 8;
}

#[test]
fn footprints_count_single_bytes() {
    let odd_bytes = |data: Span<u8>| Footprint::exact(data.address() + 1, 1, [(3, 2), (1, 0)]);
    let store = |threads| launch(&EVERY_OTHER, &[0; 9], threads, odd_bytes);
    assert_eq!(store(3).unwrap(), [0, 9, 0, 9, 0, 9, 0, 0, 0]);
    assert_fault!(store(2), None, FaultKind::MissedOutput { bytes: 1, .. });
    assert_fault!(store(4), Some(3), FaultKind::OutsideFootprints { .. });

    let five_bytes = |data: Span<u8>| Footprint::any(Span::<u8>::new(data.address(), 5));
    let outcome = launch(&EVERY_OTHER, &[0; 9], 3, five_bytes);
    assert_fault!(outcome, Some(2), FaultKind::OutsideFootprints { .. });
    let outcome = launch(&EVERY_OTHER, &[0; 9], 5, Footprint::any);
    assert_fault!(outcome, Some(4), FaultKind::OutsideSpan { .. });
}

/// Holds a format with `fraction` bits after the point to its definition, at every value, and at and
/// beside every point halfway between two.
fn check_format(fraction: i32, widen: impl Fn(u16) -> f32, narrow: impl Fn(f32) -> u16) {
    let infinity = 0x7fff >> fraction << fraction;
    let bias = i32::from(infinity >> fraction) / 2;
    let value_of = |bits: u16| {
        let (exponent, low) = (i32::from(bits >> fraction), bits % (1 << fraction));
        let significand = low + (u16::from(exponent > 0) << fraction);
        f64::from(significand) * 2f64.powi(exponent.max(1) - bias - fraction)
    };
    for (sign, factor) in [(0, 1.0), (0x8000, -1.0)] {
        for bits in 0..infinity {
            let value = value_of(bits) as f32;
            assert_eq!(widen(sign | bits).to_bits(), (factor * value).to_bits());
            let halfway = value_of(bits).midpoint(value_of(bits + 1)) as f32;
            let rounded = [value, halfway.next_down(), halfway, halfway.next_up()]
                .map(|value| narrow(factor * value));
            assert_eq!(rounded, [bits, bits, bits + bits % 2, bits + 1].map(|bits| sign | bits));
        }
        assert_eq!(widen(sign | infinity), factor * f32::INFINITY);
        assert_eq!([f32::MAX, f32::INFINITY].map(|x| narrow(factor * x)), [sign | infinity; 2]);
        assert!((infinity + 1..=0x7fff).all(|bits| widen(sign | bits).is_nan()));
    }
    assert!([0x7f80_0001, u32::MAX].iter().all(|&nan| widen(narrow(f32::from_bits(nan))).is_nan()));
}

#[test]
fn half_floats_are_exact_and_round_to_nearest_even() {
    check_format(10, |bits| F16::from_bits(bits).to_f32(), |x| F16::from_f32(x).to_bits());
    check_format(7, |bits| Bf16::from_bits(bits).to_f32(), |x| Bf16::from_f32(x).to_bits());
}
