//! Kernels that use every instruction, in ways whose results do not depend on the threads' order.
//!
//! Each thread takes 16 bytes of the input, and appends what it makes of them to its part of the output.

#![no_std]

use firnace_kernels::atomic::{self, Integer};
use firnace_kernels::{
    Addend, Bf16, Complex, Element, F16, Real, Span, Thread, Tiles, View, Warp, block_sum, kernels,
    math, unroll,
};

pub const THREADS: u32 = 96;
/// The output of each thread.
pub const OUTPUT_BYTES: u32 = 256;
pub const SHARED_BYTES: u32 = 16 * THREADS;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Job {
    pub input: Span<u8>,
    /// It starts as zeros.
    pub output: Span<u8>,
    /// As many threads as the launch has.
    pub tiles: Tiles<3>,
}

#[inline(always)]
fn whole<T: Element>(thread: impl Thread, bytes: Span<u8>) -> impl View<T> {
    thread.global(Span::<T>::new(bytes.address(), bytes.len() / size_of::<T>() as u64))
}

/// This thread's `part` of `bytes`.
#[inline(always)]
fn own<T: Element>(thread: impl Thread, bytes: Span<u8>, part: u32) -> impl View<T> {
    let index = thread.block() * thread.block_size() + thread.index();
    whole(thread, bytes).offset((index * part / size_of::<T>() as u32).into())
}

#[inline(always)]
fn take<T: Element, const N: usize>(thread: impl Thread, job: &Job) -> [T; N] {
    own(thread, job.input, 16).load_array(0)
}

#[inline(always)]
fn give<T: Element, const N: usize>(thread: impl Thread, job: &Job, values: [T; N]) {
    let output = own(thread, job.output, OUTPUT_BYTES);
    unroll!(at in 0..N => output.store(at as u32, values[at]));
}

/// NaN payloads may differ.
#[inline(always)]
fn canonical<R: Real>(value: R) -> R {
    if value.partial_cmp(&value).is_some() { value } else { R::from_f64(-123.0) }
}

#[inline(always)]
fn functions<R: Real>(thread: impl Thread, job: &Job) {
    let [x, y] = take::<R, 2>(thread, job);
    let values = [
        math::sqrt(x),
        math::abs(x),
        math::min(x, y),
        math::max(x, y),
        math::floor(x),
        math::ceil(x),
        math::trunc(x),
        math::round(x),
        math::round_ties_even(x),
        math::exp(x),
        math::ln(x),
        math::sin(x),
        math::cos(x),
        math::atan2(y, x),
    ];
    give(thread, job, values.map(canonical));
}

#[inline(always)]
fn halves(thread: impl Thread, job: &Job) {
    let [x] = take::<f32, 1>(thread, job);
    let bits = (thread.block() * thread.block_size() + thread.index()) as u16;
    let wide = [F16::from_bits(bits).to_f32(), Bf16::from_bits(bits).to_f32()];
    let [a, b] = wide.map(|value| canonical(value).to_bits());
    let [c, d] = [F16::from_f32(x).to_bits(), Bf16::from_f32(x).to_bits()].map(u32::from);
    give(thread, job, [a, b, c, d]);
}

/// Moves `N` elements through both memories, together and alone, and widens the last.
#[inline(always)]
fn moves<T: Element + Into<i128>, const N: usize>(thread: impl Thread, job: &Job) {
    let (values, shared) = (take::<T, N>(thread, job), thread.shared::<T>(16 * thread.index()));
    let output = own::<T>(thread, job.output, OUTPUT_BYTES);
    shared.store_array(0, values);
    unroll!(at in 0..N => output.store(at as u32, shared.load((N - 1 - at) as u32)));
    shared.store(0, values[N - 1]);
    output.store_array(N as u32, shared.load_array::<N>(0));
    own(thread, job.output, OUTPUT_BYTES).store(4, values[N - 1].into() as i64);
}

/// Every atomic on a cell of the thread's own, in each memory: the old value, and the new.
#[inline(always)]
fn updates<T: Integer>(thread: impl Thread, job: &Job) {
    #[inline(always)]
    fn on<T: Integer>(cell: impl View<T>, [a, b]: [T; 2], output: impl View<T>) {
        unroll!(operation in 0..6 => {
            cell.store(0, a);
            let old = match operation {
                0 => atomic::add(cell, 0, b),
                1 => atomic::min(cell, 0, b),
                2 => atomic::max(cell, 0, b),
                3 => atomic::exchange(cell, 0, b),
                4 => atomic::compare_and_swap(cell, 0, a, b),
                _ => atomic::compare_and_swap(cell, 0, b, a),
            };
            output.store_array(2 * operation as u32, [old, cell.load(0)]);
        });
    }
    let (operands, output) = (take(thread, job), own::<T>(thread, job.output, OUTPUT_BYTES));
    on(output.offset(24), operands, output);
    on(thread.shared(16 * thread.index()), operands, output.offset(12));
}

