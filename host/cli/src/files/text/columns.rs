//! A signal in a table: which columns are filtered, and which pass through.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::commas::{Marks, is_number};
use super::delimited::Block;
use super::grid::Grid;
use super::layout::{Layout, describe};
use super::number::{is_compact_date, is_quantity, starts_with_digit};
use super::steps::{Rise, Steps};
use super::{Rows, Table, is_missing, line_of, lines_of, parse_number, quote};
use crate::files::{Design, Metadata};

const PICK: &str = "name the columns to filter with --columns";

/// How to take a signal from a table.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    /// Names, or numbers from 1. Empty for all the columns of measurements.
    pub columns: &'a [String],
    /// The filter runs along the rows too, so without a header there is no column of times.
    pub is_matrix: bool,
}

/// `original` is the block's text with its comments.
pub fn read(
    mut block: Block,
    original: &str,
    selection: Selection,
    note: &mut dyn FnMut(String),
) -> Result<Table> {
    let heading: Vec<&str> = lines_of(original).take(block.line(0) - 1).collect();
    let is_list = block.is_list && block.headers.is_empty();
    if is_list {
        block.grid.flatten();
    }
    let width = width(&block)?;
    if block.headers.is_empty() {
        block.headers.extend(commented_header(&heading, block.separator, width));
    }
    let has_times = !selection.is_matrix || !block.headers.is_empty();
    if has_times && is_indexed(&block, width) {
        block.grid.remove_empty_rows();
    }
    check_first_row(&block)?;
    check_last_row(&block)?;
    if let [_, .., last] = &block.headers[..] {
        note(format!("the rows start on line {}, below the heading {last:?}", block.line(0)));
    }
    let filtered = match selection.columns {
        [] => measurements(&block, width, has_times)?,
        wanted => pick(&block, width, wanted)?,
    };
    let (mut table, decimal_comma) = values(&block, &filtered, note)?;
    table.shape = vec![block.grid.rows().len()];
    table.shape.extend(Some(filtered.len()).filter(|&columns| columns > 1));
    if is_list {
        return Ok(table);
    }

    // A design that was filtered is no longer what its comment says.
    let heading = heading.into_iter().filter(|line| Design::of_comment(line).is_none());
    let layout = Layout {
        heading: heading.flat_map(|line| [line, "\n"]).collect(),
        headers: block.headers,
        separator: block.separator,
        decimal_comma,
        width,
        cells: if filtered.len() < width { block.grid } else { Grid::default() },
        filtered,
    };
    Ok(Table { metadata: Metadata::Table(Arc::new(layout)), ..table })
}

/// The number of columns, with the empty ones that end every row.
fn width(block: &Block) -> Result<usize> {
    let grid = &block.grid;
    let rows = || grid.rows().filter(|&row| grid.filled(row) > 0);
    let first = rows().next().unwrap_or(0);
    let (mut widest, mut narrowest) = (first, first);
    for row in rows() {
        widest = if grid.filled(row) > grid.filled(widest) { row } else { widest };
        narrowest = if grid.width(row) < grid.width(narrowest) { row } else { narrowest };
        let other = if row == widest { narrowest } else { widest };
        ensure!(
            grid.filled(widest) <= grid.width(narrowest),
            "rows differ in length: {} on line {}, but {} on line {}; \
             write NA for a missing cell, and start a remark with #",
            grid.width(other),
            block.line(other),
            grid.width(row),
            block.line(row)
        );
    }
    Ok(grid.width(narrowest))
}

/// `numpy.savetxt` writes the header as a comment.
fn commented_header(heading: &[&str], separator: char, width: usize) -> Option<Vec<String>> {
    let names = Grid::split(heading.last()?.strip_prefix(['#', '%'])?, separator).ok()?;
    (width > 1 && names.width(0) == width).then(|| names.row(0).map(String::from).collect())
}

/// Whether each row of data has a time or a label, so that an empty row is only space.
fn is_indexed(block: &Block, width: usize) -> bool {
    let (grid, first) = (&block.grid, block.margin());
    let rows = grid.rows().filter(|&row| grid.filled(row) > 0);
    let mut cells = rows.clone().map(|row| grid.cell(row, first));
    width > first + 1
        && rows.count() < grid.rows().len()
        && (Steps::of(cells.clone()).is_some() || cells.all(is_label))
}

fn is_label(cell: &str) -> bool {
    !is_missing(cell) && !is_number(cell)
}

fn is_word(cell: &str) -> bool {
    is_label(cell) && !cell.contains(|c: char| c.is_ascii_digit())
}

/// Refuses a header whose names are numbers, where its first cell gives it away: pandas' `,0,1`, or a word
/// above dates.
fn check_first_row(block: &Block) -> Result<()> {
    let grid = &block.grid;
    let (corner, mut below) = (grid.cell(0, 0), grid.column(0).skip(1));
    let mut names = (0..).zip(grid.row(0).skip(1));
    let counts = corner.is_empty() && names.all(|(index, name)| name.parse() == Ok(index));
    let is_doubtful = block.headers.is_empty() && grid.filled(0) > 1 && grid.rows().len() > 1;
    ensure!(
        !(is_doubtful && (counts || is_word(corner)) && below.all(starts_with_digit)),
        "line {}: {} is ambiguous, as it may be a header or a row; if it is a header, start it with #",
        block.line(0),
        quote(block.place(0).lines().next().unwrap_or_default())
    );
    Ok(())
}

