//! One chain of a decimating sum, for a run of neighbouring outputs.
//!
//! Every `down`-th sample, with every `down`-th tap, is an ordinary convolution at the output rate.
//! The chain's samples come straight from device memory into a ring of registers, each once.

use crate::block::signal::{EdgeRule, Signal, Source, for_strided};
use crate::machine::opaque;
use crate::{Number, View, unroll};

/// The vectors of outputs.
pub const VECTORS: usize = 8;

/// How many vectors of samples and of taps are loaded before they are needed.
const AHEAD: usize = 2;

/// The vectors of shared memory that a thread takes at an edge.
pub const STAGING: usize = VECTORS + 4;

/// Every `down`-th sample from `first` on, and every `down`-th tap.
pub struct Chain<G, T> {
    /// The line.
    pub signal: Signal<G, T>,
    /// The index of the first output's first sample.
    pub first: i64,
    /// The decimation factor.
    pub down: u32,
    /// The first tap.
    pub taps: G,
    /// The number of taps.
    pub count: u32,
}

impl<G: View<T>, T: Number> Chain<G, T> {
    /// The sums. `staging(n)` is the place of the thread's own element `n` of [`STAGING`] vectors.
    #[inline(always)]
    pub fn sums<const P: usize, S: View<T>>(
        &self,
        staging: impl Fn(u32) -> S,
    ) -> [[T; P]; VECTORS] {
        let &Self { signal, down, count, .. } = self;
        // Steps take whole vectors of taps, so the first one starts this many taps early.
        let early = count.next_multiple_of(P as u32) - count;
        let (first, distance) =
            (self.first - i64::from(early) * i64::from(down), i64::from(down) * signal.stride);
        let loads = (count + early).max((AHEAD * P) as u32) + (VECTORS * P) as u32;
        let inside = signal.extent.inside(first, down, loads);
        let (present, is_near) = (inside.end - inside.start, distance <= u32::MAX.into());
        if is_near && present == loads {
            self.slide(signal.at(first), distance as u32, early, |_| true)
        } else if is_near && signal.extent.rule == EdgeRule::Constant {
            self.slide(signal.at(first), distance as u32, early, |n| {
                n.wrapping_sub(inside.start) < present
            })
        } else {
            self.through_shared_memory(staging)
        }
    }

    /// Samples lie `distance` apart from `samples` on. The edge's constant stands for those that do not `exist`.
    #[inline(always)]
    fn slide<const P: usize>(
        &self,
        mut samples: G,
        distance: u32,
        early: u32,
        exist: impl Fn(u32) -> bool,
    ) -> [[T; P]; VECTORS] {
        let mut taps = self.taps.offset(-i64::from(early) * i64::from(self.down));
        let mut ring = const { [[T::ZERO; P]; VECTORS + AHEAD] };
        let mut weights = const { [[T::ZERO; P]; AHEAD] };
        let (fill, end, mut done) = (self.signal.extent.fill, self.count + early, 0);
        unroll!(k in 0..VECTORS + AHEAD => {
            ring[k] = read(&mut samples, distance, fill, |at| exist((k * P) as u32 + at));
        });
        unroll!(k in 0..AHEAD => {
            let is_tap = |at: u32| ((k * P) as u32 + at).wrapping_sub(early) < self.count;
            weights[k] = read(&mut taps, self.down, T::ZERO, is_tap);
        });

        let mut sums = const { [[T::ZERO; P]; VECTORS] };
        macro_rules! step {
            ($vector:expr, $early:expr) => {
                if done == end {
                    return sums;
                }
                unroll!(part in 0..P => if part as u32 >= $early {
                    unroll!(k in 0..VECTORS => unroll!(at in 0..P => {
                        let sample = ring[($vector + k + (part + at) / P) % (VECTORS + AHEAD)][(part + at) % P];
                        sums[k][at] = sample.fma(weights[$vector % AHEAD][part], sums[k][at]);
                    }));
                });
                if done + ((AHEAD * P) as u32) < end {
                    let next = done + ((VECTORS + AHEAD) * P) as u32;
                    ring[$vector] = read(&mut samples, distance, fill, |at| exist(next + at));
                    weights[$vector % AHEAD] = read(&mut taps, self.down, T::ZERO, |_| true);
                }
                done = opaque(done + P as u32);
            };
        }
        // Written out, since `unroll!` cannot return.
        macro_rules! turn {
            ($($vector:literal)*) => {{
                const { assert!([$($vector),*].len() == VECTORS + AHEAD) };
                $(step!($vector, u32::MIN);)*
            }};
        }
        step!(0, early);
        loop {
            turn!(1 2 3 4 5 6 7 8 9 0);
        }
    }

    #[inline(always)]
    fn through_shared_memory<const P: usize, S: View<T>>(
        &self,
        staging: impl Fn(u32) -> S,
    ) -> [[T; P]; VECTORS] {
        let (mut sums, most) =
            (const { [[T::ZERO; P]; VECTORS] }, ((STAGING - VECTORS) * P) as u32);
        for_strided(
            0,
            self.count,
            most,
            #[inline(always)]
            |done| {
                let (now, first) = (
                    most.min(self.count - done),
                    self.first + i64::from(done) * i64::from(self.down),
                );
                self.signal.gather::<8, 0>(
                    first,
                    self.down,
                    (VECTORS * P) as u32 + now - 1,
                    |n, sample| staging(n).store(0, sample),
                );
                for_strided(
                    0,
                    now,
                    1,
                    #[inline(always)]
                    |term| {
                        let tap = self.taps.load((done + term) * self.down);
                        unroll!(k in 0..VECTORS => unroll!(at in 0..P => {
                            sums[k][at] = staging(term + (k * P + at) as u32).load(0).fma(tap, sums[k][at]);
                        }));
                    },
                );
            },
        );
        sums
    }
}

/// The next `P` values that lie `distance` apart, with `fill` for those that do not `exist`.
#[inline(always)]
fn read<G: View<T>, T: Number, const P: usize>(
    from: &mut G,
    distance: u32,
    fill: T,
    exist: impl Fn(u32) -> bool,
) -> [T; P] {
    let (mut values, distance) = ([fill; P], i64::from(opaque(distance)));
    unroll!(at in 0..P => if exist(at as u32) {
        values[at] = from.offset(at as i64 * distance).load(0);
    });
    *from = from.offset(P as i64 * distance);
    values
}
