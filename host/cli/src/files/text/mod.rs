//! Numbers in text, as people save and paste them. What could be read in two ways is refused.
//!
//! A place in the text is a slice of it, so its line is counted only for a message.

mod bracketed;
mod columns;
mod commas;
mod delimited;
mod grid;
mod initializer;
mod layout;
mod number;
mod steps;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail, ensure};
use num_complex::Complex64;

use super::{Design, Metadata};
pub use columns::Selection;
use delimited::Block;
pub use layout::{Layout, Printer};
pub use number::parse_number;

/// What a file is read for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Every cell is a number, and the first may count the others.
    Taps,
    /// Every cell is a number.
    Coefficients,
    /// Cells may be missing, and columns may hold times or labels.
    Signal(Selection<'a>),
}

impl Purpose<'_> {
    /// What the file holds, for a message.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Taps => "taps",
            Self::Coefficients => "coefficients",
            Self::Signal(_) => "samples",
        }
    }
}

/// A list if there was one row or one column, else rows of equal length.
#[derive(Debug, Default)]
pub struct Table {
    /// One for each value; real, then imaginary, if any value is complex.
    pub parts: Vec<f64>,
    pub shape: Vec<usize>,
    pub complex: bool,
    pub metadata: Metadata,
}

/// `note` hears of what is skipped or missing.
pub fn parse(original: &str, purpose: Purpose, mut note: impl FnMut(String)) -> Result<Table> {
    ensure!(!original.contains('\0'), "it is not text, or it is UTF-16 without a byte-order mark");
    let selection = if let Purpose::Signal(selection) = purpose { Some(selection) } else { None };
    let as_array = |table| {
        let picks = selection.is_some_and(|selection| !selection.columns.is_empty());
        ensure!(!picks, "--columns picks from a table, but this is an array in brackets");
        Ok(table)
    };
    if let Some(table) = initializer::parse(original)? {
        return as_array(table);
    }
    let text = &without_comments(original);
    let lines = || text.lines().filter(|line| !is_empty_row(line));
    // Where every row has labels, each looks like a heading.
    let is_labelled = |line: &&str| {
        selection.is_some() && line.split(is_separator).any(|word| parse_number(word).is_some())
    };
    let first = lines().find(|line| bracketed::opens(line) || !is_heading(line));
    let Some(first) = first.or_else(|| lines().rfind(is_labelled)) else {
        let Some(line) = lines().next() else { return Ok(Rows::default().finish()) };
        bail!("it has no line of numbers; line {} is {}", line_of(text, line), quote(line));
    };
    let end = text.trim_end_matches(is_separator).len();
    let body = &text[offset(text, first)..end + text[end..].find('\n').unwrap_or(0)];

    let (mut table, start) = if bracketed::opens(first) {
        (as_array(bracketed::parse(text, body)?)?, first)
    } else {
        let block = Block::find(text, body)?;
        let (start, count) = (block.place(0), block.grid.cell(0, block.margin()).parse().ok());
        let mut table = match selection {
            Some(selection) => columns::read(block, original, selection, &mut note)?,
            None => block.read_strictly()?,
        };
        if let (Purpose::Taps, Some(count)) = (purpose, count)
            && table.remove_count(count)
        {
            note(format!(
                "skipped {count}, which counts the taps; if it is a tap, write {count}.0"
            ));
        }
        (table, start)
    };
    if !matches!(table.metadata, Metadata::Table(_)) {
        for (number, line) in (1..).zip(text[..offset(text, start)].lines()) {
            if !is_empty_row(line) {
                note(format!("skipped the heading {} on line {number}", quote(line)));
            }
        }
    }
    let mut heading = lines_of(original).take(line_of(text, start));
    if let (None, Some(design)) = (selection, heading.find_map(Design::of_comment)) {
        table.metadata = Metadata::Design(design);
    }
    Ok(table)
}

impl Table {
    /// Removes the first value, `count`, if as many fractions follow. `1 0.5` is an echo, and stays.
    fn remove_count(&mut self, count: usize) -> bool {
        let parts = 1 + usize::from(self.complex);
        let is_fraction = |value: &f64| value.fract() != 0.0;
        let rest = &self.parts[parts..];
        let is_count = count > 1
            && self.shape == [count.saturating_add(1)]
            && rest.iter().any(is_fraction)
            && rest.iter().all(|value| is_fraction(value) || value.abs() <= 1.0);
        if is_count {
            self.parts.drain(..parts);
            self.shape = vec![count];
        }
        is_count
    }
}

