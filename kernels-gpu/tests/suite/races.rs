//! Races on shared and on device memory, each made on purpose.

use firnace_kernels::simulator::FaultKind;
use firnace_kernels::{Footprint, View, Warp, atomic};

use crate::probe::*;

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
fn atomics_race_with_loads_and_stores_but_not_each_other() {
    let sound = kernel!(|t, data, shared| {
        shared.store(t.index(), 0);
        t.sync_block();
        atomic::max(shared, 0, t.index() ^ 5);
        atomic::max(data, 1, t.index() % 10);
        t.sync_block();
        atomic::max(data, 0, shared.load(0));
    });
    assert_eq!(run(sound).unwrap()[..3], [63, 9, 0]);

    let reads_too_soon = kernel!(|t, _, shared| {
        shared.store(t.index(), 0);
        t.sync_block();
        atomic::max(shared, 0, 1);
        if t.index() == 40 {
            shared.load(0);
        }
    });
    assert_fault!(run(reads_too_soon), Some(40), FaultKind::Race { .. });

    let updates_too_soon = kernel!(|t, _, shared| {
        shared.store(t.index(), 0);
        t.sync_warp();
        atomic::max(shared, 0, 1);
    });
    assert_fault!(run(updates_too_soon), Some(32), FaultKind::Race { other_thread: 0, .. });
}

#[test]
fn a_race_in_device_memory_names_both_blocks_threads_and_lines() {
    // The last block runs before the middle one.
    let line = line!() + 2;
    let kernel = kernel!(|t, data, _| match (t.block(), t.index()) {
        (2, 40) => data.store(3, 1),
        (1, 5) => data.store(0, data.load(3)),
        _ => {}
    });
    let fault =
        run_with(kernel, firnace_kernels::Shape::new(3, THREADS), Footprint::any).unwrap_err();
    let FaultKind::GlobalRace { other_block: 2, other_thread: 40, other_location, .. } =
        fault.kind()
    else {
        panic!("{fault}");
    };
    assert_eq!((fault.block(), fault.thread()), (Some(1), Some(5)));
    assert_eq!((other_location.line(), fault.location().unwrap().line()), (line, line + 1));
}

#[test]
fn a_barrier_orders_device_memory_within_its_block() {
    let reverses = kernel!(|t, data, _| {
        data.store(t.index(), t.index());
        t.sync_block();
        let mirrored = data.load(THREADS - 1 - t.index());
        t.sync_block();
        data.store(t.index(), mirrored);
    });
    assert!(run(reverses).unwrap().into_iter().eq((0..THREADS).rev()));
    let outcome = run_with(reverses, TWO_BLOCKS, Footprint::any);
    assert_fault!(outcome, Some(0), FaultKind::GlobalRace { other_block: 0, .. });
}

#[test]
fn a_shift_in_place_races_in_both_directions() {
    let left = kernel!(|t, data, _| data.store(t.index(), data.load((t.index() + 1) % THREADS)));
    let right = kernel!(|t, data, _| data.store(t.index(), data.load(t.index().max(1) - 1)));
    for kernel in [left, right] {
        let outcome = run_with(kernel, SHAPE, Footprint::of);
        assert_fault!(outcome, Some(1), FaultKind::GlobalRace { other_thread: 0, .. });
    }
}

#[test]
fn a_reader_in_an_earlier_block_is_not_forgotten() {
    let kernel = kernel!(|t, data, _| {
        data.load(0);
        t.sync_block();
        if (t.block(), t.index()) == (1, 9) {
            data.store(0, 1);
        }
    });
    let outcome = run_with(kernel, TWO_BLOCKS, Footprint::any);
    assert_fault!(outcome, Some(9), FaultKind::GlobalRace { other_block: 0, .. });
}

#[test]
fn blocks_may_share_a_word_by_atomics_alone() {
    let counts = kernel!(|t, data, _| atomic::add(data, 0, t.block() + 1));
    assert_eq!(run_with(counts, TWO_BLOCKS, Footprint::any).unwrap()[0], 3 * THREADS);

    let clears_first = kernel!(|t, data, _| {
        if (t.block(), t.index()) == (0, 0) {
            data.store(0, 0);
        }
        t.sync_block();
        atomic::add(data, 0, 1)
    });
    let outcome = run_with(clears_first, TWO_BLOCKS, Footprint::any);
    assert_fault!(outcome, Some(0), FaultKind::GlobalRace { other_block: 0, .. });
}

#[test]
fn a_prefetch_races_with_nothing() {
    let kernel = kernel!(|t, data, _| {
        data.prefetch(THREADS - 1 - t.index());
        data.store(t.index(), 1);
    });
    assert_eq!(run(kernel).unwrap(), [1; THREADS as usize]);
}

#[test]
fn a_shuffle_is_no_barrier() {
    let keeps_to_its_own = kernel!(|t, _, shared| {
        shared.store(t.index(), 1);
        Warp::of(t).shuffle(0, 0);
        shared.load(t.index())
    });
    assert!(run(keeps_to_its_own).is_ok());

    let reads_a_neighbour = kernel!(|t, _, shared| {
        shared.store(t.index(), 1);
        Warp::of(t).shuffle(0, 0);
        shared.load(t.index() ^ 1)
    });
    assert_fault!(run(reads_a_neighbour), Some(0), FaultKind::Race { other_thread: 1, .. });

    let first_reader_overwrites = kernel!(|t, data, _| if t.index() < 32 {
        let sum = Warp::of(t).sum::<32, _>(data.load(0));
        if t.index() == 0 {
            data.store(0, sum);
        }
    });
    assert_fault!(run(first_reader_overwrites), Some(0), FaultKind::GlobalRace { .. });
}

#[test]
fn races_are_told_apart_byte_by_byte() {
    let neighbours = kernel!(|t, data, shared| {
        t.shared::<u8>(0).store(t.index(), t.index() as u8);
        t.sync_block();
        data.store(t.index(), shared.load(t.index() / 4));
    });
    assert_eq!(run(neighbours).unwrap()[4], 0x0706_0504);

    let word_then_byte = kernel!(|t, _, shared| match t.index() {
        0 => shared.store(1, 0),
        1 => t.shared::<u8>(0).store(3, 0),
        2 => t.shared::<u8>(0).store(7, 0),
        _ => {}
    });
    assert_fault!(run(word_then_byte), Some(2), FaultKind::Race { offset: 7, other_thread: 0, .. });
}
