//! Text split into rows of cells.

use std::ops::Range;

use anyhow::{Result, ensure};
use csv::{ReaderBuilder, StringRecord};

use super::number::split_at_blanks;
use super::{line_of, offset};

/// The separator that stands for any run of spaces and tabs.
pub const BLANKS: char = ' ';

/// Blank lines have no row. Cells are trimmed.
#[derive(Debug, Default)]
pub struct Grid {
    cells: StringRecord,
    rows: Vec<Row>,
}

/// The limit on a text's size keeps these in 32 bits.
#[derive(Debug)]
struct Row {
    offset: u32,
    cells: Range<u32>,
}

impl Grid {
    pub fn split(text: &str, separator: char) -> Result<Self> {
        let mut grid = Self::default();
        if separator == BLANKS {
            for line in text.lines().filter(|line| !line.trim().is_empty()) {
                grid.push(offset(text, line), words(line));
            }
            return Ok(grid);
        }
        let mut reader = ReaderBuilder::new()
            .delimiter(separator as u8)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let (mut record, mut start) = (StringRecord::new(), 0);
        while reader.read_record(&mut record)? {
            let end = reader.position().byte() as usize;
            let written = text[start..end].trim_matches('\n');
            ensure!(
                !written.contains('\n') || written.matches('"').count().is_multiple_of(2),
                "line {}: a quote is never closed",
                line_of(text, written)
            );
            if record.len() > 1 || !written.trim().is_empty() {
                grid.push(offset(text, written), record.iter().map(str::trim));
            }
            start = end;
        }
        Ok(grid)
    }

    fn push<'a>(&mut self, offset: usize, cells: impl Iterator<Item = &'a str>) {
        let first = self.cells.len() as u32;
        self.cells.extend(cells);
        self.rows.push(Row { offset: offset as u32, cells: first..self.cells.len() as u32 });
    }

    pub fn rows(&self) -> Range<usize> {
        0..self.rows.len()
    }

    pub fn width(&self, row: usize) -> usize {
        self.rows.get(row).map_or(0, |row| row.cells.len())
    }

    /// The cells of `row`, up to the last that is not empty.
    pub fn filled(&self, row: usize) -> usize {
        let last = (0..self.width(row)).rfind(|&column| !self.cell(row, column).is_empty());
        last.map_or(0, |column| column + 1)
    }

    /// Empty past the row's end.
    pub fn cell(&self, row: usize, column: usize) -> &str {
        let index = self.rows[row].cells.clone().nth(column);
        index.map_or("", |index| &self.cells[index as usize])
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = &str> {
        (0..self.filled(row)).map(move |column| self.cell(row, column))
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows().map(move |row| self.cell(row, column))
    }

    /// The rest of the `text` that was split, from the start of `row`.
    pub fn place<'a>(&self, text: &'a str, row: usize) -> &'a str {
        &text[self.rows[row].offset as usize..]
    }

    /// The row that holds this offset of the text.
    pub fn row_at(&self, offset: usize) -> usize {
        self.rows.partition_point(|row| row.offset as usize <= offset).saturating_sub(1)
    }

    pub fn remove_rows_before(&mut self, row: usize) {
        self.rows.drain(..row);
    }

    pub fn remove_empty_rows(&mut self) {
        let mut filled =
            self.rows().map(|row| self.filled(row) > 0).collect::<Vec<_>>().into_iter();
        self.rows.retain(|_| filled.next() == Some(true));
    }

    /// Puts the cells one below another, but for the empty ones that end a row.
    pub fn flatten(&mut self) {
        let cells = |(index, row): (usize, &Row)| {
            let offset = row.offset;
            let cells = row.cells.clone().take(self.filled(index));
            cells.map(move |cell| Row { offset, cells: cell..cell + 1 })
        };
        self.rows = self.rows.iter().enumerate().flat_map(cells).collect();
    }
}

/// The cells between blanks. A comma may follow one, but a line that is only `50,` has an empty cell, and
/// so has one that starts with a comma.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    let words = split_at_blanks(line, false).enumerate();
    words.filter(|&(at, word)| at == 0 || word != ",").map(move |(_, word)| {
        let value = word.trim_end_matches(',');
        let is_followed = value.contains(',') || !value.is_empty() && word != line.trim();
        if is_followed { value } else { word }
    })
}
