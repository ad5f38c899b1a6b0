//! A channelizer of `2^n` bands: the sums of the [branches](crate::block::branches) and their transform.
//!
//! [`channelize`] leaves the sums of a few runs in shared memory, and transforms each frame there in two
//! passes. If a frame is too large for that, its branches are a matrix of `rest` columns. The kernel then
//! transforms each column into a row of the output, and [`finish`] transforms across those rows in place.

use crate::block::branches::{Branches, Line, RUN};
use crate::block::signal::for_strided;
use crate::machine::{opaque, unknown_zero};
use crate::thread::index::Divisor;
use crate::thread::phasor::phasor;
use crate::thread::radix;
use crate::{Complex, Plain, Real, Span, Thread, View, unroll};

/// The largest block of [`channelize`].
pub const THREADS: u32 = 512;

/// A block of [`finish`].
pub const FINISH_THREADS: u32 = 256;

/// The sizes that a block transforms, as powers of two. [`finish`] takes those from 6 on.
pub const SIZES: core::ops::RangeInclusive<u32> = 3..=10;

/// The radices of the two passes over `2^size` points. A warp stores runs as long as the first.
pub const fn radices(size: u32) -> [u32; 2] {
    let first = match size {
        ..=7 => 8,
        8 => 16,
        _ => 32,
    };
    [first, (1 << size) / first]
}

/// The arguments of [`channelize`]. Sizes are powers of two, and given as their exponents.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ChannelizeArguments<R> {
    /// The signal and its filter.
    pub branches: Branches<R>,
    /// The frames.
    pub output: Span<Complex<R>>,
    /// How many samples past its own a block asks into the cache.
    pub lookahead: i64,
    /// How many it asks for, which is its share of the signal.
    pub share: u32,
    /// The points of a transform.
    pub size: u32,
    /// The transforms of a frame.
    pub rest: u32,
    /// How many neighbours among those a block takes.
    pub width: u32,
    /// The runs that it takes.
    pub runs: u32,
    /// The neighbouring blocks that take the same runs. Then come those below them, to the last frame.
    pub together: u32,
    /// The blocks that it takes to get there. This one is a plain count.
    pub groups: Divisor,
}

impl<R: Real> ChannelizeArguments<R> {
    /// Which runs a block takes, and which transforms of their frames, each counted in blocks.
    #[inline(always)]
    fn place(&self, block: u32) -> (u32, u32) {
        let (above, beside) = split(block, self.together);
        let (strips, group) = self.groups.unravel(above);
        (group, (strips << self.together) + beside)
    }

    /// The distance between transforms in shared memory. Their rows are of odd length, and so are they
    /// where neighbouring threads take different ones.
    #[inline(always)]
    const fn pitch(size: u32, width: u32) -> u32 {
        let [first, second] = radices(size);
        first * (second | 1) + (width > 0 || second < 8) as u32
    }

    /// The shared memory of a block.
    pub const fn shared_bytes(size: u32, width: u32, runs: u32) -> u32 {
        (Self::pitch(size, width) * (RUN * size_of::<Complex<R>>()) as u32) << (width + runs)
    }
}

/// `index` without its lowest `bits`, and those.
#[inline(always)]
fn split(index: u32, bits: u32) -> (u32, u32) {
    (index >> bits, index & ((1 << bits) - 1))
}

/// The powers that [`radix::twisted`] asks for, of `exp(-2 pi i k / 2^size)`.
#[inline(always)]
fn powers<R: Real>(k: u32, size: u32) -> impl Fn(u32) -> Complex<R> {
    #[inline(always)]
    move |exponent| phasor(u64::from(k.wrapping_neg() << (32 - size) << exponent) << 32)
}

/// Filters, and transforms frames or their columns.
#[inline(always)]
pub fn channelize<M: Thread, R: Real>(thread: M, arguments: &ChannelizeArguments<R>) {
    let &ChannelizeArguments { ref branches, lookahead, share, size, rest, width, runs, .. } =
        arguments;
    let (group, strip) = arguments.place(thread.block());
    let (pitch, second) = (ChannelizeArguments::<R>::pitch(size, width), radices(size)[1]);
    for_strided(
        thread.index(),
        1 << (runs + size + width),
        thread.block_size(),
        #[inline(always)]
        |lane| {
            let (above, across) = split(lane, width);
            let (run, point) = split(above, size);
            let (row, column) = split(point, second.trailing_zeros());
            let transform = ((run * RUN as u32) << width) + across;
            let own =
                thread.shared(0).offset((transform * pitch + row * (second | 1) + column).into());
            let branch = (point << rest) + (strip << width) + across;
            let sums = branches.sums(
                thread,
                Line::ONLY,
                [(group << runs) + run, branch],
                (own, pitch << width),
            );
            let apart = (pitch << width) + unknown_zero();
            unroll!(step in 0..RUN => own.store(step as u32 * apart, sums[step]));
        },
    );
    let (ahead, line) =
        (i64::from(thread.block()) * i64::from(share) + lookahead, branches.input.per_cache_line());
    for_strided(thread.index() * line, share, thread.block_size() * line, |sample| {
        branches.input.prefetch(thread, ahead + i64::from(sample));
    });
    thread.sync_block();

    macro_rules! by_size {
        ($($size:literal)*) => {
            match size {
                $($size => transform::<M, R, { radices($size)[0] as usize }, { radices($size)[1] as usize }>(thread, arguments),)*
                _ => {}
            }
        };
    }
    by_size!(3 4 5 6 7 8 9 10);
}

