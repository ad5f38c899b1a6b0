//! One number, and the numbers in a row that blanks separate.

use num_complex::Complex64;

use super::offset;

/// Reads `1.5`, `"1.5"`, `1+2j`, `(1 - 2i)` or `np.float64(1.5)`, and tells whether it was written as complex.
pub fn parse_number(text: &str) -> Option<(Complex64, bool)> {
    if text.contains('\u{2212}') {
        return parse_number(&text.replace('\u{2212}', "-"));
    }
    let text = unwrap(text.trim());
    if let Some(real) = real(text) {
        return Some((real.into(), false));
    }
    let parts = text.strip_suffix(['i', 'j', 'I', 'J'])?;
    let is_sign = |&(at, _): &(usize, &str)| at > 0 && !parts[..at].ends_with(['e', 'E']);
    let Some((at, sign)) = parts.rmatch_indices(['+', '-']).find(is_sign) else {
        return Some((Complex64::new(0.0, real(parts)?), true));
    };
    let magnitude = real(parts[at + 1..].trim_start())?;
    let im = if sign == "-" { -magnitude } else { magnitude };
    Some((Complex64::new(real(parts[..at].trim_end())?, im), true))
}

fn unwrap(text: &str) -> &str {
    let unquoted =
        ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote));
    let text = unquoted.unwrap_or(text).trim();
    match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
        // Accountants put negative numbers in parentheses, so only complex ones may have them.
        Some(("", inner)) if inner.ends_with('j') => inner.trim(),
        Some((name, inner))
            if ["np.float", "np.int", "np.complex"].iter().any(|kind| name.starts_with(kind)) =>
        {
            inner
        }
        _ => text,
    }
}

/// Digits that overflow are not infinity.
fn real(text: &str) -> Option<f64> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() || !text.contains(|c: char| c.is_ascii_digit()))
}

pub fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// Like 20240131.
pub fn is_compact_date(text: &str) -> bool {
    text.parse().is_ok_and(|date: u32| {
        (1900..2100).contains(&(date / 10_000))
            && (1..=12).contains(&(date / 100 % 100))
            && (1..=31).contains(&(date % 100))
    })
}

/// A number with a unit, a currency, an accountant's brackets or thousands marks, such as `12.5 kg` or
/// `$1,200`. Dates, and labels such as `3rd`, are not.
pub fn is_quantity(text: &str) -> bool {
    const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
    let is_digit = |c: char| c.is_ascii_digit();
    let (Some(start), Some(last)) = (text.find(is_digit), text.rfind(is_digit)) else {
        return false;
    };
    let (sign, digits, unit) = (&text[..start], &text[start..=last], &text[last + 1..]);
    let groups: Vec<&str> =
        digits.split(|c: char| ".,'\u{2019}_".contains(c) || c.is_whitespace()).collect();
    let is_grouped = groups.iter().skip(1).rev().skip(1).all(|group| group.len() == 3);
    let is_month = MONTHS.split(' ').any(|month| unit.to_lowercase().contains(month));
    let is_code = groups.len() == 1 && unit.starts_with(char::is_alphabetic);
    groups.iter().all(|group| group.chars().all(is_digit))
        && !sign.contains(|c: char| c.is_alphabetic() || c == '#')
        && is_grouped
        && !is_month
        && !is_code
}

/// Splits at blanks, but for those inside quotes, MATLAB's `1 + 2i` and, if `numpy`, NumPy's padded `1.  +2.j`.
pub fn split_at_blanks(text: &str, numpy: bool) -> impl Iterator<Item = &str> {
    let mut words = text.trim().split([' ', '\t']).filter(|word| !word.is_empty()).peekable();
    std::iter::from_fn(move || {
        let mut cell = words.next()?;
        while let Some(word) = words.next_if(|word| {
            let is_padded = word.starts_with(['+', '-']) && word.ends_with('j');
            let is_open_quote = cell.starts_with('"')
                && (cell.len() == 1 || !cell.trim_end_matches(',').ends_with('"'));
            matches!(*word, "+" | "-" | "\u{2212}")
                || cell.ends_with(['+', '-', '\u{2212}'])
                || is_open_quote
                || numpy && is_padded && !cell.ends_with('j')
        }) {
            cell = &text[offset(text, cell)..offset(text, word) + word.len()];
        }
        Some(cell)
    })
}
