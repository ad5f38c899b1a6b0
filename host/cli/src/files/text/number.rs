//! One number, and the numbers in a row that blanks separate.

use num_complex::Complex64;

use super::offset;

/// Reads `1.5`, `"1.5"`, `1+2j`, `(1 - 2i)` or `np.float64(1.5)`, and tells whether it was written as complex.
pub fn parse_number(text: &str) -> Option<(Complex64, bool)> {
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

/// Splits at blanks, but for those inside MATLAB's `1 + 2i` and, if `numpy`, NumPy's padded `1.  +2.j`.
pub fn split_at_blanks(text: &str, numpy: bool) -> impl Iterator<Item = &str> {
    let mut words = text.trim().split([' ', '\t']).filter(|word| !word.is_empty()).peekable();
    std::iter::from_fn(move || {
        let mut cell = words.next()?;
        while let Some(word) = words.next_if(|word| {
            let is_padded = word.starts_with(['+', '-']) && word.ends_with('j');
            matches!(*word, "+" | "-")
                || cell.ends_with(['+', '-'])
                || numpy && is_padded && !cell.ends_with('j')
        }) {
            cell = &text[offset(text, cell)..offset(text, word) + word.len()];
        }
        Some(cell)
    })
}