/// Refuses a word below dates, as in a row of totals.
fn check_last_row(block: &Block) -> Result<()> {
    let (grid, column) = (&block.grid, block.margin());
    let last = grid.rows().end - 1;
    let (cell, mut above) = (grid.cell(last, column), grid.column(column).take(last));
    ensure!(
        last < 2 || !is_word(cell) || !above.all(|cell| is_label(cell) && starts_with_digit(cell)),
        "{}: {} is no date, unlike the cells above; if the row is a summary, start it with #",
        cell_name(block, last, column),
        quote(cell)
    );
    Ok(())
}

/// The columns of numbers, but for one of times.
fn measurements(block: &Block, width: usize, has_times: bool) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for column in 0..width {
        columns.extend(holds_numbers(block, column)?.then_some(column));
    }
    let first = block.margin();
    if let [column, _, ..] = columns[..]
        && column == first
    {
        if has_times && holds_times(block, first)? {
            columns.remove(0);
        } else {
            block.check_first_name(PICK)?;
        }
    }
    if columns.is_empty() {
        let last = block.grid.filled(0).saturating_sub(1);
        bail!("it has no column of numbers; {}", not_a_number(block, 0, last));
    }
    Ok(columns)
}

/// Times in unequal steps, as from a clock with jitter or gaps, show only by their name.
fn holds_times(block: &Block, column: usize) -> Result<bool> {
    if Steps::of(block.grid.column(column)).is_some() {
        return Ok(true);
    }
    let is_named = block.headers.iter().filter_map(|names| names.get(column)).any(|name| {
        let word = name.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        word == Some("t") || name.to_lowercase().contains("time")
    });
    let rise = Rise::of(block.grid.column(column));
    ensure!(
        is_named || rise != Some(Rise::Steady),
        "{} rises in unequal steps, so it is ambiguous, as it may hold times or data; {PICK}",
        describe(&block.headers, column)
    );
    Ok(is_named && rise.is_some())
}

/// A column holds numbers, or dates and labels, but not both.
fn holds_numbers(block: &Block, column: usize) -> Result<bool> {
    let cells = || block.grid.column(column).enumerate().filter(|(_, cell)| !is_missing(cell));
    let labels = || cells().filter(|(_, cell)| !is_number(cell));
    let Some((row, label)) = labels().next() else {
        return Ok(!cells().all(|(_, cell)| is_compact_date(cell)));
    };
    // A label may be spelled Inf or Nan.
    let has_digits = |cell: &str| cell.contains(|c: char| c.is_ascii_digit());
    let numbers = || cells().filter(|(_, cell)| has_digits(cell) && is_number(cell));
    match numbers().next() {
        None if !labels().all(|(_, cell)| is_quantity(cell)) => Ok(false),
        Some((row, number)) if !is_quantity(label) && numbers().count() < labels().count() => {
            let place = cell_name(block, row, column);
            bail!("{place}: {} is a number among labels; {PICK}", quote(number))
        }
        _ => bail!("{}, or {PICK}", not_a_number(block, row, column)),
    }
}

fn pick(block: &Block, width: usize, wanted: &[String]) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for name in wanted.iter().map(|name| name.trim()) {
        let is_named = |&column: &usize| {
            block.headers.iter().any(|names| names.get(column).is_some_and(|own| own == name))
        };
        let mut named = (0..width).filter(is_named);
        let numbered = name.parse::<usize>().ok().filter(|number| (1..=width).contains(number));
        let column = named.next().or(numbered.map(|number| number - 1)).with_context(|| {
            let names = block.headers.last().map(|names| format!(", and named {names:?}"));
            let names = names.unwrap_or_default();
            format!("it has no column {name:?}; its columns are numbered 1 to {width}{names}")
        })?;
        ensure!(named.next().is_none(), "several columns are named {name:?}; give a number");
        ensure!(!columns.contains(&column), "--columns names column {} twice", column + 1);
        columns.push(column);
    }
    Ok(columns)
}

/// Also tells whether they have decimal commas.
fn values(block: &Block, columns: &[usize], note: &mut dyn FnMut(String)) -> Result<(Table, bool)> {
    let (text, mut marks) = (block.text, Marks::default());
    let (mut rows, mut gaps, mut first_gap) = (Rows { text, ..Rows::default() }, 0, None);
    for row in block.grid.rows() {
        let place = block.place(row);
        for &column in columns {
            let cell = marks.respell(place, block.grid.cell(row, column));
            if is_missing(&cell) {
                (gaps, first_gap) = (gaps + 1, first_gap.or(Some(place)));
                rows.push_value((f64::NAN.into(), false));
            } else {
                rows.push_value(
                    parse_number(&cell).with_context(|| not_a_number(block, row, column))?,
                );
            }
        }
    }
    let decimal_comma = marks.finish(text)?;
    if let Some(line) = first_gap.map(|place| line_of(text, place)) {
        note(match gaps {
            1 => format!("1 missing cell is read as NaN, on line {line}"),
            _ => format!("{gaps} missing cells are read as NaN, the first on line {line}"),
        });
    }
    Ok((rows.finish(), decimal_comma))
}

fn cell_name(block: &Block, row: usize, column: usize) -> String {
    format!("line {}, {}", block.line(row), describe(&block.headers, column))
}

fn not_a_number(block: &Block, row: usize, column: usize) -> String {
    format!(
        "{}: {}",
        cell_name(block, row, column),
        super::not_a_number(block.grid.cell(row, column))
    )
}
