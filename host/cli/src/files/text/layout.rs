//! Writes samples as text, in the layout of the table that they came from.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Result, bail};
use csv::{QuoteStyle, WriterBuilder};

use super::grid::{BLANKS, Grid};
use super::number::is_compact_date;
use super::steps::Steps;
use crate::files::{Metadata, Timeline, WriteOptions};
use crate::value::Value;

/// What a table holds besides its signal.
#[derive(Debug)]
pub struct Layout {
    /// The lines above the rows, as they were written.
    pub(super) heading: String,
    /// Those of them that have a cell for each column.
    pub(super) headers: Vec<Vec<String>>,
    pub(super) separator: char,
    pub(super) decimal_comma: bool,
    pub(super) width: usize,
    /// The column of each channel.
    pub(super) filtered: Vec<usize>,
    /// Empty if every column is filtered.
    pub(super) cells: Grid,
}

/// A column, for a message.
pub(super) fn describe(headers: &[Vec<String>], column: usize) -> String {
    match headers.last().and_then(|names| names.get(column)).filter(|name| !name.is_empty()) {
        Some(name) => format!("column {} ({name:?})", column + 1),
        None => format!("column {}", column + 1),
    }
}

impl Layout {
    /// The columns that pass through, for a message.
    pub fn unfiltered(&self) -> Vec<String> {
        let channels = self.channels();
        let passes = |&column: &usize| {
            channels[column].is_none() && !self.cells.column(column).all(str::is_empty)
        };
        (0..self.width).filter(passes).map(|column| describe(&self.headers, column)).collect()
    }

    /// Whether it is more than numbers.
    pub fn is_labelled(&self) -> bool {
        !self.headers.is_empty() || !self.unfiltered().is_empty()
    }

    /// The channel of each column.
    fn channels(&self) -> Vec<Option<usize>> {
        let mut channels = vec![None; self.width];
        for (channel, &column) in self.filtered.iter().enumerate() {
            channels[column] = Some(channel);
        }
        channels
    }

    /// Each of `outputs` channels takes the place of its input. If there are more or fewer, they all
    /// take that of the first.
    fn fields(&self, outputs: usize, frames: usize, timeline: Timeline) -> Result<Vec<Field>> {
        let has_rows = (0..frames).all(|frame| self.row_of(frame, timeline).is_some());
        let mut fields = Vec::new();
        for (column, channel) in self.channels().into_iter().enumerate() {
            match channel {
                Some(channel) if outputs == self.filtered.len() => {
                    fields.push(Field::Output(channel))
                }
                Some(0) => fields.extend((0..outputs).map(Field::Output)),
                Some(_) => {}
                None if has_rows => fields.push(Field::Cell(column, None)),
                None => fields.push(Field::Cell(column, self.steps(column, timeline)?)),
            }
        }
        Ok(fields)
    }

    /// The row that an output lies on, if any.
    fn row_of(&self, frame: usize, timeline: Timeline) -> Option<usize> {
        let (place, up) = (timeline.place_of(frame), timeline.up as i128);
        usize::try_from(place / up)
            .ok()
            .filter(|row| place % up == 0 && self.cells.rows().contains(row))
    }

    /// How a column goes on between and past the rows, with the decimals for that. None if it is constant.
    fn steps(&self, column: usize, timeline: Timeline) -> Result<Option<(Steps, usize)>> {
        let mut cells = self.cells.column(column);
        if !cells.clone().all(is_compact_date)
            && let Some(steps) = Steps::of(cells.clone())
        {
            return Ok(Some((steps, steps.decimals(timeline.up))));
        }
        if cells.all(|cell| cell == self.cells.cell(0, column)) {
            return Ok(None);
        }
        let (place, cure) = match timeline.up {
            1 => ("past the ends of", "use --mode same or valid"),
            _ => ("between", "divide the rate by a whole number"),
        };
        bail!(
            "some outputs lie {place} the rows, where {} has no value, as it is not numbers in equal steps; \
             {cure}, give times as numbers, or write .npy",
            describe(&self.headers, column)
        )
    }
}

enum Field {
    /// A channel.
    Output(usize),
    /// A column that passes through, and how it goes on between its rows.
    Cell(usize, Option<(Steps, usize)>),
}

/// Prints a frame to a line, each number with the fewest digits that read back as itself.
pub struct Printer {
    layout: Option<Arc<Layout>>,
    timeline: Timeline,
    separator: char,
    /// The columns of a layout.
    fields: Vec<Field>,
    channels: usize,
    heading: String,
    /// The frame that is being printed, and its numbers so far.
    frame: usize,
    numbers: Vec<String>,
}

