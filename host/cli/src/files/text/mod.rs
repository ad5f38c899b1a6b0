//! Numbers in text, as people save and paste them. What could be read in two ways is refused.
//!
//! Lines and cells are slices of the one text, so they take no memory and know their own place.

mod bracketed;
mod delimited;
mod number;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail, ensure};

pub use number::parse_number;

const CURE: &str = "correct it, or if it is a title or remark, start that with #";

/// A list if there was one row or one column, else rows of equal length.
#[derive(Debug, Default)]
pub struct Table {
    /// One for each value; real, then imaginary, if any value is complex.
    pub parts: Vec<f64>,
    pub shape: Vec<usize>,
    pub complex: bool,
}

/// `note` hears of each line that is skipped, and of what looks like a mistake.
pub fn parse(text: String, mut note: impl FnMut(String)) -> Result<Table> {
    ensure!(!text.contains('\0'), "it is not text, or it is UTF-16 without a byte-order mark");
    let text = &without_comments(text);
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !is_empty_row(line));
    let starts_table = |(_, line): &(usize, &str)| bracketed::opens(line) || !is_heading(line);
    let Some((start, first)) = lines.clone().find(starts_table) else {
        let Some((number, line)) = lines.next() else { return Ok(Rows::default().finish()) };
        bail!("it has no line of numbers; line {number} is {}", quote(line));
    };
    let end = text.trim_end_matches(is_separator).len();
    let body = &text[offset(text, first)..end + text[end..].find('\n').unwrap_or(0)];
    let read = if bracketed::opens(first) { bracketed::parse } else { delimited::parse };
    let table = read(text, body)?;

    for (number, line) in lines.take_while(|&(number, _)| number < start) {
        note(format!("skipped the heading {} on line {number}", quote(line)));
    }
    if let [count, rest @ ..] = &table.parts[..]
        && *count == rest.len() as f64
        && rest.iter().any(|value| value.fract() != 0.0)
    {
        note(format!("warning: the first value, {count}, looks like a count of the others"));
    }
    Ok(table)
}

/// Keeps every line, and ends each in `\n`.
fn without_comments(text: String) -> String {
    const SPREADSHEET_ERRORS: [&str; 7] =
        ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];
    let mut clean = String::with_capacity(text.len() + 1);
    for line in text.lines().flat_map(|line| line.split('\r')) {
        // Older Windows programs print infinity as 1.#INF.
        let is_value = |at: usize| {
            SPREADSHEET_ERRORS.iter().any(|error| line[at..].starts_with(error))
                || line[..at].ends_with("1.") && line[at + 1..].starts_with(['I', 'Q', 'S'])
        };
        if !["%", "```"].iter().any(|mark| line.trim_start().starts_with(mark)) {
            let comment = line.find('#').filter(|&at| !is_value(at));
            let kept = comment.map_or(line, |at| line[..at].trim_end());
            clean.extend(kept.chars().map(|c| if c == '\u{2212}' { '-' } else { c }));
        }
        clean.push('\n');
    }
    clean
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | ';')
}

fn is_empty_row(line: &str) -> bool {
    line.chars().all(|c| is_separator(c) || c == '"')
}

/// A title or header is mostly words. A mistyped or missing number must not pass for one.
fn is_heading(line: &str) -> bool {
    const MISSING: [&str; 5] = ["na", "n/a", "#n/a", "null", "none"];
    let is_number = |token: &&str| parse_number(token).is_some();
    let is_word = |token: &&str| {
        let letters = token.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_name = letters.starts_with(char::is_alphabetic) && !token.starts_with('#');
        let has_decimals = token.split('.').skip(1).any(number::starts_with_digit);
        let is_missing = MISSING.contains(&token.to_lowercase().as_str());
        is_name && !has_decimals && !is_missing && !is_number(token)
    };
    let tokens = || line.split(is_separator).filter(|token| !token.is_empty());
    let first = tokens().next().unwrap_or_default();
    if first.trim_matches('"').split("//").take(1).any(|word| is_number(&word)) {
        return false;
    }
    let (words, numbers) = (tokens().filter(is_word).count(), tokens().filter(is_number).count());
    let is_labelled_value = tokens().count() == 2 && numbers == 1 && line.contains('.');
    let is_ruler =
        line.trim().len() >= 3 && line.chars().all(|c| is_separator(c) || "-=_*".contains(c));
    is_ruler || !is_labelled_value && (words > numbers || is_word(&first) && numbers <= words + 1)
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
        let Some((value, is_complex)) = parse_number(cell) else {
            let line = line_of(self.text, place);
            ensure!(!is_empty_row(cell), "line {line} has an empty cell; fill it in or remove it");
            bail!("line {line}: {} is not a number; {CURE}", quote(cell));
        };
        let Table { parts, complex, .. } = &mut self.table;
        if is_complex && !*complex {
            (*parts, *complex) = (parts.iter().flat_map(|&re| [re, 0.0]).collect(), true);
        }
        parts.extend(&[value.re, value.im][..1 + usize::from(*complex)]);
        self.len += 1;
        Ok(())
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
