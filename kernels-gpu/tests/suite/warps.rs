//! Shuffles, votes and sums, and the mistakes that can be made with them.

use firnace_kernels::simulator::FaultKind;
use firnace_kernels::{Complex, Footprint, Shape, View, Warp, block_sum};

use crate::probe::*;

/// Checks what each thread makes of its warp and its index.
macro_rules! assert_gives {
    (|$warp:ident, $index:ident| $found:expr, $expected:expr) => {{
        let kernel = kernel!(|t, data, _| {
            let ($warp, $index) = (Warp::of(t), t.index());
            data.store($index, $found);
        });
        assert_eq!(run(kernel).unwrap(), Vec::from_iter((0..THREADS).map(|$index| $expected)));
    }};
}

#[test]
fn each_shuffle_reads_the_lane_that_it_names() {
    assert_gives!(|warp, i| warp.lane(), i % 32);
    assert_gives!(|warp, i| warp.shuffle(i, 3 * i), i / 32 * 32 + 3 * i % 32);
    assert_gives!(|warp, i| warp.shuffle_up(i, 5), if i % 32 < 5 { i } else { i - 5 });
    assert_gives!(|warp, i| warp.shuffle_down(i, 37), if i % 32 > 26 { i } else { i + 5 });
    assert_gives!(|warp, i| warp.shuffle_xor(i, 9), i ^ 9);
}

#[test]
fn a_shuffle_moves_elements_of_every_size() {
    assert_gives!(|warp, i| -warp.shuffle_xor(-(i as i8), 1) as u32, i ^ 1);
    assert_gives!(|warp, i| (warp.shuffle_xor(u64::from(i) << 30, 1) >> 30) as u32, i ^ 1);
    assert_gives!(
        |warp, i| {
            let Complex { re, im } = warp.shuffle_xor(Complex::new(0.1, 0.3 + f64::from(i)), 1);
            u32::from(re == 0.1 && im == 0.3 + f64::from(i ^ 1)) + i
        },
        1 + i
    );
}

#[test]
fn votes_count_their_own_warp() {
    assert_gives!(
        |warp, i| warp.ballot(matches!(i, 0 | 5 | 63)),
        [0b10_0001, 1 << 31][i as usize / 32]
    );
    assert_gives!(|warp, i| warp.any(i == 40).into(), u32::from(i >= 32));
    assert_gives!(|warp, i| warp.all(i != 40).into(), u32::from(i < 32));
}

#[test]
fn groups_of_lanes_go_their_own_ways_and_meet_again() {
    assert_gives!(
        |warp, i| {
            let own = if i % 2 == 0 { warp.only(0x5555_5555).shuffle_xor(i, 2) } else { i };
            warp.shuffle_xor(own, 1)
        },
        if i % 2 == 0 { i ^ 1 } else { i ^ 3 }
    );
    assert_gives!(|warp, i| warp.only(0xff << (i & 24)).ballot(true), 0xff << (i & 24));
}

#[test]
fn sums_cover_their_run_of_lanes_or_their_block() {
    assert_gives!(|warp, i| warp.sum::<1, _>(i), i);
    assert_gives!(|warp, i| warp.sum::<4, _>(i), i / 4 * 16 + 6);
    assert_gives!(|warp, i| warp.sum::<32, _>(i | 1 << 31), i / 32 * 1024 + 496);

    let twice = kernel!(|t, data, shared| {
        let first = block_sum::<THREADS, _>(t, t.index(), shared);
        data.store(t.index(), block_sum::<THREADS, _>(t, first, shared));
    });
    assert_eq!(run(twice).unwrap(), [64 * 2016; THREADS as usize]);
    let outcome = run_with(twice, Shape::new(1, 32).with_shared_bytes(8), Footprint::any);
    assert_fault!(outcome, Some(0), FaultKind::Panic { .. });
}

#[test]
fn no_named_lane_skips_a_warp_operation() {
    let line = line!() + 2;
    let returns = kernel!(|t, _, _| if t.index() != 35 {
        Warp::of(t).sum::<32, _>(1.0);
    });
    assert_fault!(
        run(returns),
        Some(35),
        FaultKind::SkippedWarpOperation { waiting_thread: 32, .. }
    );
    assert_eq!(run(returns).unwrap_err().location().unwrap().line(), line);

    let waits_at_a_barrier = kernel!(|t, _, _| {
        let _ = t.index() != 3 && Warp::of(t).any(true);
        t.sync_warp();
    });
    assert_fault!(run(waits_at_a_barrier), Some(3), FaultKind::SkippedWarpOperation { .. });

    let names_others = kernel!(|t, _, _| Warp::of(t).only(!0 << (t.index() / 31)).ballot(true));
    assert_fault!(run(names_others), Some(31), FaultKind::SkippedWarpOperation { .. });
}

#[test]
fn a_warp_operation_keeps_to_its_lanes() {
    let is_not_named = kernel!(|t, _, _| Warp::of(t).only(0xffff).ballot(true));
    assert_fault!(
        run(is_not_named),
        Some(16),
        FaultKind::AbsentLane { lane: 16, lanes: 0xffff, .. }
    );

    let reads_outside = kernel!(|t, _, _| if t.index() < 8 {
        Warp::of(t).only(0xff).shuffle_down(1, 2);
    });
    assert_fault!(run(reads_outside), Some(6), FaultKind::AbsentLane { lane: 8, .. });
}

#[test]
fn a_short_warp_votes_but_has_no_lanes_to_read_past_its_end() {
    let short = |kernel| run_with(kernel, Shape::new(1, 35), Footprint::any);
    let votes = kernel!(|t, data, _| data.store(t.index(), Warp::of(t).ballot(true)));
    assert_eq!(short(votes).unwrap()[31..33], [u32::MAX, 0b111]);
    let shuffles = kernel!(|t, _, _| Warp::of(t).shuffle_xor(0, 1));
    assert_fault!(short(shuffles), Some(34), FaultKind::AbsentLane { lane: 3, .. });
}
