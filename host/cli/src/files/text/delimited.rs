//! Rows without brackets. Commas separate values, unless something shows that they mark decimals.

use std::borrow::Cow;

use anyhow::{Result, anyhow, bail, ensure};

use super::number::{split_at_blanks, starts_with_digit};
use super::{CURE, Rows, Table, is_empty_row, line_of, offset, parse_number, quote};

/// What lies between cells. `None` is blanks.
type Separator = Option<char>;

pub fn parse(text: &str, body: &str) -> Result<Table> {
    let (table, separator) = read_either_way(text, body)?;
    check_headings(text, body, separator)?;
    let counts_from = |start: usize| {
        (start..).zip(body.lines().filter(|line| !is_empty_row(line))).all(|(index, line)| {
            let first = cells(line, separator).find(|cell| !cell.is_empty());
            first.is_some_and(|cell| cell.trim_matches('"').parse() == Ok(index))
        })
    };
    ensure!(
        table.shape.len() == 1 || table.shape[0] < 3 || !counts_from(0) && !counts_from(1),
        "line {}: the first column counts the rows, so it is ambiguous; \
         remove an index, or if it is data, write 1 as 1.0",
        line_of(text, body)
    );
    Ok(table)
}

fn read_either_way(text: &str, body: &str) -> Result<(Table, Separator)> {
    let plain = |separator| read(text, body, separator, |_, cell| Ok(cell.into()));
    let semicolon = body.contains(';').then_some(';');
    let Some(comma) = body.lines().find(|line| line.contains(',')) else {
        return Ok((plain(semicolon)?, semicolon));
    };
    let place = format!("line {}: {}", line_of(text, comma), quote(comma));
    let ambiguous = |or: &str| {
        format!(
            "{place} is ambiguous, as a comma may {or}; write decimals with a point, \
             no thousands marks, and a space after each comma between values"
        )
    };

    let pieces = || body.split([',', '\n']).map(str::trim);
    let is_quoted = pieces().any(|piece| piece.matches('"').count() == 1);
    let is_quoted_csv = is_quoted && (body.contains("\",") || body.contains(",\""));
    let separator = semicolon.or(is_quoted_csv.then_some(','));
    let decimal = read_decimal_commas(text, body, separator);
    // Nobody writes the integers 05 or -0, and no cell holds two values.
    let is_no_cell = |piece: &str| {
        let is_odd = piece == "-0" || piece.strip_prefix('0').is_some_and(starts_with_digit);
        is_odd || split_at_blanks(piece, false).nth(1).is_some()
    };
    let is_separated_otherwise =
        semicolon.is_some() || is_quoted || pieces().any(|piece| piece.contains('\t'));
    let could_be_decimal = decimal.is_ok();
    if is_separated_otherwise
        || could_be_decimal && (text.starts_with("sep=;") || pieces().any(is_no_cell))
    {
        let (table, could_be_thousands) = decimal?;
        ensure!(!could_be_thousands, ambiguous("mark decimals or thousands"));
        return Ok((table, separator));
    }
    drop(decimal);
    let doubt = ambiguous("mark decimals or separate values");
    let table = plain(Some(',')).map_err(|error| match could_be_decimal {
        true => anyhow!("{error}. Or {doubt}"),
        false => error,
    })?;
    ensure!(!could_be_decimal, doubt);
    let is_grouped = body.split_whitespace().all(is_one_grouped_number);
    ensure!(!is_grouped, ambiguous("mark thousands or separate values"));
    Ok((table, Some(',')))
}

/// Also tells whether every comma could mark thousands instead.
fn read_decimal_commas(text: &str, body: &str, separator: Separator) -> Result<(Table, bool)> {
    let (mut commas, mut all_like_thousands) = (0, true);
    let table = read(text, body, separator, |line, cell| {
        ensure!(
            !cell.contains('.'),
            "line {}: {} has a point, in a file whose commas are not between values; \
             use one decimal mark, and no thousands marks",
            line_of(text, line),
            quote(cell)
        );
        // A comma may also follow a value, but a line that is only `50,` has an empty cell.
        let value = cell.trim_end_matches(',');
        let cell = if value.contains(',') || cell != line { value } else { cell };
        let is_decimal = cell.split_once(',').is_some_and(|(whole, fraction)| {
            whole.ends_with(|c: char| c.is_ascii_digit()) && starts_with_digit(fraction)
        });
        commas += usize::from(is_decimal);
        all_like_thousands &= !is_decimal || is_grouped(cell.trim_matches('"'), ',');
        Ok(if is_decimal { cell.replace(',', ".").into() } else { cell.into() })
    })?;
    ensure!(commas > 0, "it mixes commas with other separators; use one kind");
    Ok((table, all_like_thousands))
}

