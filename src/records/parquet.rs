//! Rows of a parquet file.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::Visit;
use super::json::Json;

pub const MAGIC: &[u8] = b"PAR1";
/// Rows can be large, and the reader decodes this many at once.
const ROWS_AT_ONCE: usize = 64;

/// Visits each row, as an object of those of `columns` that the file has.
pub fn each(content: impl ChunkReader + 'static, columns: &[&str], visit: Visit<'_>) -> Result<(), String> {
    // The parquet crate panics on some damaged pages.
    let cause = match catch_unwind(AssertUnwindSafe(|| read(content, columns, visit))) {
        Ok(Ok(visited)) => return visited,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "a page cannot be decoded".into(),
    };
    Err(format!("the parquet file is cut short, damaged, or not compressed with snappy, zstd or gzip ({cause})"))
}

fn read(content: impl ChunkReader + 'static, columns: &[&str], visit: Visit<'_>) -> Result<Result<(), String>> {
    let reader = SerializedFileReader::new(content)?;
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
    for row in reader.get_row_iter(projection.transpose()?)?.with_batch_size(ROWS_AT_ONCE) {
        let members = row?.into_columns().into_iter().map(|(name, field)| (name, cell(field).unplaced()));
        if let Err(refusal) = visit(Json::Object(members.collect())) {
            return Ok(Err(refusal));
        }
    }
    Ok(Ok(()))
}
