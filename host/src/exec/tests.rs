use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{cast_slice, cast_slice_mut};

use super::*;
use crate::array::{Method, Volume};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::runtime::sim::Simulated;
use crate::runtime::{Allocator, DeviceProperties, Launcher, Rectangle};

/// Delays so many `f32` samples by one. The sample before a piece is its state.
struct Delay(usize);

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "copies")
    }
}

impl Launchable for Delay {
    fn requirements(&self) -> Requirements {
        Requirements::NONE
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let (copy, last) =
            (|from, to, len| launcher.stream.copy(from, to, Rectangle::one(len)), 4 * (self.0 - 1));
        copy(at.state, at.output, 4)?;
        copy(at.input, at.output + 4, last)?;
        copy(at.input + last as u64, at.state, 4)
    }
}

impl Call for Delay {
    fn outputs(&self) -> usize {
        self.0
    }

    fn cpu_cost(&self) -> CpuCost {
        CpuCost::default()
    }

    fn explain_on_cpu(&self) -> Result<(Method, String)> {
        Ok((Method::Direct, self.to_string()))
    }

    fn run_on_cpu(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        output[..4].fill(0);
        output[4..].copy_from_slice(&input[..input.len() - 4]);
        Ok(())
    }

    fn steps(&self, _: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        take(Step::only(self))
    }

    fn transfer(&self, queue: &Queue, input: &[u8], output: &mut [u8]) -> Result<()> {
        let volume = Volume::pointwise(4, self.0);
        in_pieces(self, volume, |piece, _| Self(piece.outputs[0].len()), queue, input, output)
    }

    fn state_bytes(&self) -> usize {
        4
    }
}

#[test]
fn each_piece_gets_the_state_of_the_one_before() {
    let stream = Arc::new(Simulated::new(DeviceProperties::H100));
    let queue = Queue::new(stream.clone()).sibling(stream, 16 << 10);
    let input = Vec::from_iter((1..=40_000).map(|index| index as f32));
    let call: &dyn Call = &Delay(input.len());
    // The second run shows that the state starts anew.
    let [expected, first, second] = [None, Some(&*queue), Some(&*queue)].map(|queue| {
        let mut output = vec![f32::NAN; input.len()];
        call.run_on(queue, cast_slice(&input), cast_slice_mut(&mut output)).unwrap();
        output
    });
    assert_eq!(expected[..3], [0.0, 1.0, 2.0]);
    assert!(first == expected && second == expected);
}

#[test]
fn a_piece_that_panics_leaves_none_waiting_for_its_state() {
    let stream = Arc::new(Simulated::new(DeviceProperties::H100));
    let queue = Queue::new(stream.clone()).sibling(stream, 16 << 10);
    let compute = &|piece: &Piece, _| {
        assert!(piece.outputs[0].start > 0, "the first piece panics");
        Ok(())
    };
    let volume = Volume::pointwise(4, 10_000);
    let transfer = transfer::Transfer {
        volume,
        table_bytes: 0,
        state_bytes: 4,
        output_microseconds: 0.0,
        compute,
    };
    let run = || queue.transfer(&transfer, &[0; 40_000], &mut [0; 40_000]);
    assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
}

#[test]
fn an_interrupt_finds_little_of_a_slow_call_queued() {
    let queue = Queue::new(Arc::new(Simulated::new(DeviceProperties::H100)));
    let (interrupt, queued) = (Interrupt::default(), AtomicUsize::new(0));
    let compute = &|piece: &Piece, _| {
        queued.fetch_add(piece.outputs[0].len(), Relaxed);
        interrupt.raise();
        Ok(())
    };
    let (volume, output_microseconds) = (Volume::pointwise(4, 1 << 19), 5.0);
    let transfer =
        transfer::Transfer { volume, table_bytes: 0, state_bytes: 0, output_microseconds, compute };
    let (input, mut output) = (vec![0; 4 << 19], vec![0; 4 << 19]);
    let outcome = interrupt.cover(|| queue.transfer(&transfer, &input, &mut output));
    assert_eq!(outcome, Err(Error::Interrupted));
    assert!(queued.into_inner() as f64 * output_microseconds < 1e6);
}

#[test]
fn a_piece_is_the_largest_even_part_that_fits() {
    let cutter = || Cutter::new(&[10, 1000], |piece: &[usize]| piece[0] * (piece[1] + 20));
    for (unit, least, limit, length) in [
        (1, 1, 10_200, 1000),
        (1, 1, 10_199, 500),
        (1, 1, 3600, 334),
        (1, 250, 0, 250),
        (64, 1, 3600, 256),
    ] {
        let mut cutter = cutter();
        cutter.shrink_by_units(1, unit, least, limit);
        assert_eq!(cutter.piece[..], [10, length]);
    }
}
