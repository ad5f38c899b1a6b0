//! A second-order section, and how its state moves over many samples at once.
//!
//! Sample by sample, a section runs in SciPy's transposed direct form, with the state `[s1, s2]`. Between threads
//! that state travels *centred*, as `u = s1` and `v = s2 + centre * s1`, where the poles are
//! `centre +- sqrt(spread)`. Without input, a step is then `centre + N` for `N = [[0, 1], [spread, 0]]`, and any
//! number of steps is `alpha + beta N`. That holds for real, complex and repeated poles alike, and `v` keeps the
//! digits that `s1 + s2` loses when the poles lie near 1.

use crate::block::segment::Packed;
use crate::{Complex, View, unroll, unroll_array};

/// The samples that [`SectionTable::end_state`] weighs at a time.
pub const GROUP: usize = 4;

/// Where things lie in a section's table, counted in pairs of numbers.
pub mod layout {
    /// `[b0, b1]`, `[b2, -a1]`, `[-a2, centre]` and `[spread, 0]`.
    pub const COEFFICIENTS: u32 = 0;
    /// The centred state in which a constant input of 1 leaves it.
    pub const STEADY: u32 = 4;
    /// Two zeros.
    pub const NOTHING: u32 = 5;
    /// For each sample of a group, the centred state that a 1 there leaves after the group.
    pub const WEIGHTS: u32 = 6;
    /// `[alpha, beta]` for 1, 2, 4, ... steps.
    pub const DOUBLINGS: u32 = WEIGHTS + super::GROUP as u32;
    /// `[alpha, beta]` for 0 to 31 times the samples of a thread.
    pub const MULTIPLES: u32 = DOUBLINGS + 48;
    /// The pairs in a table.
    pub const PAIRS: u32 = MULTIPLES + 32;
}

/// What a run of samples leaves for the samples after it.
#[derive(Clone, Copy, Debug)]
pub struct Carry<T> {
    /// The first part of the centred state.
    pub u: T,
    /// The second part.
    pub v: T,
    /// The outputs before this step are within reach of a sample that is not finite.
    pub nan_until: i64,
}

impl<T: Packed> Carry<T> {
    /// What silence leaves.
    pub const REST: Self = Self { u: T::ZERO, v: T::ZERO, nan_until: 0 };

    /// What both leave at one step.
    #[inline(always)]
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let nan_until = self.nan_until.max(other.nan_until);
        Self { u: self.u + other.u, v: self.v + other.v, nan_until }
    }
}

/// `a * b`, for real or complex numbers.
#[inline(always)]
pub fn product<T: Packed>(a: T, b: T) -> T {
    a.fma(b, T::ZERO)
}

/// Some number of steps without input.
#[derive(Clone, Copy)]
pub struct Transition<T> {
    alpha: T,
    beta: T,
    beta_spread: T,
}

impl<T: Packed> Transition<T> {
    /// `later`, plus what these steps make of `earlier`.
    #[inline(always)]
    pub fn join(&self, earlier: Carry<T>, later: Carry<T>) -> Carry<T> {
        let Self { alpha, beta, beta_spread } = *self;
        Carry {
            u: earlier.u.fma(alpha, earlier.v.fma(beta, later.u)),
            v: earlier.v.fma(alpha, earlier.u.fma(beta_spread, later.v)),
            nan_until: earlier.nan_until.max(later.nan_until),
        }
    }
}

/// A section's coefficients, divided by `a0`.
#[derive(Clone, Copy)]
pub struct Section<T> {
    forward: [T; 3],
    /// `-a1` and `-a2`.
    feedback: [T; 2],
    centre: T,
}

impl<T: Packed> Section<T> {
    /// Takes a sample, and gives its output.
    #[inline(always)]
    pub fn step(&self, sample: T, [s1, s2]: &mut [T; 2]) -> T {
        let ([b0, b1, b2], [f1, f2]) = (self.forward, self.feedback);
        // The sample's other terms come first, so that the output can take its register.
        let later = [sample.fma(b1, *s2), product(sample, b2)];
        let output = sample.fma(b0, *s1);
        [*s1, *s2] = [output.fma(f1, later[0]), output.fma(f2, later[1])];
        output
    }