/// Transforms what the block holds, as `A` rows of `B` points each, into the output.
#[inline(always)]
fn transform<M: Thread, R: Real, const A: usize, const B: usize>(
    thread: M,
    arguments: &ChannelizeArguments<R>,
) {
    let &ChannelizeArguments { ref branches, output, rest, width, runs, .. } = arguments;
    let (rows, columns, size) = (A as u32, B as u32, (A * B).ilog2());
    let (tile, pitch) =
        (thread.shared::<Complex<R>>(0), ChannelizeArguments::<R>::pitch(size, width));
    let (count, row_pitch) = ((RUN as u32) << (runs + width), columns | 1);
    for_strided(
        thread.index(),
        count * columns,
        thread.block_size(),
        #[inline(always)]
        |task| {
            let column = tile.offset((task / columns * pitch + task % columns).into());
            let mut values = const { [Complex::ZERO; A] };
            unroll!(a in 0..A => values[a] = column.load(a as u32 * row_pitch));
            let values = radix::forward(values, false);
            unroll!(a in 0..A => column.store(a as u32 * row_pitch, values[a]));
        },
    );
    thread.sync_block();

    // A block is whole warps, so a thread has the same row of every transform.
    let ((group, strip), row) = (arguments.place(thread.block()), thread.index() % rows);
    let mut twiddles = const { [Complex::ZERO; 5] };
    unroll!(e in 0..5 => if 1 << e < B {
        twiddles[e] = powers(row, size)(e as u32);
    });
    for_strided(
        thread.index() / rows,
        count,
        thread.block_size() / rows,
        #[inline(always)]
        |transform| {
            let (place, across) = split(transform, width);
            let frame = branches.frame((group << runs) + place / RUN as u32, place % RUN as u32);
            if frame >= branches.frames {
                return;
            }
            let from = tile.offset((transform * pitch + row * row_pitch).into());
            let mut values = const { [Complex::ZERO; B] };
            unroll!(b in 0..B => values[b] = from.load(b as u32));
            if const { B > 1 } {
                values = radix::twisted::<_, B, false>(values, |e| twiddles[e as usize]);
            }
            let first = (((frame << rest) + (strip << width) + across) << size) + row;
            let to = thread.global(output).offset(first.into());
            unroll!(b in 0..B => to.store(b as u32 * rows, values[b]));
        },
    );
}

/// The arguments of [`finish`], with sizes as in [`ChannelizeArguments`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FinishArguments<R> {
    /// What [`channelize`] wrote, and then the bands.
    pub frames: Span<Complex<R>>,
    /// The points of a row.
    pub size: u32,
    /// The rows of a frame.
    pub rest: u32,
    /// The columns that a block takes. They fill its shared memory.
    pub width: u32,
}

/// Ends the transforms of frames that [`channelize`] began.
#[inline(always)]
pub fn finish<M: Thread, R: Real>(thread: M, arguments: &FinishArguments<R>) {
    macro_rules! pass {
        ($is_last:literal) => {
            match radices(arguments.rest)[$is_last as usize] {
                8 => pass::<M, R, 8, $is_last>(thread, arguments),
                16 => pass::<M, R, 16, $is_last>(thread, arguments),
                _ => pass::<M, R, 32, $is_last>(thread, arguments),
            }
        };
    }
    pass!(false);
    thread.sync_block();
    pass!(true);
}

/// A pass of radix `N` from the frame into shared memory, or from there back.
#[inline(always)]
fn pass<M: Thread, R: Real, const N: usize, const IS_LAST: bool>(
    thread: M,
    &FinishArguments { frames, size, rest, width }: &FinishArguments<R>,
) {
    let (frame, strip) = split(thread.block(), size - width);
    let others = (1 << rest) / N as u32;
    for_strided(
        thread.index(),
        others << width,
        thread.block_size(),
        #[inline(always)]
        |task| {
            let (other, across) = split(task, width);
            let column = (strip << width) + across;
            let bin = (other << size) + column;
            let place = thread.global(frames).offset(((frame << (size + rest)) + bin).into());
            let (tile, apart) = (thread.shared::<Complex<R>>(0), opaque(others << size));
            let mut values = const { [Complex::ZERO; N] };
            if IS_LAST {
                let (first, step) = (((other * N as u32) << width) + across, opaque(1 << width));
                unroll!(k in 0..N => values[k] = tile.load(first + k as u32 * step));
                let values = radix::twisted::<_, N, false>(values, powers(bin, size + rest));
                unroll!(k in 0..N => place.store(k as u32 * apart, values[k]));
            } else {
                unroll!(k in 0..N => values[k] = place.load(k as u32 * apart));
                let values =
                    radix::twisted::<_, N, false>(values, powers(column * others, size + rest));
                let step = opaque(others << width);
                unroll!(k in 0..N => tile.store(task + k as u32 * step, values[k]));
            }
        },
    );
}
