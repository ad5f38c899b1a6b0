//! A GPU and the simulator give the same bytes. `../../../suite` holds the simulator to the truth.

use firnace::{Device, DeviceBuffer, LoadedKernel};
use firnace_kernels::{Footprint, Kernel, Tiles};
use on_card_kernels::{ALL, Job, OUTPUT_BYTES, SHARED_BYTES, THREADS, VOTES};

mod ptx {
    include!(concat!(env!("OUT_DIR"), "/ptx.rs"));
}

/// Where rounding, signs and the ends of the range matter.
const SPECIAL: [f64; 20] = [
    0.0,
    0.5,
    1.0,
    1.5,
    2.5,
    0.499_999_97,
    0.499_999_999_999_999_94,
    2049.0,
    65_520.0,
    8_388_607.5,
    8_388_609.0,
    4_503_599_627_370_497.0,
    1e22,
    3e-8,
    1e-40,
    1.2e-38,
    1.3e-38,
    1e-310,
    f64::INFINITY,
    f64::NAN,
];

/// 16 bytes for each thread: every pair of special values in both precisions, then in turn moderate
/// pairs of each precision and any bits at all.
fn inputs(threads: usize) -> Vec<u8> {
    let narrow = |pair: [f64; 2]| pair.map(|x| u64::from((x as f32).to_bits()));
    let narrow = |pair| [narrow(pair)[0] | narrow(pair)[1] << 32, 0];
    let wide = |pair: [f64; 2]| pair.map(f64::to_bits);
    let special = SPECIAL.map(|x| [x, -x]).concat();
    let pairs = special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y]));

    let mut state = 1_u64;
    let mut random = || {
        state = state.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        state ^ state >> 32
    };
    let moderate = |bits: u64| (bits as i64 as f64) / 2f64.powi(56 + (bits % 16) as i32);
    let others = (0..).map(|index| match (index % 3, [random(), random()]) {
        (0, bits) => narrow(bits.map(moderate)),
        (1, bits) => wide(bits.map(moderate)),
        (_, bits) => bits,
    });
    let all = pairs.flat_map(|pair| [narrow(pair), wide(pair)]).chain(others);
    all.take(threads).flatten().flat_map(u64::to_le_bytes).collect()
}

fn run(kernel: &'static Kernel<Job>, planes: u32, device: &Device) -> Vec<u8> {
    let columns = if kernel.name() == VOTES.name() { 7 } else { THREADS / 6 };
    let tiles = Tiles::new([planes, 20, 75], [2, 3, columns]);
    let shape = tiles.shape().with_shared_bytes(SHARED_BYTES);
    let threads = (shape.blocks * shape.threads) as usize;

    let input = DeviceBuffer::from_slice(device, &inputs(threads)).unwrap();
    let mut output = DeviceBuffer::zeroed(device, threads * OUTPUT_BYTES as usize).unwrap();
    let job = Job {
        input: input.view().span().unwrap(),
        output: output.view_mut().span().unwrap(),
        tiles,
    };
    let kernel = LoadedKernel::new(kernel, ptx::module, device).unwrap();
    // SAFETY: the PTX is this kernel's, the buffers are alive, and the simulator passes the launch first.
    unsafe { kernel.launch(shape, &job, &[Footprint::any(job.output)]) }.unwrap();
    output.to_vec().unwrap()
}

#[test]
fn every_kernel_has_ptx_and_passes_the_simulator() {
    for kernel in ALL {
        assert!(ptx::module(kernel.name()).is_some(), "{}", kernel.name());
        let output = run(kernel, 1, &Device::simulator());
        assert!(output.iter().any(|&byte| byte != 0), "{}", kernel.name());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_card_gives_the_simulators_bits() {
    // More than 2^16 threads, so that every half float has one.
    let (planes, card) = (39, Device::cuda(0).unwrap());
    let differences = Vec::from_iter(ALL.iter().filter_map(|kernel| {
        let [expected, found] = [&Device::simulator(), &card].map(|on| run(kernel, planes, on));
        let (expected, found) = (expected.as_chunks::<8>().0, found.as_chunks::<8>().0);
        let at = expected.iter().zip(found).position(|(expected, found)| expected != found)?;
        let (thread, byte) = (8 * at / OUTPUT_BYTES as usize, 8 * at % OUTPUT_BYTES as usize);
        let [expected, found] = [expected[at], found[at]].map(u64::from_le_bytes);
        Some(format!(
            "{}, thread {thread}, byte {byte}: {found:#x}, not {expected:#x}",
            kernel.name()
        ))
    }));
    assert!(differences.is_empty(), "{differences:#?}");
}
