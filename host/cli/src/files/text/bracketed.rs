//! Arrays pasted from Python, NumPy or MATLAB.

use anyhow::{Result, ensure};

use super::number::split_at_blanks;
use super::{Rows, Table, is_empty_row, is_heading, is_separator, line_of, quote};

/// NumPy wraps its lines to this many characters.
const NUMPY_WIDTH: usize = 75;

const SHORTENED: &str =
    "\"...\" stands for values that were left out; save the array with numpy.savetxt";

/// Whether an array starts here, perhaps after `name =` and `np.array(`.
pub fn opens(line: &str) -> bool {
    let Some((before, after)) = line.split_once('[') else { return false };
    let call = before.rsplit('=').next().unwrap_or_default().trim();
    let is_unit =
        is_heading(after.split([']', '(']).next().unwrap_or_default()) && !after.starts_with("np.");
    (call.is_empty() || call.ends_with("array(")) && !is_unit
}

pub fn parse(text: &str, body: &str) -> Result<Table> {
    let pairs = body.matches('[').count();
    ensure!(pairs <= body.matches(']').count(), "it is truncated: a [ is never closed");
    let mut rows = Rows { text, ..Rows::default() };
    let (mut depth, mut has_opened) = (1, true);
    for part in body.split_inclusive(['[', ']']).skip(1) {
        let inside = part.trim_end_matches(['[', ']']);
        let line = || line_of(text, inside.trim_start_matches(is_separator));
        if !has_opened || !part.ends_with(']') {
            // Between rows there are only separators, and after the array only the end of a call.
            let filler = inside.trim_matches(is_separator);
            let has_keys = filler.starts_with("dtype=") || filler.starts_with("shape=");
            let is_tail = filler == ")" || has_keys && filler.ends_with(')');
            let is_harmless = filler.is_empty() || depth == 0 && is_tail;
            ensure!(!filler.contains("..."), "line {}: {SHORTENED}", line());
            ensure!(is_harmless, "line {}: {} lies outside the rows", line(), quote(filler));
        } else if inside.contains(';') {
            ensure!(pairs == 1, "line {}: nested brackets cannot hold semicolons", line());
            read_group(inside, true, &mut rows)?;
        } else {
            read_group(inside, false, &mut rows)?;
            ensure!(
                pairs > 1 || is_one_list(body, inside),
                "line {}: the brackets are ambiguous, as NumPy would read one list and MATLAB a row to a line; \
                 join the lines, or end each row with a semicolon",
                line()
            );
        }
        has_opened = part.ends_with('[');
        depth += i32::from(has_opened) - i32::from(part.ends_with(']'));
        ensure!(depth >= 0, "line {} has a stray ]", line());
        ensure!(depth <= 2, "line {}: text can hold one or two axes, not more; use .npy", line());
    }
    Ok(rows.finish())
}

/// A comma or MATLAB's `...` carries a row on to the next line.
fn is_continued(line: &str) -> bool {
    line.trim_end().ends_with(',') || line.trim_end().ends_with("...")
}

/// Reads what one pair of brackets holds: a row, or a matrix whose rows end at semicolons and lines' ends.
fn read_group<'a>(group: &'a str, is_matrix: bool, rows: &mut Rows<'a>) -> Result<()> {
    let (text, mut dots) = (rows.text, None);
    for piece in group.split_inclusive([';', '\n']) {
        let line = piece.trim_end_matches(';').trim();
        let values = line.strip_suffix("...").unwrap_or(line).trim_end();
        let push = |cell: &str| {
            ensure!(cell.trim() != "...", "line {}: {SHORTENED}", line_of(text, piece));
            rows.push(piece, cell)
        };
        match values.strip_suffix(',').unwrap_or(values) {
            listed if listed.contains(',') => listed.split(',').try_for_each(push)?,
            spaced => split_at_blanks(spaced, spaced.contains('.')).try_for_each(push)?,
        }
        dots = line.ends_with("...").then_some((piece, rows.len)).or(dots);
        let ends_row = piece.ends_with(';') || !line.is_empty() && !is_continued(line);
        if is_matrix && ends_row && rows.len > 0 {
            rows.end_row(piece)?;
        }
    }
    // NumPy shows the first and last three values of a long row, and may wrap the line after its dots.
    if let (Some((piece, 3)), false) = (dots, is_matrix) {
        ensure!(rows.len != 6, "line {}: {SHORTENED}", line_of(text, piece));
    }
    if is_matrix && rows.len == 0 { Ok(()) } else { rows.end_row(group) }
}

/// Lines are one list if each is continued, if they are a column, or if NumPy wrapped them.
/// It writes no commas, and fills each line but the last.
fn is_one_list(body: &str, group: &str) -> bool {
    let lines = |text| str::lines(text).rev().filter(|line| !is_empty_row(line));
    if lines(group).skip(1).all(is_continued) {
        return true;
    }
    let widths = || lines(group).map(|line| split_at_blanks(line, line.contains('.')).count());
    let columns = widths().max().unwrap_or(1);
    let is_no_matrix = widths().next() < Some(columns) && widths().skip(1).all(|n| n == columns);
    let is_full = |len: usize| (len..=len + len / columns + 8).contains(&NUMPY_WIDTH);
    let is_wrapped = is_no_matrix || lines(body).skip(1).map(str::len).all(is_full);
    !lines(group).any(|line| line.contains(','))
        && (columns == 1 || body.trim_start().starts_with('[') && is_wrapped)
}
