//! The coefficients of a recursive filter, or of one for each line.

use std::sync::OnceLock;

use num_complex::Complex64;

use super::cascade::{Cascade, PerCall};
use super::equation::Equation;
use super::factoring;
use super::section::Section;
use crate::array::{MAX_TAPS, Sample};
use crate::error::{Error, Result};
use crate::exec::cache::kept;
use crate::size;

/// The most second-order sections in a filter.
pub const MAX_SECTIONS: usize = 1024;

pub(crate) struct Recursion {
    given: Given,
    /// Sections that round less, or run faster, if there are any.
    better: OnceLock<Option<Cascade>>,
    /// The number of filters.
    pub count: usize,
    /// The reals in a coefficient.
    pub parts: usize,
    /// The length of SciPy's state for one line.
    pub order: usize,
    /// The samples that `sosfiltfilt` or `filtfilt` adds at each end by default.
    pub padding: usize,
}

enum Given {
    Sections(Cascade),
    /// Polynomials of order 3 and up.
    Equations(Vec<Equation>),
}

/// The form in which a pass runs the filters.
#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    Cascade(&'a Cascade),
    Equations(&'a [Equation]),
}

impl<'a> Form<'a> {
    pub fn cascade(self) -> Option<&'a Cascade> {
        if let Self::Cascade(cascade) = self { Some(cascade) } else { None }
    }

    /// The numbers in a line's state.
    pub fn order(&self) -> usize {
        match self {
            Self::Cascade(cascade) => 2 * cascade.len,
            Self::Equations(equations) => equations[0].order,
        }
    }
}

impl Recursion {
    /// `sections` holds `count` filters of equal length.
    pub fn of_sections<H: Sample>(sections: &[[H; 6]], count: usize) -> Result<Self> {
        let len = check_sections(sections.len().checked_div(count).unwrap_or(0))?;
        let mut all = Vec::new();
        size::reserve(&mut all, sections.len())?;
        for (index, section) in sections.iter().enumerate() {
            all.push(section_of(section, index)?);
        }
        let first_order = |filter: &[[H; 6]]| {
            let zeros_in = |column: usize| {
                filter.iter().filter(|section| section[column] == H::default()).count()
            };
            zeros_in(2).min(zeros_in(5))
        };
        let padding = 3 * (2 * len + 1 - sections.chunks(len).map(first_order).min().unwrap_or(0));
        Ok(Self {
            given: Given::Sections(Cascade::new(all, len)),
            better: OnceLock::new(),
            count,
            parts: parts::<H>(),
            order: 2 * len,
            padding,
        })
    }

    /// `b` and `a` each hold `count` rows.
    pub fn of_polynomials<H: Sample>(b: &[H], a: &[H], count: usize) -> Result<Self> {
        if b.is_empty() || a.is_empty() {
            return Err(Error::unsupported(
                "an empty b or a",
                "each needs at least one coefficient",
            ));
        }
        let longer = size::at_most(
            "the number of coefficients",
            (b.len().max(a.len()) / count) as u128,
            MAX_TAPS,
        )?;
        let (mut sections, mut equations) = (Vec::new(), Vec::new());
        for (b, a) in b.chunks(b.len() / count).zip(a.chunks(a.len() / count)) {
            let [mut numerator, mut denominator] = [size::zeros(b.len())?, size::zeros(a.len())?];
            normalize([b, a], [&mut numerator, &mut denominator], None)?;
            if longer <= 3 {
                sections.push(Section::new(&numerator, &denominator));
            } else {
                equations.push(Equation::new(&numerator, &denominator)?);
            }
        }
        let given = if longer <= 3 {
            Given::Sections(Cascade::new(sections, 1))
        } else {
            Given::Equations(equations)
        };
        Ok(Self {
            given,
            better: OnceLock::new(),
            count,
            parts: parts::<H>(),
            order: longer - 1,
            padding: 3 * longer,
        })
    }

    /// Filters of `len` sections, whose coefficients each call on a GPU brings.
    pub fn per_call(shape: PerCall, len: usize) -> Result<Self> {
        let PerCall { filters, lengths, parts } = shape;
        let longer =
            size::at_most("the coefficients of a section", lengths[0].max(lengths[1]) as u128, 3)?;
        if filters == 0 || lengths.contains(&0) {
            return Err(Error::NoTaps);
        }
        Ok(Self {
            given: Given::Sections(Cascade::per_call(shape, check_sections(len)?)),
            better: OnceLock::new(),
            count: filters,
            parts,
            order: len * (longer - 1),
            padding: 0,
        })
    }

    pub fn is_per_call(&self) -> bool {
        self.given_form().cascade().is_some_and(|cascade| cascade.per_call.is_some())
    }

