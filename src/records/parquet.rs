//! Rows of a parquet file.

use std::sync::Arc;

use parquet::errors::Result;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::json::Json;

pub const MAGIC: &[u8] = b"PAR1";

/// Each row as an object of those of `columns` that the file has.
pub fn rows(content: Vec<u8>, columns: &[&str]) -> Result<Vec<Json>, String> {
    // The parquet crate panics on some damaged pages.
    let cause = match std::panic::catch_unwind(|| read(content, columns)) {
        Ok(Ok(rows)) => return Ok(rows),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "a page cannot be decoded".into(),
    };
    Err(format!("the parquet file is cut short, damaged, or not compressed with snappy, zstd or gzip ({cause})"))
}

fn read(content: Vec<u8>, columns: &[&str]) -> Result<Vec<Json>> {
    let reader = SerializedFileReader::new(bytes::Bytes::from(content))?;
    let schema = reader.metadata().file_metadata().schema();
    let is_wanted = |field: &&Arc<Type>| columns.iter().any(|name| name.eq_ignore_ascii_case(field.name()));
    let wanted: Vec<_> = schema.get_fields().iter().filter(is_wanted).cloned().collect();
    // With none of the columns, read them all, so that the error can list them.
    let projection = (!wanted.is_empty()).then(|| Type::group_type_builder(schema.name()).with_fields(wanted).build());
    let cell = |field| match field {
        Field::Str(text) => Json::Text(text),
        Field::Bytes(bytes) => Json::of_bytes(bytes.data()),
        other => other.to_json_value().into(),
    };
    let rows = reader.get_row_iter(projection.transpose()?)?;
    rows.map(|row| {
        Ok(Json::Object(row?.into_columns().into_iter().map(|(name, field)| (name, cell(field).unplaced())).collect()))
    })
    .collect()
}
