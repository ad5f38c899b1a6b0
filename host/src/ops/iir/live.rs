//! Sections in a live stream, whose coefficients glide from one filter to the next.
//!
//! They run in direct form I, whose state is the signal's own history and so suits any coefficients. A section is
//! stable inside a triangle of `(a1, a2)`, so each on a straight line between two stable ones is too.

use bytemuck::cast_slice_mut;
use num_complex::Complex64;

use super::cascade::longest_decay;
use super::cpu::value::Value;
use super::decay;
use super::recursion::{MAX_SECTIONS, check_sections, section_of};
use super::section::Section;
use crate::array::{Filter, Sample};
use crate::error::Result;
use crate::exec::simd::vectorised;
use crate::size;

/// A section has a zero at an end of the band if its gain there is under this share of that at the other.
const ZERO_SHARE: f64 = 1e-9;

/// All memory is taken at the start, for as many sections as a filter may have. The pages of those unused stay untouched.
pub(crate) struct LiveSections {
    filter: Filter,
    /// For each filter in turn, room for [`MAX_SECTIONS`] and a last one that is only a gain.
    from: Vec<Section>,
    to: Vec<Section>,
    /// The sections that run, and those of them that `to` has.
    len: usize,
    target_len: usize,
    /// The samples of the glide, and those of them that are past.
    glide: usize,
    passed: usize,
    /// For each channel, the latest two inputs of each section and the latest two outputs.
    history: Vec<f64>,
    /// The outputs that a sample which is not finite makes NaN, if the filter decays, and each channel's still to come.
    reach: Option<usize>,
    nans: Vec<usize>,
}

const ROOM: usize = MAX_SECTIONS + 1;

/// Divides a section by its gain at the end of the band where that is nearer to 1, and gives that gain.
///
/// SciPy puts a design's whole gain in its first section. Halfway between two such designs, it would be far too loud.
fn level(section: &mut Section) -> f64 {
    let gains = [1.0, -1.0].map(|sign| section.gain_at(sign).rounded().norm());
    let usable = gains
        .into_iter()
        .filter(|&gain| gain.is_normal() && gain > ZERO_SHARE * gains[0].max(gains[1]));
    let gain = usable.min_by(|a, b| a.ln().abs().total_cmp(&b.ln().abs())).unwrap_or(1.0);
    section.b = section.b.map(|value| value / gain);
    gain
}

#[inline(always)]
fn between<V: Value>(from: &Section, to: &Section, share: f64) -> [V; 5] {
    let values = |&Section { b: [b0, b1, b2], a: [a1, a2] }| [b0, b1, b2, -a1, -a2];
    let (from, to): (_, [Complex64; 5]) = (values(from), values(to));
    if share == 1.0 {
        to.map(V::of)
    } else {
        std::array::from_fn(|at| V::of(from[at] + (to[at] - from[at]) * share))
    }
}

impl LiveSections {
    /// Until it is given sections, it is silent.
    pub fn new(filter: Filter, channels: usize) -> Result<Self> {
        let sections =
            || size::zeros(size::product("the number of sections", &[filter.count, ROOM])?);
        let history =
            size::zeros(size::product("a stream's state", &[channels, ROOM, 2, filter.parts])?)?;
        let (from, to, nans) = (sections()?, sections()?, size::zeros(channels)?);
        Ok(Self {
            filter,
            from,
            to,
            len: 0,
            target_len: 0,
            glide: 0,
            passed: 0,
            history,
            reach: None,
            nans,
        })
    }

    pub fn is_gliding(&self) -> bool {
        self.passed < self.glide
    }

    /// The new filter's share in the sample that lies `ahead` of those past. It is 1 after the glide.
    fn share(&self, ahead: usize) -> f64 {
        ((self.passed + ahead) as f64 / (self.glide as f64 + 1.0)).min(1.0)
    }

    /// [`LiveSections::glide_to`] for SciPy's rows, which serve every channel. Bad ones change nothing.
    pub fn glide_to_rows<H: Sample>(&mut self, rows: &[[H; 6]], samples: usize) -> Result<()> {
        let section = |index: usize| section_of(&rows[index], index);
        (0..check_sections(rows.len())?).try_for_each(|index| section(index).map(drop))?;
        self.glide_to(rows.len(), |_, index| section(index).unwrap_or(Section::IDENTITY), samples);
        Ok(())
    }