    /// The form whose state is SciPy's.
    pub fn given_form(&self) -> Form<'_> {
        match &self.given {
            Given::Sections(cascade) => Form::Cascade(cascade),
            Given::Equations(equations) => Form::Equations(equations),
        }
    }

    /// Sections wherever they lose no digits.
    pub fn best_form(&self) -> Result<Form<'_>> {
        let better = kept(&self.better, || match &self.given {
            Given::Sections(cascade) => Ok(cascade.cancelled()),
            Given::Equations(equations) => {
                let factored =
                    equations.iter().map(|equation| factoring::whole(equation, self.parts == 1));
                let factored: Option<Vec<_>> = factored.collect::<Result<_>>()?;
                Ok(factored.map(|filters| Cascade::new(filters.concat(), self.order.div_ceil(2))))
            }
        })?;
        Ok(better.as_ref().map_or(self.given_form(), Form::Cascade))
    }

    /// A number of samples past which each impulse response sums to under `tolerance` of its whole, if all decay.
    pub(super) fn decay(&self, tolerance: f64) -> Result<Option<usize>> {
        match self.given_form() {
            Form::Cascade(cascade) => Ok(cascade.decay(tolerance)),
            Form::Equations(equations) => {
                equations.iter().try_fold(Some(0), |longest, equation| {
                    Ok(longest.zip(equation.decay(tolerance)?).map(|(a, b)| a.max(b)))
                })
            }
        }
    }

    /// The refusal of what needs its impulse response to end within `limit` samples.
    pub(super) fn does_not_decay(&self, limit: usize) -> Error {
        let (radius, advice) = match self.given_form() {
            Form::Cascade(cascade) => {
                (Ok(cascade.radius()), "move the pole further inside the unit circle")
            }
            Form::Equations(equations) => (
                equations
                    .iter()
                    .try_fold(0.0, |largest, equation| Ok(equation.radius()?.max(largest))),
                "rounding (b, a) may have moved the pole, so use second-order sections",
            ),
        };
        radius.map_or_else(|error| error, |radius| Error::DoesNotDecay { radius, limit, advice })
    }

    /// Refuses `what` if a pole lies at 1.
    pub fn check_steady_state(&self, what: &str) -> Result<()> {
        let is_finite = match self.given_form() {
            Form::Cascade(cascade) => (0..self.count)
                .flat_map(|filter| cascade.filter(filter))
                .all(|section| section.gain_at(1.0).rounded().is_finite()),
            Form::Equations(equations) => {
                equations.iter().all(|equation| equation.gain().rounded().is_finite())
            }
        };
        let refusal = || {
            Error::unsupported(
                format!("{what} with a pole at 1"),
                "it has no steady state to start from",
            )
        };
        is_finite.then_some(()).ok_or_else(refusal)
    }

    pub fn held_bytes(&self) -> usize {
        let given = match &self.given {
            Given::Sections(cascade) => cascade.held_bytes(),
            Given::Equations(equations) => equations.iter().map(Equation::held_bytes).sum(),
        };
        given + self.better.get().and_then(Option::as_ref).map_or(0, Cascade::held_bytes)
    }
}

pub(super) fn check_sections(len: usize) -> Result<usize> {
    if len == 0 {
        return Err(Error::unsupported("a filter of no sections", "it needs at least one"));
    }
    size::at_most("the number of sections", len as u128, MAX_SECTIONS)
}

/// Row `index` of SciPy's `sos`. Only an error allocates.
pub(super) fn section_of<H: Sample>(row: &[H; 6], index: usize) -> Result<Section> {
    let [mut b, mut a] = [[Complex64::ZERO; 3]; 2];
    normalize([&row[..3], &row[3..]], [&mut b, &mut a], Some(index))?;
    Ok(Section::new(&b, &a))
}

fn parts<H: Sample>() -> usize {
    1 + usize::from(H::IS_COMPLEX)
}

/// Writes `b` and `a`, divided by `a[0]`.
fn normalize<H: Sample>(
    [b, a]: [&[H]; 2],
    [numerator, denominator]: [&mut [Complex64]; 2],
    section: Option<usize>,
) -> Result<()> {
    let refuse = |name: char, index: usize, value: f64, requirement| {
        let place = section.map_or(String::new(), |section| format!(" of section {section}"));
        Err(Error::Coefficient { name: format!("{name}[{index}]{place}"), value, requirement })
    };
    let leading = a[0].widen();
    if leading == Complex64::ZERO {
        return refuse('a', 0, 0.0, "other than zero");
    }
    // The denominator comes first, so that a bad `a[0]` is not blamed on `b`.
    for (name, given, divided) in [('a', a, denominator), ('b', b, numerator)] {
        for (index, (value, place)) in given.iter().zip(divided).enumerate() {
            let value = value.widen();
            *place = if leading.im == 0.0 { value / leading.re } else { value.fdiv(leading) };
            let shown = if value.im.is_finite() { value.re } else { value.im };
            if !value.is_finite() {
                return refuse(name, index, shown, "finite");
            }
            if !place.is_finite() {
                return refuse(name, index, shown, "finite once it is divided by a[0]");
            }
        }
    }
    Ok(())
}