impl Printer {
    /// `separator` is the one that the file's name suggests.
    pub fn new(
        [frames, channels]: [usize; 2],
        separator: char,
        options: &WriteOptions,
    ) -> Result<Self> {
        let mut printer = Self {
            layout: None,
            timeline: options.timeline,
            separator,
            fields: Vec::new(),
            channels,
            heading: String::new(),
            frame: 0,
            numbers: Vec::new(),
        };
        match &options.metadata {
            Metadata::Design(design) => printer.heading = format!("# {design}\n"),
            Metadata::Columns(names) => {
                // `numpy.loadtxt` skips a comment, while readers of CSV expect a header.
                let mark = if separator == BLANKS { "# " } else { "" };
                printer.heading = format!("{mark}{}\n", names.join(&separator.to_string()));
            }
            Metadata::Table(layout) => {
                printer.separator = match (layout.separator, separator) {
                    // A decimal comma then needs no quotes.
                    (_, ',') if layout.width == 1 && layout.decimal_comma => ';',
                    (';', ',') => ';',
                    _ if options.changes_separator || layout.width == 1 => separator,
                    (own, _) => own,
                };
                printer.fields = layout.fields(channels, frames, options.timeline)?;
                printer.heading = printer.heading_of(layout)?;
                printer.layout = Some(layout.clone());
            }
            _ => {}
        }
        Ok(printer)
    }

    pub fn heading(&self) -> &str {
        &self.heading
    }

    /// The input's own, if the columns and the separator are the same. Otherwise only the headers.
    fn heading_of(&self, layout: &Layout) -> Result<String> {
        let is_in_place = self.channels == layout.filtered.len();
        if is_in_place && (self.separator == layout.separator || layout.width == 1) {
            return Ok(layout.heading.clone());
        }
        let mut text = Vec::new();
        for names in &layout.headers {
            let own = |column: usize| names.get(column).cloned().unwrap_or_default();
            let name = |field: &Field| match (field, &layout.filtered[..]) {
                (&Field::Cell(column, _), _) => own(column),
                (&Field::Output(channel), columns) if is_in_place => own(columns[channel]),
                (Field::Output(channel), &[column]) => format!("{}_{}", own(column), channel + 1),
                (Field::Output(channel), _) => format!("output_{}", channel + 1),
            };
            self.writer(QuoteStyle::Necessary, &mut text)
                .write_record(self.fields.iter().map(name))?;
        }
        Ok(String::from_utf8(text)?)
    }

    fn writer<'a>(&self, style: QuoteStyle, text: &'a mut Vec<u8>) -> csv::Writer<&'a mut Vec<u8>> {
        let mut builder = WriterBuilder::new();
        // A cell with a # is quoted, or it might be read back as a comment.
        builder.delimiter(self.separator as u8).quote_style(style).comment(Some(b'#'));
        builder.from_writer(text)
    }

    /// Appends the lines that `samples` complete.
    pub fn print<T: Value>(&mut self, samples: &[T], text: &mut Vec<u8>) -> Result<()> {
        // Cells between blanks still have their quotes.
        let style =
            if self.separator == BLANKS { QuoteStyle::Never } else { QuoteStyle::Necessary };
        let mut writer = self.writer(style, text);
        for &sample in samples {
            self.numbers.push(self.with_mark(number(sample)));
            if self.numbers.len() == self.channels {
                match &self.layout {
                    None => writer.write_record(&self.numbers)?,
                    Some(layout) => {
                        for field in &self.fields {
                            writer.write_field(self.field(field, layout).as_bytes())?;
                        }
                        writer.write_record(None::<&[u8]>)?;
                    }
                }
                self.numbers.clear();
                self.frame += 1;
            }
        }
        Ok(writer.flush()?)
    }

    fn field<'a>(&'a self, field: &Field, layout: &'a Layout) -> Cow<'a, str> {
        let (column, steps) = match *field {
            Field::Output(channel) => return self.numbers[channel].as_str().into(),
            Field::Cell(column, steps) => (column, steps),
        };
        let cell = match (layout.row_of(self.frame, self.timeline), steps) {
            (None, Some((steps, decimals))) => {
                let row = self.timeline.place_of(self.frame) as f64 / self.timeline.up as f64;
                return self.with_mark(format!("{:.decimals$}", steps.at(row))).into();
            }
            (row, _) => layout.cells.cell(row.unwrap_or(0), column),
        };
        let is_requoted = layout.separator == BLANKS && self.separator != BLANKS;
        if is_requoted { cell.trim_matches('"') } else { cell }.into()
    }

    fn with_mark(&self, number: String) -> String {
        let has_commas = self.layout.as_ref().is_some_and(|layout| layout.decimal_comma);
        if has_commas { number.replace('.', ",") } else { number }
    }
}

fn number<T: Value>(sample: T) -> String {
    let digits =
        |part: f64| if T::KIND.double { format!("{part:?}") } else { format!("{:?}", part as f32) };
    let value = sample.to_wide();
    if !T::KIND.complex {
        return digits(value.re);
    }
    let sign = if value.im.is_sign_negative() { '-' } else { '+' };
    format!("{}{sign}{}j", digits(value.re), digits(value.im.abs()))
}
