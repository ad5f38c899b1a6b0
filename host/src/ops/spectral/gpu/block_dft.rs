//! The list of passes by which a block transforms in place.
//!
//! A point's index has a *digit* for each radix, and each digit has its own stride in shared memory. A pass transforms
//! along one digit. So the results lie with their digits reversed, which is just how a second DFT takes them when
//! it goes through the digits from the other end.

use firnace_kernels::Real;
use firnace_kernels::block::dft::{Dft, MOST_PLACES, Pass, THREADS, largest_radix};
use firnace_kernels::thread::phasor::Angle;
use num_complex::Complex64;

use super::factors::{Transform, phasor};
use super::tables::{Session, TableName};
use crate::error::Result;
use crate::ops::spectral::settings::Framing;
use crate::ops::spectral::sizes::small_factors;

/// The bytes that shared memory serves at once.
pub(super) const BANK_BYTES: usize = 128;

#[derive(Clone, Copy)]
struct Digit {
    radix: usize,
    stride: usize,
}

/// The place of `index`, whose least significant digit is the first of `digits`.
fn place<'a>(digits: impl IntoIterator<Item = &'a Digit>, mut index: usize) -> usize {
    let term = |digit: &Digit| {
        let value = index % digit.radix;
        index /= digit.radix;
        value * digit.stride
    };
    digits.into_iter().map(term).sum()
}

/// The factors on the points of a pass.
#[derive(Clone, Copy, PartialEq)]
enum Factors {
    None,
    Twiddles,
    Before,
    Spectrum,
    After,
}

struct BlockPass {
    /// In the order of its DFT's passes.
    digits: Vec<Digit>,
    /// Its own among those. `None` for the pass that only multiplies the results.
    number: Option<usize>,
    factors: Factors,
    pass: Pass,
}

pub(super) struct BlockDft {
    transform: Transform,
    digits: Vec<Digit>,
    passes: Vec<BlockPass>,
    /// The places that a transform spans.
    extent: usize,
    /// The lengths of the two tables.
    words: usize,
    factors: usize,
    point_bytes: usize,
}

impl BlockDft {
    /// `None` if one transform does not fit in `shared_bytes`.
    pub fn new(transform: Transform, real_bytes: usize, shared_bytes: usize) -> Option<Self> {
        let (size, point_bytes) = (transform.size(), 2 * real_bytes);
        let bits = size.trailing_zeros();
        let count = bits.div_ceil(largest_radix(real_bytes).ilog2());
        let even = (0..count).map(|number| 1 << ((bits + count - 1 - number) / count));
        let mut radices: Vec<usize> = even.chain(small_factors(size >> bits)).collect();
        if radices.is_empty() || transform.is_identity {
            radices = vec![size];
        }

        // Neighbouring threads lie along the first digit or the last, so odd strides there keep them on different banks.
        let (mut digits, mut run) = (Vec::new(), size);
        for radix in radices {
            run /= radix;
            digits.push(Digit { radix, stride: run | usize::from(digits.is_empty()) });
        }
        let extent = digits[0].radix * digits[0].stride;
        let (passes, words, factors) = (Vec::new(), 0, 0);
        let mut dft = Self { transform, digits, passes, extent, words, factors, point_bytes };
        if dft.shared_bytes(0) > shared_bytes || extent > MOST_PLACES {
            return None;
        }
        let first = if transform.has_factors_before() { Factors::Before } else { Factors::None };
        if transform.is_identity {
            dft.add_pass(Vec::new(), None, first, [1, 0, size, 0]);
        } else {
            dft.add_passes(dft.digits.clone(), first);
        }
        if transform.convolves() {
            dft.add_passes(dft.digits.iter().rev().copied().collect(), Factors::Spectrum);
        }
        if transform.is_chirped() {
            dft.add_pass(
                Vec::new(),
                None,
                Factors::After,
                [1, 0, transform.points, transform.points],
            );
        }
        let lists = dft.outputs_at() + transform.points + 1;
        dft.passes.iter_mut().for_each(|pass| pass.pass.places += lists as u32);
        dft.words += lists;
        Some(dft)
    }

    fn add_passes(&mut self, digits: Vec<Digit>, first: Factors) {
        let (size, mut merged) = (self.transform.size(), 1);
        for (number, &Digit { radix, stride }) in digits.iter().enumerate() {
            let (factors, columns) = match (number, first) {
                (0, Factors::None) => (first, 0),
                (0, _) => (first, size / radix),
                _ => (Factors::Twiddles, merged),
            };
            self.add_pass(
                digits.clone(),
                Some(number),
                factors,
                [radix, stride, size / radix, columns],
            );
            merged *= radix;
        }
    }