/// With any line ending.
fn lines_of(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// Keeps every line, and ends each in `\n`.
fn without_comments(text: &str) -> String {
    let mut clean = String::with_capacity(text.len() + 1);
    for line in lines_of(text) {
        if !["%", "```"].iter().any(|mark| line.trim_start().starts_with(mark)) {
            clean += comment_start(line).map_or(line, |at| line[..at].trim_end());
        }
        clean.push('\n');
    }
    clean
}

/// A `#` in quotes, or in a label such as `run #3` or `1,#ff0000`, starts no comment.
fn comment_start(line: &str) -> Option<usize> {
    let mut is_quoted = false;
    line.match_indices(['"', '#']).map(|(at, _)| at).find(|&at| {
        let (before, after) = line.split_at(at);
        is_quoted ^= after.starts_with('"');
        if is_quoted || after.starts_with('"') {
            return false;
        }
        let word =
            before.trim_end().rsplit(|c| is_separator(c) || c == '#').next().unwrap_or_default();
        let is_label = word.ends_with(char::is_alphabetic) && parse_number(word).is_none()
            || before.ends_with([',', ';']) && !after.starts_with("# ");
        // Older Windows programs print infinity as 1.#INF.
        let is_value = is_spreadsheet_error(after)
            || before.ends_with("1.") && after[1..].starts_with(['I', 'Q', 'S']);
        !is_label && !is_value
    })
}

/// Whether `text` starts with one.
fn is_spreadsheet_error(text: &str) -> bool {
    let errors = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];
    errors.iter().any(|error| text.starts_with(error))
}

/// A gap in a signal, as spreadsheets, pandas and R write one.
fn is_missing(cell: &str) -> bool {
    ["", "NA", "n/a", "#N/A"].iter().any(|gap| gap.eq_ignore_ascii_case(cell.trim_matches('"')))
}

fn is_ruler(text: &str) -> bool {
    text.trim().len() >= 3 && text.chars().all(|c| is_separator(c) || "-=_*".contains(c))
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | ';')
}

fn is_empty_row(line: &str) -> bool {
    line.chars().all(|c| is_separator(c) || c == '"')
}

/// A title or header is mostly words. A mistyped or missing number must not pass for one.
fn is_heading(line: &str) -> bool {
    let is_number = |token: &&str| parse_number(token).is_some();
    let is_word = |token: &&str| {
        let letters = token.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_name = letters.starts_with(char::is_alphabetic) && !token.starts_with('#');
        let has_decimals = token.split('.').skip(1).any(number::starts_with_digit);
        let is_missing = is_missing(token) || matches!(&*token.to_lowercase(), "null" | "none");
        is_name && !has_decimals && !is_missing && !is_number(token)
    };
    let tokens = || line.split(is_separator).filter(|token| !token.is_empty());
    let first = tokens().next().unwrap_or_default();
    if first.trim_matches('"').split("//").take(1).any(|word| is_number(&word)) {
        return false;
    }
    let (words, numbers) = (tokens().filter(is_word).count(), tokens().filter(is_number).count());
    let is_labelled_value = tokens().count() == 2 && numbers == 1 && line.contains('.');
    is_ruler(line)
        || !is_labelled_value && (words > numbers || is_word(&first) && numbers <= words + 1)
}

/// Where `part`, a slice of `text`, starts.
fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn line_of(text: &str, part: &str) -> usize {
    1 + text[..offset(text, part)].matches('\n').count()
}

/// Enough of `text` for a message.
fn quote(text: &str) -> String {
    let mut characters = text.trim().chars();
    let start: String = characters.by_ref().take(40).collect();
    format!("{start:?}{}", if characters.next().is_some() { "..." } else { "" })
}

fn not_a_number(cell: &str) -> String {
    let cure = match number::is_quantity(cell) {
        true => "remove units and thousands marks",
        false => "correct it, or if it is a title or remark, start that with #",
    };
    format!("{} is not a number; {cure}", quote(cell))
}

/// A table being filled. Each `place` is a slice of `text`, for messages.
#[derive(Default)]
struct Rows<'a> {
    text: &'a str,
    table: Table,
    /// The place and length of the first row.
    first: Option<(&'a str, usize)>,
    /// The values in the row that is still open.
    len: usize,
}

impl<'a> Rows<'a> {
    fn push(&mut self, place: &str, cell: &str) -> Result<()> {
        let Some(number) = parse_number(cell) else {
            let line = line_of(self.text, place);
            ensure!(!is_empty_row(cell), "line {line} has an empty cell; fill it in or remove it");
            bail!("line {line}: {}", not_a_number(cell));
        };
        self.push_value(number);
        Ok(())
    }

    fn push_value(&mut self, (value, is_complex): (Complex64, bool)) {
        let Table { parts, complex, .. } = &mut self.table;
        if is_complex && !*complex {
            (*parts, *complex) = (parts.iter().flat_map(|&re| [re, 0.0]).collect(), true);
        }
        parts.extend(&[value.re, value.im][..1 + usize::from(*complex)]);
        self.len += 1;
    }

    fn end_row(&mut self, place: &'a str) -> Result<()> {
        let len = std::mem::take(&mut self.len);
        let (first, columns) = *self.first.get_or_insert((place, len));
        ensure!(
            len == columns,
            "rows differ in length: {columns} on line {}, but {len} on line {}; fill in each empty cell",
            line_of(self.text, first),
            line_of(self.text, place)
        );
        Ok(())
    }

    fn finish(self) -> Table {
        let count = self.table.parts.len() >> usize::from(self.table.complex);
        let columns = self.first.map(|(_, len)| len).filter(|len| (2..count).contains(len));
        Table { shape: columns.map_or(vec![count], |len| vec![count / len, len]), ..self.table }
    }
}
