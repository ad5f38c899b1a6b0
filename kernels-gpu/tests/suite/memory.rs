//! The simulator's device memory.

use firnace_kernels::simulator::{MemoryError, Simulator};
use firnace_kernels::{Complex, Footprint, Shape, Span, Thread, View, kernels};

#[test]
fn copies_work_at_every_byte_offset() {
    let simulator = Simulator::new();
    let base = simulator.allocate(13).unwrap();
    for (start, end) in (0..=13).flat_map(|end| (0..=end).map(move |start| (start, end))) {
        let mut expected = [200; 13];
        (start..end).for_each(|at| expected[at] = at as u8);
        simulator.fill(base, 13, 200).unwrap();
        simulator.write(base + start as u64, &expected[start..end]).unwrap();

        let mut actual = [0; 13];
        let (head, tail) = actual.split_at_mut(start);
        simulator.read(base, head).unwrap();
        simulator.read(base + start as u64, tail).unwrap();
        assert_eq!(actual, expected);
    }
}

#[test]
fn allocations_are_aligned_poisoned_and_typed() {
    let simulator = Simulator::new();
    for bytes in [0, 1, 255, 257] {
        assert_eq!(simulator.allocate(bytes).unwrap() % 256, 0);
    }
    let fresh = Span::<f64>::new(simulator.allocate(8).unwrap(), 1);
    assert!(simulator.download(fresh).unwrap()[0].is_nan());

    let values = [Complex::new(1.5f64, -2.0), Complex::new(0.1, 1e300)];
    assert_eq!(simulator.download(simulator.upload(&values).unwrap()).unwrap(), values);
}

#[test]
fn bad_requests_are_errors_that_change_nothing() {
    let simulator = Simulator::with_capacity(100);
    let address = simulator.allocate(60).unwrap();

    assert!(matches!(
        simulator.allocate(41),
        Err(MemoryError::Exhausted { requested: 41, available: 40, .. })
    ));
    assert!(Simulator::with_capacity(u64::MAX).allocate(u64::MAX).is_err());
    assert!(matches!(
        simulator.fill(address, 61, 0),
        Err(MemoryError::NotAllocated { address: start, bytes: 61, .. }) if start == address
    ));
    assert!(simulator.download(Span::<f64>::new(address, u64::MAX)).is_err());
    assert!(simulator.free(address + 4).is_err());
    assert_eq!(simulator.download(Span::<u32>::new(address, 15)).unwrap(), [u32::MAX; 15]);

    simulator.free(address).unwrap();
    assert_eq!(simulator.allocated_bytes(), 0);
    assert!(simulator.free(address).is_err());
    assert!(simulator.read(address, &mut [0]).is_err());
}

fn reverse(thread: impl Thread, &data: &Span<u32>) {
    let (data, shared) = (thread.global(data), thread.shared(0));
    shared.store(thread.index(), data.load(thread.index()));
    thread.sync_block();
    data.store(thread.index(), shared.load(thread.block_size() - 1 - thread.index()));
}

kernels! {
    static REVERSE: Span<u32> = reverse, threads = 100;
}

#[test]
fn host_threads_share_one_simulator() {
    let simulator = &Simulator::new();
    let work = |first: u32| {
        for _ in 0..20 {
            let data = simulator.upload(&Vec::from_iter(first..first + 100)).unwrap();
            let shape = Shape::new(1, 100).with_shared_bytes(400);
            simulator.launch(&REVERSE, shape, &data, &[Footprint::of(data)]).unwrap();
            assert!(simulator.download(data).unwrap().into_iter().eq((first..first + 100).rev()));
            simulator.free(data.address()).unwrap();
        }
    };
    std::thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || work(1000 * first));
        }
    });
    assert_eq!(simulator.allocated_bytes(), 0);
}
