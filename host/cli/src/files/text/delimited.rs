//! Rows without brackets: where they start below their headings, and their strict reading as taps.

use anyhow::{Result, ensure};

use super::commas::{self, Marks, is_number};
use super::grid::Grid;
use super::number::starts_with_digit;
use super::{Rows, Table, is_missing, is_ruler, is_spreadsheet_error, line_of, offset};

/// Rows that are enough to show which columns hold numbers.
const SAMPLE_ROWS: usize = 100;

/// The rows of data in a text.
pub struct Block<'a> {
    pub text: &'a str,
    pub grid: Grid,
    pub separator: char,
    /// The headings that have a cell for each column, such as names and then units.
    pub headers: Vec<Vec<String>>,
    /// One row, or one list over several lines, as in source code.
    pub is_list: bool,
}

impl<'a> Block<'a> {
    /// `body` is the part of `text` from a line that is surely data to the last one.
    pub fn find(text: &'a str, body: &str) -> Result<Self> {
        let separator = commas::separator(text, body)?;
        let mut grid = Grid::split(&text[..offset(text, body) + body.len()], separator)?;
        let start = first_row(&grid, grid.row_at(offset(text, body)));
        let last = grid.rows().end - 1;

        let filled = (start..=last).map(|row| grid.filled(row)).max().unwrap_or(0);
        let is_header = |&row: &usize| {
            (filled..=grid.width(start)).contains(&grid.filled(row)) && !grid.row(row).all(is_ruler)
        };
        let names = |row| grid.row(row).map(|name| name.trim_matches('"').into()).collect();
        let headers = (0..start).filter(is_header).map(names).collect();

        let ends_in_comma = |row| grid.filled(row) + 1 == grid.width(row);
        let is_continued = separator == ','
            && (start..last).all(ends_in_comma)
            && grid.filled(last) == grid.width(last)
            && grid.filled(last) <= grid.filled(start)
            && (start..=last).all(|row| grid.row(row).all(|cell| !cell.is_empty()));
        grid.remove_rows_before(start);
        Ok(Self { text, grid, separator, headers, is_list: start == last || is_continued })
    }

    pub fn place(&self, row: usize) -> &'a str {
        self.grid.place(self.text, row)
    }

    pub fn line(&self, row: usize) -> usize {
        line_of(self.text, self.place(row))
    }

    /// A table need not start in a spreadsheet's first column.
    pub fn margin(&self) -> usize {
        (0..self.grid.width(0)).take_while(|&column| self.is_empty(column)).count()
    }

    fn is_empty(&self, column: usize) -> bool {
        self.grid.column(column).all(str::is_empty)
    }

    /// Refuses a first column that the header leaves out, as pandas and R do with an index.
    pub fn check_first_name(&self, cure: &str) -> Result<()> {
        let is_unnamed =
            |names: &Vec<String>| names.get(self.margin()).is_some_and(String::is_empty);
        ensure!(
            self.headers.is_empty() || !self.headers.iter().all(is_unnamed),
            "line {}: the first column has no name, so it is ambiguous; {cure}",
            self.line(0)
        );
        Ok(())
    }

    /// Every cell must be a number.
    pub fn read_strictly(mut self) -> Result<Table> {
        self.check_first_name("remove an index, or if it is data, name it")?;
        if self.is_list {
            self.grid.flatten();
        }
        let (text, grid, margin) = (self.text, &self.grid, self.margin());
        // Text that is lined up with tabs has empty columns.
        let is_skipped: Vec<bool> = (0..grid.width(0))
            .map(|column| column < margin || self.separator == '\t' && self.is_empty(column))
            .collect();
        let (mut rows, mut marks) = (Rows { text, ..Rows::default() }, Marks::default());
        for row in grid.rows() {
            let place = self.place(row);
            ensure!(
                self.is_list || grid.filled(row) > 0,
                "line {} is an empty row; fill it in or remove it",
                self.line(row)
            );
            for column in 0..grid.filled(row).max(1) {
                if is_skipped.get(column) != Some(&true) {
                    rows.push(place, &marks.respell(place, grid.cell(row, column)))?;
                }
            }
            rows.end_row(place)?;
        }
        marks.finish(text)?;

        let table = rows.finish();
        let counts_from = |start: usize| {
            let mut cells = (start..).zip(grid.column(margin));
            cells.all(|(index, cell)| cell.trim_matches('"').parse() == Ok(index))
        };
        ensure!(
            table.shape.len() == 1 || table.shape[0] < 3 || !counts_from(0) && !counts_from(1),
            "line {}: the first column counts the rows, so it is ambiguous; \
             remove an index, or if it is data, write 1 as 1.0",
            self.line(0)
        );
        Ok(table)
    }
}

/// A row with labels looks like a heading by itself. So the data reach up from the row `known` as far as
/// the rows have its columns, with numbers or gaps above its numbers, or dates above its dates.
fn first_row(grid: &Grid, known: usize) -> usize {
    let below = || grid.rows().skip(known).take(SAMPLE_ROWS);
    let numeric: Vec<usize> = (0..grid.width(known))
        .filter(|&column| below().any(|row| is_number(grid.cell(row, column))))
        .collect();
    let fits = |&row: &usize| {
        grid.filled(row) <= grid.width(known) && grid.filled(known) <= grid.width(row)
    };
    let mut start = known;
    for row in (0..known).rev().take_while(fits).filter(|&row| grid.filled(row) > 0) {
        let cells = || numeric.iter().map(|&column| grid.cell(row, column));
        let is_in_margin = !grid.cell(row, 0).is_empty() && grid.cell(known, 0).is_empty();
        let is_gap = !numeric.is_empty() && cells().all(is_missing) && !is_in_margin;
        let is_dated = (0..grid.width(known)).any(|column| {
            let is_date = |row| starts_with_digit(grid.cell(row, column));
            is_date(row) && is_date(known) && numeric.binary_search(&column).is_err()
        });
        let is_damaged = cells().any(is_spreadsheet_error);
        if !is_gap && !is_dated && !is_damaged && !cells().any(is_number) {
            // An empty row under a header is data that is missing. Under a title it is only space.
            return if grid.filled(row) >= grid.filled(known) { row + 1 } else { start };
        }
        start = row;
    }
    start
}