/// The cells of `line`, up to the last that is not empty.
fn cells(line: &str, separator: Separator) -> Box<dyn Iterator<Item = &str> + '_> {
    let Some(separator) = separator else {
        // A comma on its own only separates, unless it leaves the first cell empty.
        let words = split_at_blanks(line, false).enumerate();
        return Box::new(words.filter(|&(at, word)| at == 0 || word != ",").map(|(_, word)| word));
    };
    let mut is_quoted = false;
    let ends_cell = move |c: char| {
        is_quoted ^= c == '"';
        c == separator && !is_quoted
    };
    let line = line.trim_end_matches(|c: char| c == separator || c.is_whitespace());
    Box::new(line.split(ends_cell).map(str::trim))
}

/// A table need not start in a spreadsheet's first column.
fn margin(line: &str, separator: Separator) -> usize {
    cells(line, separator).take_while(|cell| is_empty_row(cell)).count()
}

/// `respell` gets each cell after its line.
fn read<'a>(
    text: &'a str,
    body: &'a str,
    separator: Separator,
    mut respell: impl FnMut(&str, &'a str) -> Result<Cow<'a, str>>,
) -> Result<Table> {
    let first = body.lines().next().unwrap_or_default();
    let has_tabs = separator.is_none() && first.contains('\t');
    let is_row = |line: &&str| !line.trim().is_empty() || has_tabs && line.contains('\t');
    let lines = || body.lines().filter(is_row);
    let (last, is_one_line) = (lines().next_back().unwrap_or(first), first.len() == body.len());
    let margin = lines().map(|line| margin(line, separator)).min().filter(|_| !is_one_line);
    // One list over several lines, as in source code: a comma ends each line but the last.
    let is_continued = |line: &str| line.trim_end().ends_with(',') && !line.contains(",,");
    let is_list = separator == Some(',')
        && lines().rev().skip(1).all(is_continued)
        && !last.trim_end().ends_with(',')
        && cells(last, separator).count() <= cells(first, separator).count();
    // Blanks hide the empty cells between tabs, which are harmless only as whole columns.
    let gaps = |line| (0..).zip(cells(line, Some('\t'))).filter(|(_, cell)| cell.is_empty());

    let mut rows = Rows { text, ..Rows::default() };
    let first_gaps: Vec<(u32, &str)> = gaps(first).collect();
    for line in lines() {
        let number = || line_of(text, line);
        ensure!(!is_empty_row(line), "line {} is an empty row; fill it in or remove it", number());
        let is_aligned = || match is_one_line {
            true => gaps(line.trim()).next().is_none(),
            false => gaps(line).eq(first_gaps.iter().copied()),
        };
        ensure!(
            !has_tabs || !line.contains('\t') || is_aligned(),
            "line {} has an empty cell, or an earlier one has; put one tab between values",
            number()
        );
        let trimmed = line.trim();
        for cell in cells(line, separator).skip(margin.unwrap_or(0)) {
            rows.push(line, &respell(trimmed, cell)?)?;
        }
        if !is_list {
            rows.end_row(line)?;
        }
    }
    Ok(rows.finish())
}

/// A line above the numbers that has the table's columns is part of the table.
fn check_headings(text: &str, body: &str, separator: Separator) -> Result<()> {
    let first = body.lines().next().unwrap_or_default();
    let separator = separator.or(first.trim().contains('\t').then_some('\t'));
    let (columns, first_margin) = (cells(first, separator).count(), margin(first, separator));
    let (mut is_header, mut empty_row) = (false, None);
    for (number, line) in (1..).zip(text[..offset(text, body)].lines()) {
        if is_empty_row(line) {
            let has_cells = separator.is_some_and(|separator| line.contains(separator));
            let is_missing = is_header && has_cells || line.trim() == "\"\"";
            empty_row = empty_row.or(is_missing.then_some(number));
            continue;
        }
        (is_header, empty_row) = (cells(line, separator).count() == columns, None);
        ensure!(
            !is_header || margin(line, separator) <= first_margin,
            "line {number}: the first column has no name, so it is ambiguous; \
             remove an index, or if it is data, name it"
        );
        let is_number = |cell: &str| parse_number(&cell.replace(',', ".")).is_some();
        ensure!(
            !is_header || !cells(line, separator).any(is_number),
            "line {number}: {} is ambiguous, as it has the table's columns and a number in one; {CURE}",
            quote(line)
        );
    }
    let Some(number) = empty_row else { return Ok(()) };
    bail!("line {number} is an empty row; fill it in or remove it")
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
    let Some((first, rest)) = text.trim_start_matches(['+', '-']).split_once(mark) else {
        return false;
    };
    let leads = is_digits(first) && first.len() <= 3 && !first.starts_with('0');
    leads && rest.split(mark).all(|group| group.len() == 3 && is_digits(group))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
