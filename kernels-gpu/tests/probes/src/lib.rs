//! Kernels whose PTX `../suite/ptx.rs` reads. They are compiled, never run.

#![no_std]

mod coefficients;

use coefficients::{WRITTEN_OUT, reciprocals};
use firnace_kernels::{
    Span, Thread, View, baked_filter, baked_polynomial, estrin, kernels, unroll, unroll_array,
    unroll_fold,
};

/// Replaces this thread's element `$x`. A closure would do, but a large one may be left as a call.
macro_rules! update {
    ($thread:ident, $data:ident, |$x:ident| $change:expr) => {{
        let view = $thread.global($data);
        let $x = view.load($thread.index());
        view.store($thread.index(), $change);
    }};
}

#[inline(always)]
fn full(thread: impl Thread, &data: &Span<f32>) {
    update!(thread, data, |x| unroll_fold!(y = x, i in 0..4096 => thread.fma(y, x, i as f32)));
}

fn nested(thread: impl Thread, &data: &Span<f32>) {
    update!(thread, data, |x| {
        let mut y = x;
        unroll!(row in 0..8 => unroll!(i in 0..128 => y = thread.fma(y, x, (128 * row + i) as f32)));
        y
    });
}

fn partial(thread: impl Thread, &data: &Span<f32>) {
    update!(thread, data, |x| {
        let mut y = x;
        unroll!(i in 0..data.len() as u32, by 100 => y = thread.fma(y, x, i as f32));
        y
    });
}

#[inline(always)]
fn branch(thread: impl Thread, i: usize, x: f32, y: f32) -> f32 {
    match i % 3 {
        0 => thread.fma(y, x, x),
        1 if i > 150 => y - x,
        _ => y * x,
    }
}

fn branchy(thread: impl Thread, &data: &Span<f32>) {
    update!(thread, data, |x| unroll_fold!(y = x, i in 0..300 => branch(thread, i, x, y)));
}

fn branchy_rolled(thread: impl Thread, &data: &Span<f32>) {
    update!(thread, data, |x| (0..data.len() as usize).fold(x, |y, i| branch(thread, i, x, y)));
}

fn array(thread: impl Thread, &data: &Span<f32>) {
    let data = thread.global(data);
    let values = unroll_array!(i in 0..64 => data.load(i as u32));
    unroll!(i in 0..64 => data.store(i as u32, values[i * 5 % 64]));
}

fn array_rolled(thread: impl Thread, &data: &Span<f32>) {
    let (len, data) = (data.len() as usize, thread.global(data));
    let values = unroll_array!(i in 0..64 => data.load(i as u32));
    (0..len).for_each(|i| data.store(i as u32, values[i * 5 % 64]));
}

fn dot(thread: impl Thread, &data: &Span<f32>) {
    let data = thread.global(data);
    data.store(
        0,
        unroll_fold!(sum = 0.0, i in 0..100 => thread.fma(data.load(i as u32), 3.0, sum)),
    );
}

/// The same test on both sides of a barrier invites LLVM to give each outcome its own copy.
#[inline(always)]
fn straddle<const BARRIER: u8>(thread: impl Thread, &data: &Span<f32>) {
    let (is_active, data) = (thread.index() < data.len() as u32, thread.global(data));
    if is_active {
        data.store(thread.index(), 1.0);
    }
    match BARRIER {
        0 => thread.sync_block(),
        1 => data.store(0, thread.sync_block_any(true).into()),
        _ => thread.sync_warp(),
    }
    if is_active {
        data.store(thread.index() + 32, 2.0);
    }
}

fn tree(thread: impl Thread, &data: &Span<f64>) {
    let data = thread.global(data);
    data.store(thread.index(), estrin(&const { reciprocals::<16>() }, data.load(thread.index())));
}

kernels! {
    pub static FULL: Span<f32> = full, threads = 32;
    pub static NESTED: Span<f32> = nested, threads = 32;
    pub static PARTIAL: Span<f32> = partial, threads = 32;
    pub static BRANCHY: Span<f32> = branchy, threads = 32;
    pub static BRANCHY_ROLLED: Span<f32> = branchy_rolled, threads = 32;
    pub static ARRAY: Span<f32> = array, threads = 32;
    pub static ARRAY_ROLLED: Span<f32> = array_rolled, threads = 32;
    pub static DOT: Span<f32> = dot, threads = 32;
    pub static AROUND_BLOCK: Span<f32> = straddle::<0>, threads = 32;
    pub static AROUND_VOTE: Span<f32> = straddle::<1>, threads = 32;
    pub static AROUND_WARP: Span<f32> = straddle::<2>, threads = 32;
    pub static ESTRIN: Span<f64> = tree, threads = 32;
    #[cfg(false)]
    pub static LEFT_OUT: Span<f64> = tree, threads = 32;
}

baked_filter!(pub static FILTER_F32: f32 = WRITTEN_OUT);
baked_filter!(pub static FILTER_F64: f64 = reciprocals::<131>());
baked_filter!(#[cfg(false)] pub static FILTER_LEFT_OUT: f32 = WRITTEN_OUT);
baked_polynomial!(pub static SERIES_F32: f32 = WRITTEN_OUT);
baked_polynomial!(pub static SERIES_F64: f64 = reciprocals::<16>());
