//! A bit for each sample or output of a line, and which windows hold a marked sample.

use firnace_kernels::block::tap_box::{BoxAxis, TapBox};

use crate::error::Result;
use crate::exec::simd::{Real, vectorised};
use crate::size;

const WORD: usize = u32::BITS as usize;

#[derive(Clone)]
pub(super) struct Marks(Vec<u32>);

/// The taps along each axis of `shape` and their distance, its runs included.
fn axes(shape: &TapBox) -> impl Iterator<Item = (usize, usize)> + Clone {
    let others = shape.axes[..shape.rank as usize].iter().copied();
    others
        .chain([BoxAxis { taps: shape.run, stride: 1 }])
        .map(|axis| (axis.taps as usize, axis.stride as usize))
}

impl Marks {
    pub fn none(len: usize) -> Result<Self> {
        size::zeros(len.div_ceil(WORD)).map(Self)
    }

    /// Every `step`-th of the first `count`, among `len`.
    pub fn every(step: usize, count: usize, len: usize) -> Result<Self> {
        let mut marks = Self::none(len)?;
        if step == 1 {
            marks.0[..count / WORD].fill(u32::MAX);
        }
        let first = if step == 1 { count / WORD * WORD } else { 0 };
        (first..count).step_by(step).for_each(|at| marks.0[at / WORD] |= 1 << (at % WORD));
        Ok(marks)
    }

    /// The samples of `parts` reals of which any passes `test`.
    pub fn of<R: Real>(reals: &[R], parts: usize, test: impl Fn(R) -> bool) -> Result<Self> {
        Self::of_pairs((reals, reals), parts, |real, _| test(real))
    }

    /// [`Self::of`] for a test of each real and its counterpart in `others`, as far as those go.
    fn of_pairs<R: Real>(
        (reals, others): (&[R], &[R]),
        parts: usize,
        test: impl Fn(R, R) -> bool,
    ) -> Result<Self> {
        #[inline(always)]
        fn word<R: Copy, const PARTS: usize>(
            reals: &[R],
            others: &[R],
            test: &impl Fn(R, R) -> bool,
        ) -> u32 {
            let samples = reals.as_chunks::<PARTS>().0.iter().zip(others.as_chunks::<PARTS>().0);
            samples.zip(0..WORD as u32).fold(0, |word, ((own, other), bit)| {
                word | u32::from(test(own[0], other[0]) | test(own[PARTS - 1], other[PARTS - 1]))
                    << bit
            })
        }

        let mut marks = Self::none(reals.len() / parts)?;
        vectorised(
            #[inline(always)]
            || {
                let chunks = reals.chunks(WORD * parts).zip(others.chunks(WORD * parts));
                for (place, (own, other)) in marks.0.iter_mut().zip(chunks) {
                    *place = match (parts, other.len()) {
                        // A length that the compiler knows makes this a few vector instructions.
                        (1, WORD) => word::<R, 1>(&own[..WORD], &other[..WORD], &test),
                        (1, _) => word::<R, 1>(own, other, &test),
                        _ => word::<R, 2>(own, other, &test),
                    };
                }
            },
        );
        Ok(marks)
    }

    /// The windows of that `shape` whose samples are not all equal.
    pub fn changing<R: Real>(reals: &[R], parts: usize, shape: &TapBox) -> Result<Self> {
        let mut all = Self::none(reals.len() / parts)?;
        for (along, (_, stride)) in axes(shape).enumerate().filter(|(_, (taps, _))| *taps > 1) {
            let mut changes =
                Self::of_pairs((reals, &reals[stride * parts..]), parts, |own, next| own != next)?;
            let pairs = axes(shape)
                .enumerate()
                .map(|(axis, (taps, stride))| (taps - usize::from(axis == along), stride));
            changes.widen(pairs, Self::add_later);
            all.add(&changes);
        }
        Ok(all.moved_back(shape.first as usize))
    }

    /// The windows of that `shape` which hold a marked sample. Each is numbered by the place of its tap 0.
    pub fn held_by(mut self, shape: &TapBox) -> Self {
        self.widen(axes(shape), Self::add_later);
        self.moved_back(shape.first as usize)
    }

    /// The samples that the marked windows hold. Their `shape` starts at tap 0.
    pub fn holding(mut self, shape: &TapBox) -> Self {
        self.widen(axes(shape), Self::add_earlier);
        self
    }

    /// Each round doubles the places along an axis that a mark stands for.
    fn widen(&mut self, axes: impl Iterator<Item = (usize, usize)>, add: fn(&mut Self, usize)) {
        for (taps, stride) in axes {
            let mut covered = 1;
            while covered < taps {
                let more = covered.min(taps - covered);
                add(self, more * stride);
                covered += more;
            }
        }
    }

    /// The word's worth of marks from `first` on.
    #[inline(always)]
    fn word_from(&self, first: usize) -> u32 {
        let word = |index: usize| u64::from(self.0.get(index).copied().unwrap_or(0));
        ((word(first / WORD + 1) << WORD | word(first / WORD)) >> (first % WORD)) as u32
    }

    fn add_later(&mut self, distance: usize) {
        (0..self.0.len())
            .for_each(|index| self.0[index] |= self.word_from(index * WORD + distance));
    }

    fn add_earlier(&mut self, distance: usize) {
        for index in (distance / WORD..self.0.len()).rev() {
            self.0[index] |= match (index * WORD).checked_sub(distance) {
                Some(first) => self.word_from(first),
                None => self.0[0] << (distance % WORD),
            };
        }
    }

    fn moved_back(mut self, distance: usize) -> Self {
        if distance > 0 {
            (0..self.0.len())
                .for_each(|index| self.0[index] = self.word_from(index * WORD + distance));
        }
        self
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    /// Those that `other` has too.
    pub fn and(mut self, other: &Self) -> Self {
        self.0
            .iter_mut()
            .enumerate()
            .for_each(|(index, own)| *own &= other.0.get(index).unwrap_or(&0));
        self
    }

    /// Removes those that `other` has too, and gives them.
    pub fn take(&mut self, other: &Self) -> Self {
        let taken = self.clone().and(other);
        self.0.iter_mut().zip(&taken.0).for_each(|(own, taken)| *own &= !taken);
        taken
    }

    /// Removes those that `other` lacks, and gives them.
    pub fn take_others(&mut self, other: &Self) -> Self {
        let kept = self.take(other);
        std::mem::replace(self, kept)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Calls `visit` with each run of marked places.
    pub fn for_each_run(&self, mut visit: impl FnMut(std::ops::Range<usize>)) {
        let (mut start, mut before) = (0, 0);
        for (index, &word) in self.0.iter().chain(&[0]).enumerate() {
            let mut edges = word ^ (word << 1 | before);
            while edges != 0 {
                let bit = edges.trailing_zeros();
                let at = index * WORD + bit as usize;
                if word >> bit & 1 == 1 {
                    start = at
                } else {
                    visit(start..at)
                }
                edges &= edges - 1;
            }
            before = word >> (WORD - 1);
        }
    }
}