    /// The state for [`Section::step`].
    #[inline(always)]
    pub fn direct(&self, Carry { u, v, .. }: Carry<T>) -> [T; 2] {
        [u, u.fma(-self.centre, v)]
    }

    /// The inverse of [`Section::direct`].
    #[inline(always)]
    pub fn centred(&self, [s1, s2]: [T; 2], nan_until: i64) -> Carry<T> {
        Carry { u: s1, v: s1.fma(self.centre, s2), nan_until }
    }
}

/// One section's table in device memory. A pair of reals lies in one element, and a complex pair in two.
#[derive(Clone, Copy)]
pub struct SectionTable<V, T> {
    view: V,
    spread: T,
}

impl<V: View<Complex<f64>>, T: Packed<Real = f64>> SectionTable<V, T> {
    /// Table `number` of those that start at `tables`.
    #[inline(always)]
    pub fn new(tables: V, number: i64) -> Self {
        let view = tables.offset(number * i64::from(2 * layout::PAIRS / T::PER_POINT));
        let spread = Self { view, spread: T::ZERO }.pair(layout::COEFFICIENTS + 3)[0];
        Self { view, spread }
    }

    #[inline(always)]
    fn pair(&self, index: u32) -> [T; 2] {
        if const { T::PER_POINT == 2 } {
            let [both] = self.view.look_up(index);
            return [T::unpack(0, both), T::unpack(1, both)];
        }
        unroll_array!(k in 0..2 => T::unpack(0, self.view.look_up::<1>(2 * index + k as u32)[0]))
    }

    /// Its coefficients.
    #[inline(always)]
    pub fn section(&self) -> Section<T> {
        let [[b0, b1], [b2, f1], [f2, centre]] =
            unroll_array!(k in 0..3 => self.pair(layout::COEFFICIENTS + k as u32));
        Section { forward: [b0, b1, b2], feedback: [f1, f2], centre }
    }

    /// Its state under a constant input of `level`.
    #[inline(always)]
    pub fn steady(&self, level: T) -> Carry<T> {
        let [u, v] = self.pair(layout::STEADY);
        Carry { u: product(level, u), v: product(level, v), nan_until: 0 }
    }

    /// `2^log2` steps.
    #[inline(always)]
    pub fn over(&self, log2: u32) -> Transition<T> {
        self.transition(layout::DOUBLINGS + log2)
    }

    /// [`SectionTable::over`] if it `counts`, or else a transition that leaves nothing.
    #[inline(always)]
    pub fn over_or_nothing(&self, log2: u32, counts: bool) -> Transition<T> {
        self.transition(if counts { layout::DOUBLINGS + log2 } else { layout::NOTHING })
    }

    /// The steps of up to 31 threads.
    #[inline(always)]
    pub fn over_threads(&self, threads: u32) -> Transition<T> {
        self.transition(layout::MULTIPLES + threads)
    }

    #[inline(always)]
    fn transition(&self, index: u32) -> Transition<T> {
        let [alpha, beta] = self.pair(index);
        Transition { alpha, beta, beta_spread: product(beta, self.spread) }
    }

    /// The state after `samples`, from rest. It takes three FMAs a sample, and none waits for an output.
    #[inline(always)]
    pub fn end_state<const LEN: usize>(&self, samples: &[T; LEN]) -> Carry<T> {
        let weights = unroll_array!(k in 0..GROUP => self.pair(layout::WEIGHTS + k as u32));
        let (transition, mut state) = (self.over(GROUP.ilog2()), Carry::REST);
        unroll!(at in 0..LEN => {
            if at > 0 && at % GROUP == 0 {
                state = transition.join(state, Carry::REST);
            }
            let [u, v] = weights[at % GROUP];
            (state.u, state.v) = (samples[at].fma(u, state.u), samples[at].fma(v, state.v));
        });
        state
    }
}
