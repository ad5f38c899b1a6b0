//! A column that rises, as times do.

use super::commas::with_point;
use super::{is_missing, parse_number};

/// With fewer rows than this, measurements may lie near a line by chance.
const FEW: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Steps {
    first: f64,
    step: f64,
}

impl Steps {
    /// The steps of three numbers or more, if they are equal but for the rounding of what was written.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let points = points(cells)?;
        let &[(top, low, _), _, .., (bottom, high, _)] = &points[..] else { return None };
        let step = (high - low) / (bottom - top);
        let steps = Self { first: low - top * step, step };

        // Zeros at the end of a number may be left out, so several numbers show the precision.
        let finest = |points: &[(f64, f64, f64)]| {
            points.iter().map(|&(_, _, unit)| unit).fold(f64::INFINITY, f64::min)
        };
        let few = FEW.min(points.len());
        let written = finest(&points[..few]).max(finest(&points[points.len() - few..]));
        let computed = low.abs().max(high.abs()) * f64::from(f32::EPSILON);
        let tolerance = (written + computed).min(step / if few < FEW { 50.0 } else { 2.0 });
        let is_near =
            |&(row, value, _): &(f64, f64, f64)| (value - steps.at(row)).abs() < tolerance;
        points.iter().all(is_near).then_some(steps)
    }

    pub fn at(self, row: f64) -> f64 {
        self.first + row * self.step
    }

    /// The decimals that give each of `parts` places in a step: exactly, or else to a millionth of one.
    pub fn decimals(self, parts: usize) -> usize {
        let part = self.step / parts as f64;
        let is_enough = |&decimals: &i32| {
            let [first, part] = [self.first, part].map(|value| value * 10_f64.powi(decimals));
            let is_whole = |value: f64| (value - value.round()).abs() < 1e-6 * part.min(1.0);
            part >= 1e6 || is_whole(first) && is_whole(part)
        };
        (0..f64::MAX_10_EXP).find(is_enough).unwrap_or(f64::MAX_10_EXP) as usize
    }
}

/// How a column of numbers that ends higher than it starts gets there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rise {
    /// It never falls.
    Weak,
    /// It rises at every row, and over too many for chance.
    Steady,
}

impl Rise {
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let values = Vec::from_iter(points(cells)?.into_iter().map(|(_, value, _)| value));
        let is_steady = values.len() >= FEW && values.is_sorted_by(|a, b| a < b);
        (values.is_sorted() && values.first() < values.last()).then_some(if is_steady {
            Self::Steady
        } else {
            Self::Weak
        })
    }
}

/// The row, the value and the worth of the last digit of each cell but the gaps, if all are real numbers.
fn points<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Vec<(f64, f64, f64)>> {
    let point = |(row, cell): (usize, &str)| {
        let cell = with_point(cell);
        let (value, is_complex) = parse_number(&cell)?;
        (!is_complex).then(|| (row as f64, value.re, last_digit(&cell)))
    };
    let is_gap = |cell: &str| is_missing(cell) || cell.eq_ignore_ascii_case("nan");
    cells.enumerate().filter(|(_, cell)| !is_gap(cell)).map(point).collect()
}

/// What 1 in the last digit of `number` is worth.
fn last_digit(number: &str) -> f64 {
    let number = number.trim_matches('"');
    let (digits, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    10_f64.powf(exponent.parse().unwrap_or(0.0) - decimals as f64)
}
