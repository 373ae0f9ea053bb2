//! Rows of an Arrow stream, which is what the `datasets` library's `save_to_disk` writes.

use std::io::{Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::cast::AsArray;
use arrow_array::{Array, StructArray, downcast_dictionary_array, downcast_primitive_array};
use arrow_ipc::reader::StreamReader;
use arrow_schema::{ArrowError, DataType};

use super::Visit;
use super::json::Json;

pub const MAGIC: &[u8] = b"\xff\xff\xff\xff";
/// The reader does without this, and would take a file that is cut between two batches for a whole one.
const END: &[u8] = b"\xff\xff\xff\xff\0\0\0\0";

/// Visits each row, as an object of those of `columns` that the stream has, or with none of all.
pub fn each(mut stream: impl Read + Seek, columns: &[&str], visit: Visit<'_>) -> Result<(), String> {
    let mut end = [0; END.len()];
    let is_whole = stream.seek(SeekFrom::End(-(END.len() as i64))).and_then(|_| stream.read_exact(&mut end)).is_ok()
        && end == END
        && stream.rewind().is_ok();
    // The arrow crates panic on some damaged buffers.
    let cause = match is_whole.then(|| catch_unwind(AssertUnwindSafe(|| read(stream, columns, visit)))) {
        Some(Ok(Ok(visited))) => return visited,
        Some(Ok(Err(error))) => error.to_string(),
        Some(Err(_)) => "a buffer cannot be decoded".into(),
        None => "its end mark is missing".into(),
    };
    Err(format!("the Arrow file is cut short or damaged ({cause}). Save or copy it again."))
}

fn read(stream: impl Read, columns: &[&str], visit: Visit<'_>) -> Result<Result<(), String>, ArrowError> {
    for batch in StreamReader::try_new(stream, None)? {
        let batch = StructArray::from(batch?);
        let is_wanted =
            |name: &str| columns.is_empty() || columns.iter().any(|column| column.eq_ignore_ascii_case(name));
        if let Err(refusal) = (0..batch.len()).try_for_each(|row| visit(object(&batch, row, &is_wanted))) {
            return Ok(Err(refusal));
        }
    }
    Ok(Ok(()))
}

fn object(array: &StructArray, row: usize, keep: &dyn Fn(&str) -> bool) -> Json {
    let members = array.fields().iter().zip(array.columns()).filter(|(field, _)| keep(field.name()));
    Json::Object(members.map(|(field, column)| (field.name().clone(), cell(column, row).unplaced())).collect())
}

/// A timestamp reads as a number of its units. Types that no field of a task has, such as decimals, read as null.
fn cell(array: &dyn Array, row: usize) -> Json {
    let list = |items: &dyn Array| Json::List((0..items.len()).map(|item| cell(items, item).unplaced()).collect());
    match array.data_type() {
        _ if array.is_null(row) => Json::Null,
        DataType::Boolean => Json::Bool(array.as_boolean().value(row)),
        DataType::Utf8 => Json::Text(array.as_string::<i32>().value(row).into()),
        DataType::LargeUtf8 => Json::Text(array.as_string::<i64>().value(row).into()),
        DataType::Utf8View => Json::Text(array.as_string_view().value(row).into()),
        DataType::Binary => Json::of_bytes(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => Json::of_bytes(array.as_binary::<i64>().value(row)),
        DataType::List(_) => list(&array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => list(&array.as_list::<i64>().value(row)),
        DataType::FixedSizeList(..) => list(&array.as_fixed_size_list().value(row)),
        DataType::Struct(_) => object(array.as_struct(), row, &|_| true),
        kind if kind.is_integer() || kind.is_floating() || matches!(kind, DataType::Timestamp(..)) => {
            let digits = downcast_primitive_array!(array => format!("{:?}", array.value(row)), _ => String::new());
            digits.parse().map_or(Json::Null, Json::Number)
        }
        _ => downcast_dictionary_array!(
            array => array.key(row).map_or(Json::Null, |key| cell(array.values(), key)),
            _ => Json::Null
        ),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::types::Int8Type;
    use arrow_array::*;
    use arrow_ipc::CompressionType;
    use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
    use serde_json::{Value, json};

    #[test]
    fn dictionaries_views_and_numbers_are_read_under_each_compression() {
        let long = "text ".repeat(100);
        let columns: [(&str, ArrayRef); 7] = [
            ("label", Arc::new(DictionaryArray::<Int8Type>::from_iter([Some("easy"), None]))),
            ("view", Arc::new(StringViewArray::from(vec![long.as_str(), ""]))),
            ("whole", Arc::new(Int64Array::from(vec![Some(-7), None]))),
            ("real", Arc::new(Float32Array::from(vec![1.1, f32::NAN]))),
            ("truth", Arc::new(BooleanArray::from(vec![true, false]))),
            ("time", Arc::new(TimestampSecondArray::from(vec![1_600_000_000, 0]).with_timezone("UTC"))),
            ("unwanted", Arc::new(NullArray::new(2))),
        ];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let wanted = json!([
            { "label": "easy", "view": long, "whole": -7, "real": 1.1, "truth": true, "time": 1_600_000_000 },
            { "label": null, "view": "", "whole": null, "real": null, "truth": false, "time": 0 },
        ]);
        for compression in [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)] {
            let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
            let mut writer = StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
            writer.write(&batch).unwrap();
            let columns = ["LABEL", "view", "whole", "real", "truth", "time"];
            let (_, rows) = crate::records::read(writer.into_inner().unwrap(), &columns).unwrap();
            assert_eq!(Value::from_iter(rows.into_iter().map(|(_, row)| row.value.into_value())), wanted);
        }
    }
}
