//! Results as a table or as JSON lines.

use std::io::{self, Write};

use anyhow::Result;

/// One checked measurement.
pub struct Record {
    pub device: String,
    pub ms: f64,
    /// What `ms` is compared with, and its time in the same run.
    pub yardstick: (&'static str, f64),
    /// The relative L2 error against the reference.
    pub error: f64,
    /// The method and kernel that ran.
    pub recipe: String,
}

pub struct Report {
    json: bool,
}

impl Report {
    pub fn start(json: bool) -> Result<Self> {
        let report = Self { json };
        report.table_row(&format!(
            "{:<30} {:>10} {:>7}   {:<27} {:>7}  recipe",
            "case", "ms", "ratio", "yardstick, ms", "error"
        ))?;
        Ok(report)
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    pub fn print(&self, case: &str, record: &Record) -> Result<()> {
        let Record { device, ms, yardstick: (yardstick, copy_ms), error, recipe } = record;
        let recipe = recipe.strip_prefix(&format!("{device}, ")).unwrap_or(recipe);
        let ratio = ms / copy_ms;
        self.table_row(&format!("{case:<30} {ms:>10.4} {ratio:>7.3}   {yardstick:<16} {copy_ms:>10.4} {error:>7.1e}  {recipe}"))?;
        if self.json {
            // Names are printable ASCII, which Rust and JSON quote alike.
            writeln!(
                io::stdout(),
                r#"{{"case": {case:?}, "device": {device:?}, "ms": {ms:?}, "copy_ms": {copy_ms:?}, "error": {error:?}}}"#
            )?;
        }
        Ok(())
    }

    fn table_row(&self, row: &str) -> io::Result<()> {
        if self.json { writeln!(io::stderr(), "{row}") } else { writeln!(io::stdout(), "{row}") }
    }
}