    fn add_pass(
        &mut self,
        digits: Vec<Digit>,
        number: Option<usize>,
        factors: Factors,
        counts: [usize; 4],
    ) {
        let [radix, stride, butterflies, columns] = counts.map(|count| count as u32);
        let has_powers = factors == Factors::Twiddles && radix.is_power_of_two();
        let rows = if has_powers { radix.ilog2() } else { radix };
        let pass = Pass {
            radix,
            stride,
            butterflies,
            columns,
            has_powers,
            places: self.words as u32,
            factors: self.factors as u32,
        };
        (self.words, self.factors) =
            (self.words + counts[2], self.factors + (rows * columns) as usize);
        self.passes.push(BlockPass { digits, number, factors, pass });
    }

    pub fn size(&self) -> usize {
        self.transform.size()
    }

    pub fn passes(&self) -> usize {
        self.passes.len()
    }

    fn outputs_at(&self) -> usize {
        4 * self.passes.len()
    }

    /// The distance between `2^slots` transforms. Those take evenly spaced banks, and leave the rest to the
    /// next butterflies.
    fn pitch(&self, slots: u32) -> usize {
        let apart = ((BANK_BYTES / self.point_bytes) >> slots).max(1);
        if slots == 0 {
            self.extent
        } else {
            (self.extent + apart).next_multiple_of(2 * apart) - apart
        }
    }

    pub fn shared_bytes(&self, slots: u32) -> usize {
        (self.pitch(slots) * self.point_bytes) << slots
    }

    /// How many transforms fill about `bytes`, as a power of two.
    pub fn slots_in(&self, bytes: usize) -> u32 {
        (bytes / self.point_bytes / self.size()).clamp(1, THREADS as usize).ilog2()
    }

    pub fn table_bytes(&self) -> usize {
        4 * self.words + self.point_bytes * self.factors
    }

    fn place_of_result(&self, point: usize) -> usize {
        match self.transform.convolves() {
            true => place(self.digits.iter().rev(), (self.size() - point) % self.size()),
            false => place(&self.digits, point),
        }
    }

    fn places(&self) -> Vec<u32> {
        let points = self.transform.points;
        let mut words: Vec<u32> = self.passes.iter().flat_map(|pass| pass.pass.packed()).collect();
        words.extend((0..=points).map(|point| self.place_of_result(point % points) as u32));
        for BlockPass { digits, number, pass, .. } in &self.passes {
            words.extend((0..pass.butterflies).map(|butterfly| {
                let at = match *number {
                    Some(own) => place(
                        digits[..own].iter().chain(digits[own + 1..].iter().rev()),
                        butterfly as usize,
                    ),
                    None => self.place_of_result(butterfly as usize),
                };
                at as u32 | (butterfly % pass.columns.max(1)) << 16
            }));
        }
        words
    }

    fn factors(&self, framing: Option<&Framing>) -> Result<Vec<Complex64>> {
        let (transform, mut values) = (&self.transform, Vec::new());
        for &BlockPass { factors, pass, .. } in &self.passes {
            let (columns, count) = (pass.columns as usize, (pass.radix * pass.columns) as usize);
            match factors {
                Factors::None => {}
                Factors::Twiddles => {
                    let angle = Angle::new(-1, count as u32);
                    for power in (0..pass.radix as usize)
                        .filter(|row| !pass.has_powers || row.is_power_of_two())
                    {
                        values.extend((0..columns).map(|column| phasor(angle, power * column)));
                    }
                }
                Factors::Before => {
                    values.extend((0..count).map(|point| transform.before(point, framing)))
                }
                Factors::Spectrum => values.extend(transform.spectrum()?),
                Factors::After => values.extend((0..count).map(|point| transform.chirp(point))),
            }
        }
        Ok(values)
    }

    /// For `2^slots` transforms to a block.
    pub fn arguments<R: Real>(
        &self,
        session: Session<'_>,
        framing: Option<&Framing>,
        slots: u32,
    ) -> Result<Dft<R>> {
        let run = self.size() / self.digits[0].radix;
        Ok(Dft {
            places: session.words(TableName::Places(self.size()), self.words, || self.places())?,
            factors: session
                .table(TableName::Factors(self.size()), self.factors, || self.factors(framing))?,
            passes: self.passes.len() as u32,
            points: self.size() as u32,
            gaps: if run.is_multiple_of(2) { (1_u64 << 32).div_ceil(run as u64) as u32 } else { 0 },
            outputs: self.outputs_at() as u32,
            pitch: self.pitch(slots) as u32,
            slots,
        })
    }
}
