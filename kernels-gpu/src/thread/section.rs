//! A second-order section, and how its state moves over many samples at once.
//!
//! SciPy's state `[s1, s2]` travels between threads *centred*, as `u = s1` and `v = s2 + centre * s1`, where the poles
//! are `centre +- sqrt(spread)`. Without input, a step is then `centre + N` for `N = [[0, 1], [spread, 0]]`, and any
//! number of steps is `alpha + beta N`. That holds for real, complex and repeated poles alike, and `v` keeps the
//! digits that `s1 + s2` loses when the poles lie near 1.
//!
//! Sample by sample, a section runs as in SciPy in double precision. In single precision it stays centred.

use super::wide::Wide;
use crate::block::segment::Packed;
use crate::block::signal::for_strided;
use crate::{Complex, Real, View, unroll, unroll_array};

/// A pole this near the unit circle counts as on it, since rounding moves a repeated one that far.
pub const LARGEST_DECAYING_RADIUS: f64 = 1.0 - 1e-9;

/// The samples that [`SectionTable::end_state`] weighs at a time.
pub const GROUP: usize = 4;

/// Where things lie in a section's table, counted in pairs of numbers.
pub mod layout {
    /// `[b0, b1]`, `[b2, -a1]`, `[-a2, centre]` and `[spread, 0]`.
    pub const COEFFICIENTS: u32 = 0;
    /// The centred state in which a constant input of 1 to the first section leaves this one.
    pub const STEADY: u32 = 4;
    /// In a filter's first table, if the GPU made it: the outputs that a NaN reaches, or 0 for all.
    pub const REACH: u32 = 5;
    /// Two zeros.
    pub const NOTHING: u32 = 6;
    /// For each sample of a group, the centred state that a 1 there leaves after the group.
    pub const WEIGHTS: u32 = 7;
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
}

impl<T: Packed> Carry<T> {
    /// What silence leaves.
    pub const REST: Self = Self { u: T::ZERO, v: T::ZERO };

    /// What both leave at one step.
    #[inline(always)]
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self { u: self.u + other.u, v: self.v + other.v }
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
        }
    }
}

/// Whether `T` has single precision.
pub const fn is_single<T: Packed>() -> bool {
    size_of::<T::Real>() == 4
}

/// A section's coefficients, divided by `a0`.
#[derive(Clone, Copy)]
pub struct Section<T> {
    /// `b`. In single precision, a sample's shares in its output and in the centred state.
    forward: [T; 3],
    /// `-a1` and `-a2`.
    feedback: [T; 2],
    centre: T,
    spread: T,
}

impl<T: Packed> Section<T> {
    /// Takes a sample, and gives its output.
    #[inline(always)]
    pub fn step(&self, sample: T, [s1, s2]: &mut [T; 2]) -> T {
        let Self { forward: [b0, b1, b2], feedback: [f1, f2], centre, spread } = *self;
        // The sample's other terms come first, so that the output can take its register.
        let later = [sample.fma(b1, *s2), product(sample, b2)];
        let output = sample.fma(b0, *s1);
        [*s1, *s2] = match const { is_single::<T>() } {
            true => [s1.fma(centre, later[0]), s2.fma(centre, s1.fma(spread, later[1]))],
            false => [output.fma(f1, later[0]), output.fma(f2, later[1])],
        };
        output
    }

    /// The state for [`Section::step`].
    #[inline(always)]
    pub fn direct(&self, Carry { u, v }: Carry<T>) -> [T; 2] {
        [u, if const { is_single::<T>() } { v } else { u.fma(-self.centre, v) }]
    }

    /// The inverse of [`Section::direct`].
    #[inline(always)]
    pub fn centred(&self, [s1, s2]: [T; 2]) -> Carry<T> {
        Carry { u: s1, v: if const { is_single::<T>() } { s2 } else { s1.fma(self.centre, s2) } }
    }
}

/// Gives `store` the pairs of a table, for threads of `thread_len` samples, but for its steady state and its reach.
///
/// Each is rounded once, so that no error builds up over a long decay.
#[inline(always)]
pub fn fill_table<T: Packed<Real = f64>>(
    [b0, b1, b2]: [T; 3],
    [a1, a2]: [T; 2],
    thread_len: usize,
    mut store: impl FnMut(u32, [T; 2]),
) {
    let centre = Wide::from(a1.scale_add(-0.5, T::ZERO));
    let spread = centre * centre - a2.into();
    let coefficients = [[b0, b1], [b2, -a1], [-a2, centre.value], [spread.rounded(), T::ZERO]];
    unroll!(k in 0..4 => store(layout::COEFFICIENTS + k as u32, coefficients[k]));
    store(layout::NOTHING, [T::ZERO; 2]);

    let mut u = Wide::from(b1) - Wide::from(a1) * b0.into();
    let mut v = Wide::from(b2) - Wide::from(a2) * b0.into() + u * centre;
    for_strided(
        0,
        GROUP as u32,
        1,
        #[inline(always)]
        |steps| {
            store(layout::DOUBLINGS - 1 - steps, [u.rounded(), v.rounded()]);
            (u, v) = (u * centre + v, v * centre + u * spread);
        },
    );

    let (one, zero) = (Wide::from(T::unpack(0, Complex::new(1.0, 0.0))), Wide::from(T::ZERO));
    let (mut power, mut over_thread) = ([centre, one], [one, zero]);
    for_strided(
        layout::DOUBLINGS,
        layout::PAIRS,
        1,
        #[inline(always)]
        |index| {
            if index == layout::DOUBLINGS + thread_len.ilog2() {
                over_thread = power;
            } else if index == layout::MULTIPLES {
                power = [one, zero];
            }
            let ([alpha, beta], [gamma, delta]) =
                (power, if index < layout::MULTIPLES { power } else { over_thread });
            // The powers of an unstable filter stay finite, so that silence stays zero.
            let is_finite =
                alpha.rounded().is_finite() & product(beta.rounded(), spread.value).is_finite();
            let largest = [T::unpack(0, Complex::new(f64::MAX, 0.0)), T::ZERO];
            store(index, if is_finite { [alpha.rounded(), beta.rounded()] } else { largest });
            power = [alpha * gamma + beta * delta * spread, alpha * delta + beta * gamma];
        },
    );
}

/// One section's table in device memory. A pair of reals lies in one element, and a complex pair in two.
#[derive(Clone, Copy)]
pub struct SectionTable<V, T> {
    view: V,
    spread: T,
}

impl<V: View<Complex<T::Real>>, T: Packed> SectionTable<V, T> {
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
        let [b1, b2] =
            if const { is_single::<T>() } { self.pair(layout::DOUBLINGS - 1) } else { [b1, b2] };
        Section { forward: [b0, b1, b2], feedback: [f1, f2], centre, spread: self.spread }
    }

    /// See [`layout::REACH`].
    #[inline(always)]
    pub fn reach(&self) -> u32 {
        self.pair(layout::REACH)[0].point().re.to_f64() as u32
    }

    /// Its state under a constant input of `level` to the first section.
    #[inline(always)]
    pub fn steady(&self, level: T) -> Carry<T> {
        let [u, v] = self.pair(layout::STEADY);
        Carry { u: product(level, u), v: product(level, v) }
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