#[inline(always)]
fn float_updates<R: Real + Addend>(thread: impl Thread, job: &Job) {
    let [a, b] = take::<R, 2>(thread, job);
    let global = own::<R>(thread, job.output, OUTPUT_BYTES);
    let shared = thread.shared::<R>(16 * thread.index());
    global.store(0, a);
    shared.store(0, a);
    let old = [atomic::add(global, 0, b), atomic::add(shared, 0, b)];
    give(thread, job, [old[0], old[1], global.load(0), shared.load(0)].map(canonical));
}

/// All threads update the same few cells.
#[inline(always)]
fn crowds(thread: impl Thread, job: &Job) {
    let ([value], shared) = (take::<i64, 1>(thread, job), thread.shared::<i64>(0));
    let (output, bin) = (whole::<i64>(thread, job.output), value.count_ones() % 8);
    shared.store(thread.index(), 0);
    thread.sync_block();
    atomic::add(shared, bin, value);
    atomic::min(output, 8 + bin, value);
    atomic::add(whole::<f32>(thread, job.output), 32 + bin, 0.5);
    thread.sync_block();
    if thread.index() < 8 {
        atomic::add(output, thread.index(), shared.load(thread.index()));
    }
}

#[inline(always)]
fn warps(thread: impl Thread, job: &Job) {
    let ([value, operand], warp) = (take::<u32, 2>(thread, job), Warp::of(thread));
    let (vote, is_rare) = (value.count_ones() % 2 == 0, value % 61 == 0);
    let voters = warp.ballot(vote);
    let from_a_voter = if vote { warp.only(voters).shuffle(value, voters.ilog2()) } else { 0 };
    let pair = warp.shuffle_xor(Complex::new(f64::from(value), f64::from(operand)), 3);
    let float = value as f32;
    let values = [
        warp.shuffle(value, operand),
        warp.shuffle_up(value, operand),
        warp.shuffle_down(value, operand),
        warp.shuffle_xor(value, operand),
        warp.shuffle_xor(value as i8, 1) as u32,
        pair.re as u32,
        pair.im as u32,
        voters,
        from_a_voter,
        warp.only(0xff << (warp.lane() & 24)).ballot(vote),
        warp.any(is_rare).into(),
        warp.all(!is_rare).into(),
        thread.sync_block_any(is_rare).into(),
        warp.sum::<8, _>(float).to_bits(),
        (warp.sum::<32, _>(u64::from(value)) >> 8) as u32,
        block_sum::<THREADS, _>(thread, float, thread.shared(0)).to_bits(),
        block_sum::<THREADS, _>(thread, operand, thread.shared(0)),
    ];
    give(thread, job, values);
}

/// For blocks whose last warp is short.
#[inline(always)]
fn votes(thread: impl Thread, job: &Job) {
    let ([value], warp) = (take::<u32, 1>(thread, job), Warp::of(thread));
    give(
        thread,
        job,
        [warp.ballot(value % 3 == 0), warp.all(true).into(), warp.shuffle_up(value, 1)],
    );
}

#[inline(always)]
fn positions(thread: impl Thread, job: &Job) {
    let [a, b, c] = job.tiles.guarded(thread).unwrap_or([u32::MAX; 3]);
    let ([d, e, f], [g, h, i]) = (job.tiles.block(thread), job.tiles.index(thread));
    give(thread, job, [a, b, c, d, e, f, g, h, i]);
}

macro_rules! listed_kernels {
    ($($name:ident = $body:expr;)*) => {
        kernels! { $(pub static $name: Job = $body, threads = THREADS;)* }

        #[cfg(not(target_arch = "nvptx64"))]
        pub static ALL: &[&firnace_kernels::Kernel<Job>] = &[$(&$name),*];
    };
}

listed_kernels! {
    FUNCTIONS_F32 = functions::<f32>;
    FUNCTIONS_F64 = functions::<f64>;
    HALVES = halves;
    MOVES_U8_1 = moves::<u8, 1>;
    MOVES_I8_2 = moves::<i8, 2>;
    MOVES_U8_4 = moves::<u8, 4>;
    MOVES_I8_16 = moves::<i8, 16>;
    MOVES_I16_1 = moves::<i16, 1>;
    MOVES_U16_4 = moves::<u16, 4>;
    MOVES_I16_8 = moves::<i16, 8>;
    MOVES_I32_4 = moves::<i32, 4>;
    MOVES_I64_2 = moves::<i64, 2>;
    UPDATES_U32 = updates::<u32>;
    UPDATES_I32 = updates::<i32>;
    UPDATES_U64 = updates::<u64>;
    UPDATES_I64 = updates::<i64>;
    UPDATES_F32 = float_updates::<f32>;
    UPDATES_F64 = float_updates::<f64>;
    CROWDS = crowds;
    WARPS = warps;
    VOTES = votes;
    POSITIONS = positions;
}
