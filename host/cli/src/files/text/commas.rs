//! What separates cells, and what a comma means. It separates, unless something shows that it marks decimals.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};

use super::grid::{BLANKS, Grid, words};
use super::number::{split_at_blanks, starts_with_digit};
use super::{is_empty_row, line_of, offset, parse_number, quote};

/// The separator of `body`, which is the part of `text` that starts at a line of numbers.
pub fn separator(text: &str, body: &str) -> Result<char> {
    let first = body.lines().next().unwrap_or_default();
    let header = text[..offset(text, body)].lines().rfind(|line| !is_empty_row(line));
    let header_shows = |separator| header.is_some_and(|header| shows(header, first, separator));
    let lines = || body.lines().filter(|line| !line.trim().is_empty());
    let holds_several = |cell: &str| {
        split_at_blanks(cell, false).nth(1).is_some() && split_at_blanks(cell, false).all(is_number)
    };
    let has_tabs = lines().all(|line| line.contains('\t'))
        && !first.contains(",\t")
        && !first.split('\t').any(holds_several);

    if header_shows(';') {
        return Ok(';');
    } else if header_shows(',') && !has_tabs {
        return Ok(',');
    } else if holds(first, ";") || body.trim_end().ends_with(';') {
        return Ok(';');
    } else if has_tabs {
        return Ok('\t');
    }
    let Some(comma) = lines().find(|line| holds(line, ",")) else { return Ok(BLANKS) };

    let cells = || lines().flat_map(words);
    let could_be_decimal = cells().all(|cell| match cell.contains(',') {
        true => has_decimal_comma(cell),
        false => !cell.contains('.') || !is_number(cell),
    }) && cells().any(has_decimal_comma);
    if !could_be_decimal {
        let is_grouped = body.split_whitespace().all(is_one_grouped_number);
        ensure!(!is_grouped, ambiguous(text, comma, "mark thousands or separate values"));
        return Ok(',');
    }
    // Nobody writes the integers 05 or -0, and no cell holds two values.
    let is_no_cell = |piece: &str| {
        let is_padded = piece.strip_prefix('0').is_some_and(starts_with_digit) && is_digits(piece);
        matches!(piece, "-0" | "\u{2212}0") || is_padded || holds_several(piece)
    };
    ensure!(
        text.starts_with("sep=;")
            || header_shows(BLANKS) && !header.is_some_and(|header| header.contains(','))
            || body.split([',', '\n']).map(str::trim).any(is_no_cell),
        ambiguous(text, comma, "mark decimals or separate values")
    );
    Ok(BLANKS)
}

/// Whether `separator` splits `header` into a name for each cell of `row`. The comma of a title, such as
/// `Depth, m`, has a space after it that a decimal comma lacks.
fn shows(header: &str, row: &str, separator: char) -> bool {
    let (Ok(names), Ok(cells)) = (Grid::split(header, separator), Grid::split(row, separator))
    else {
        return false;
    };
    let is_prose = separator == ',' && holds(header, ", ") && !holds(row, ", ");
    let is_as_wide = names.width(0) == cells.width(0) || names.filled(0) == cells.filled(0);
    names.width(0) > 1 && is_as_wide && !is_prose && !names.row(0).any(is_number)
}

/// Whether `line` has `marks` outside quotes.
fn holds(line: &str, marks: &str) -> bool {
    line.split('"').step_by(2).any(|part| part.contains(marks))
}

fn ambiguous(text: &str, place: &str, or: &str) -> String {
    format!(
        "line {}: {} is ambiguous, as a comma may {or}; write decimals with a point, \
         no thousands marks, and a space after each comma between values",
        line_of(text, place),
        quote(place.lines().next().unwrap_or_default())
    )
}

fn has_decimal_comma(cell: &str) -> bool {
    let is_between_digits = cell.split_once(',').is_some_and(|(whole, fraction)| {
        whole.ends_with(|c: char| c.is_ascii_digit()) && starts_with_digit(fraction)
    });
    is_between_digits && parse_number(&cell.replace(',', ".")).is_some()
}

/// `cell` with a point for its decimal comma.
pub fn with_point(cell: &str) -> Cow<'_, str> {
    if has_decimal_comma(cell) { cell.replace(',', ".").into() } else { cell.into() }
}

/// With either decimal mark.
pub fn is_number(cell: &str) -> bool {
    parse_number(&with_point(cell)).is_some()
}

/// The decimal marks that the numbers of a file have shown so far. Each place is a slice of its text.
#[derive(Default)]
pub struct Marks<'a> {
    first_comma: Option<&'a str>,
    first_point: Option<(&'a str, String)>,
    rules_out_thousands: bool,
}

impl<'a> Marks<'a> {
    /// `cell` with a decimal point.
    pub fn respell<'c>(&mut self, place: &'a str, cell: &'c str) -> Cow<'c, str> {
        let respelled = with_point(cell);
        if respelled != cell {
            self.first_comma.get_or_insert(place);
            self.rules_out_thousands |= !is_grouped(cell.trim_matches('"'), ',');
        } else if cell.contains('.') {
            self.first_point.get_or_insert_with(|| (place, quote(cell)));
        }
        respelled
    }

    /// Whether the numbers have decimal commas.
    pub fn finish(self, text: &str) -> Result<bool> {
        let Some(comma) = self.first_comma else { return Ok(false) };
        if let Some((point, cell)) = self.first_point {
            bail!(
                "line {}: {cell} has a point, but a number on line {} has a comma; \
                 use one decimal mark, and no thousands marks",
                line_of(text, point),
                line_of(text, comma)
            );
        }
        ensure!(self.rules_out_thousands, ambiguous(text, comma, "mark decimals or thousands"));
        Ok(true)
    }
}

/// Like 1,234.5 or 1.234,5 or 1,000,000.
fn is_one_grouped_number(text: &str) -> bool {
    let with_decimals = |thousands, decimal| {
        text.split_once(decimal)
            .is_some_and(|(whole, fraction)| is_grouped(whole, thousands) && is_digits(fraction))
    };
    with_decimals(',', '.')
        || with_decimals('.', ',')
        || is_grouped(text, ',') && text.contains(",0")
}

/// An integer in groups of three digits.
fn is_grouped(text: &str, mark: char) -> bool {
    let Some((first, rest)) = text.trim_start_matches(['+', '-', '\u{2212}']).split_once(mark)
    else {
        return false;
    };
    let leads = is_digits(first) && first.len() <= 3 && !first.starts_with('0');
    leads && rest.split(mark).all(|group| group.len() == 3 && is_digits(group))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