    /// Starts from the present coefficients toward `len` sections, which `section` gives by filter and index.
    pub fn glide_to(
        &mut self,
        len: usize,
        section: impl Fn(usize, usize) -> Section,
        samples: usize,
    ) {
        let (share, old_len) = (if self.is_gliding() { self.share(0) } else { 1.0 }, self.len);
        (self.len, self.target_len, self.reach) = (old_len.max(len), len, Some(0));
        for (filter, (from, to)) in
            self.from.chunks_mut(ROOM).zip(self.to.chunks_mut(ROOM)).enumerate()
        {
            for index in (0..old_len).chain([MAX_SECTIONS]) {
                let [b0, b1, b2, f1, f2] = between::<Complex64>(&from[index], &to[index], share);
                from[index] = Section { b: [b0, b1, b2], a: [-f1, -f2] };
            }
            from[old_len..self.len].fill(Section::IDENTITY);
            to[len..self.len].fill(Section::IDENTITY);
            let mut gain = 1.0;
            for (index, to) in to[..len].iter_mut().enumerate() {
                *to = section(filter, index);
                gain *= level(to);
            }
            to[MAX_SECTIONS].b[0] = gain.into();
            let reach = longest_decay(&to[..len], len, decay::rounding(self.filter.real_bytes));
            self.reach = self.reach.zip(reach).map(|(longest, own)| longest.max(own));
        }
        // A section that joins has passed the signal unchanged so far.
        let pair = 2 * self.filter.parts;
        for history in self.history.chunks_mut(ROOM * pair) {
            (old_len..self.len).for_each(|index| {
                history.copy_within(index * pair..(index + 1) * pair, (index + 1) * pair)
            });
        }
        (self.glide, self.passed) = (samples, 0);
    }

    /// Sets how far a NaN reaches, for a filter whose plan knows that better.
    pub fn set_reach(&mut self, reach: Option<usize>) {
        self.reach = reach;
    }

    /// Forgets the signal, and ends a glide.
    pub fn reset(&mut self) {
        let pair = 2 * self.filter.parts;
        self.history
            .chunks_mut(ROOM * pair)
            .for_each(|history| history[..(self.len + 1) * pair].fill(0.0));
        self.nans.fill(0);
        (self.passed, self.len) = (self.glide, self.target_len);
    }

    /// Filters `len` samples of each channel in place.
    pub fn run<T: Sample>(&mut self, lines: &mut [T], len: usize) {
        for (channel, line) in lines.chunks_exact_mut(len).take(self.nans.len()).enumerate() {
            vectorised(
                #[inline(always)]
                || {
                    if T::IS_COMPLEX {
                        self.run_line::<T, Complex64>(channel, line)
                    } else {
                        self.run_line::<T, f64>(channel, line)
                    }
                },
            );
        }
        self.passed = self.glide.min(self.passed.saturating_add(len));
        if !self.is_gliding() {
            self.len = self.target_len;
        }
    }

    #[inline(always)]
    fn run_line<T: Sample, V: Value>(&mut self, channel: usize, line: &mut [T]) {
        let first = channel % self.filter.count * ROOM;
        for (index, sample) in line.iter_mut().enumerate() {
            let (share, mut value) = (self.share(index + 1), V::of(sample.widen()));
            if let (Some(reach), false) = (self.reach, value.is_finite()) {
                (value, self.nans[channel]) = (V::default(), reach);
            }
            let (from, to) = (&self.from[first..][..ROOM], &self.to[first..][..ROOM]);
            let history =
                &mut cast_slice_mut::<_, [V; 2]>(&mut self.history)[channel * ROOM..][..=self.len];
            for at in 0..self.len {
                let ([b0, b1, b2, f1, f2], [x1, x2], [y1, y2]) =
                    (between::<V>(&from[at], &to[at], share), history[at], history[at + 1]);
                history[at] = [value, x1];
                value = value.fma(b0, y1.fma(f1, y2.fma(f2, x1.fma(b1, x2.times(b2))))).flushed();
            }
            history[self.len] = [value, history[self.len][0]];
            let gain = between::<V>(&from[MAX_SECTIONS], &to[MAX_SECTIONS], share)[0];
            *sample = T::narrow(
                if self.nans[channel] > 0 { V::NAN } else { value.times(gain) }.complex(),
            );
            self.nans[channel] = self.nans[channel].saturating_sub(1);
        }
    }
}
