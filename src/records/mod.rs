//! Rows from JSON, CSV, Parquet and Arrow files, with their places.

mod arrow;
mod cells;
pub mod csv;
pub mod json;
pub mod literal;
mod parquet;
mod splits;

pub use self::cells::{check_name, label, structure};
use self::json::{Json, Node};
pub use self::splits::{files_in_folder, files_of_split};
use crate::base::Result;
use crate::base::decode::{decode, gunzip};

/// A file's records, and the word for a place in it. The content tells the format; the name is not asked.
pub fn read(stored: Vec<u8>, columns: &[&str]) -> Result<(&'static str, Vec<json::Record>), String> {
    let content = gunzip(stored)?;
    let numbered =
        |rows: Vec<Json>| rows.into_iter().zip(1..).map(|(value, line)| (None, Node { line, value })).collect();
    if content.starts_with(parquet::MAGIC) {
        Ok(("row", numbered(parquet::rows(content, columns)?)))
    } else if content.starts_with(arrow::MAGIC) {
        Ok(("row", numbered(arrow::rows(&content, columns)?)))
    } else {
        let text = decode(content)?;
        Ok(("line", csv::records(&text).unwrap_or_else(|| json::records(&text, columns))?))
    }
}
