//! Declaring and running kernels of a few lines.

use firnace_kernels::simulator::{Fault, Simulator};
use firnace_kernels::{Footprint, Kernel, Shape, Span};

pub const THREADS: u32 = 64;
pub const SHAPE: Shape = Shape::new(1, THREADS).with_shared_bytes(4 * THREADS);
pub const TWO_BLOCKS: Shape = Shape::new(2, THREADS).with_shared_bytes(4 * THREADS);

pub type Data = Span<u32>;

/// Declares a kernel from a body that sees its thread, a view of the data and one of shared memory.
macro_rules! kernel {
    (|$thread:ident, $data:pat_param, $shared:pat_param| $body:expr) => {{
        fn body($thread: impl firnace_kernels::Thread, &data: &$crate::probe::Data) {
            let ($data, $shared) = ($thread.global(data), $thread.shared::<u32>(0));
            $body;
        }
        firnace_kernels::kernels! { static PROBE: $crate::probe::Data = body, threads = $crate::probe::THREADS; }
        &PROBE
    }};
}

/// Runs a kernel on one zero for each thread, and gives what it leaves there.
pub fn run_with(
    kernel: &Kernel<Data>,
    shape: Shape,
    footprint: impl Fn(Data) -> Footprint,
) -> Result<Vec<u32>, Fault> {
    let simulator = Simulator::new();
    let data = simulator.upload(&[0; THREADS as usize]).unwrap();
    simulator.launch(kernel, shape, &data, &[footprint(data)])?;
    Ok(simulator.download(data).unwrap())
}

pub fn run(kernel: &Kernel<Data>) -> Result<Vec<u32>, Fault> {
    run_with(kernel, SHAPE, Footprint::any)
}

macro_rules! assert_fault {
    ($outcome:expr, $thread:expr, $kind:pat) => {{
        let fault = $outcome.unwrap_err();
        assert!(matches!(fault.kind(), $kind), "{fault}");
        assert_eq!(fault.thread(), $thread, "{fault}");
    }};
}

pub(crate) use {assert_fault, kernel};
