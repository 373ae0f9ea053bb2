//! Rows from JSON, CSV, Parquet and Arrow files, with their places.

mod arrow;
mod cells;
pub mod csv;
pub mod json;
mod large;
pub mod literal;
mod parquet;
mod splits;

use std::io::{Cursor, Read, Seek};

pub use self::cells::{check_name, label, structure};
use self::json::{Json, Node};
pub use self::splits::{files_in_folder, files_of_split};
use crate::base::Result;
use crate::base::decode::{decode, gunzip};

/// A file of more bytes than this is not held in memory, if that can be avoided.
const LARGE: u64 = 4 << 20;

type Visit<'a> = &'a mut dyn FnMut(Json) -> Result<(), String>;

/// As [`read`], giving one record at a time. `stored` gets the file's bytes.
pub fn each(
    mut file: &std::fs::File,
    columns: &[&str],
    mut stored: impl std::io::Write,
    visit: &mut dyn FnMut(&'static str, json::Record) -> Result<(), String>,
) -> Result<(), String> {
    let (unreadable, mut content) = (|error: std::io::Error| error.to_string(), Vec::new());
    if file.metadata().map_err(unreadable)?.len() > LARGE {
        let is_done = large::each(file, columns, visit)?;
        file.rewind().map_err(unreadable)?;
        if is_done {
            return std::io::copy(&mut file, &mut stored).map(drop).map_err(unreadable);
        }
    }
    file.read_to_end(&mut content).and_then(|_| stored.write_all(&content)).map_err(unreadable)?;
    let (unit, records) = read(content, columns)?;
    records.into_iter().try_for_each(|record| visit(unit, record))
}

/// A file's records, and the word for a place in it. The content tells the format; the name is not asked.
pub fn read(stored: Vec<u8>, columns: &[&str]) -> Result<(&'static str, Vec<json::Record>), String> {
    let content = gunzip(stored)?;
    let mut rows = Vec::new();
    let mut row = |value| {
        rows.push((None, Node { line: rows.len() + 1, value }));
        Ok(())
    };
    if content.starts_with(parquet::MAGIC) {
        parquet::each(bytes::Bytes::from(content), columns, &mut row).and(Ok(("row", rows)))
    } else if content.starts_with(arrow::MAGIC) {
        arrow::each(Cursor::new(content), columns, &mut row).and(Ok(("row", rows)))
    } else {
        let text = decode(content)?;
        Ok(("line", csv::records(&text).unwrap_or_else(|| json::records(&text, columns))?))
    }
}
