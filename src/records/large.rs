//! Reading a large file a record at a time, where its format allows.

use std::io::{BufRead, BufReader, Read, Seek};

use flate2::read::MultiGzDecoder;

use super::json::{self, Node, Record};
use super::{arrow, parquet};
use crate::base::decode::decode;

/// A file whose first line is longer than this is not JSON lines.
const LONGEST_FIRST_LINE: u64 = 64 << 20;

/// Gives false, having visited nothing, unless this is Parquet, Arrow or JSON lines.
pub fn each(
    mut file: &std::fs::File,
    columns: &[&str],
    visit: &mut dyn FnMut(&'static str, Record) -> Result<(), String>,
) -> Result<bool, String> {
    let (mut magic, mut number) = ([0; 4], 0);
    file.read_exact(&mut magic).and_then(|()| file.rewind()).map_err(|error| error.to_string())?;
    let mut row = |value| {
        number += 1;
        visit("row", (None, Node { line: number, value }))
    };
    if magic == parquet::MAGIC {
        return parquet::each(file.try_clone().map_err(|error| error.to_string())?, columns, &mut row).and(Ok(true));
    }
    if magic == arrow::MAGIC {
        return arrow::each(BufReader::new(file), columns, &mut row).and(Ok(true));
    }
    let plain: Box<dyn Read> =
        if magic.starts_with(&[0x1f, 0x8b]) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let (mut plain, mut first) = (BufReader::new(plain), Vec::new());
    let is_record = |line: &[u8]| {
        decode(line).is_ok_and(|text| {
            text.starts_with('{') && matches!(json::records(&text, columns).as_deref(), Ok([(None, _)]))
        })
    };
    if plain.by_ref().take(LONGEST_FIRST_LINE).read_until(b'\n', &mut first).is_err() || !is_record(&first) {
        return Ok(false);
    }
    for (line, text) in (1..).zip([Ok(first)].into_iter().chain(plain.split(b'\n'))) {
        let text =
            text.map_err(|error| format!("line {line}: the file is cut short or damaged ({error}). Copy it again."))?;
        let records = decode(text).and_then(|text| json::records(&text, columns));
        for (key, node) in records.map_err(|cause| cause.replacen("line 1:", &format!("line {line}:"), 1))? {
            visit("line", (key, Node { line, ..node }))?;
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn lines_of(content: &[u8]) -> Result<Option<Vec<usize>>, String> {
        let (mut file, mut lines) = (tempfile::tempfile().unwrap(), Vec::new());
        file.write_all(content).and_then(|()| file.rewind()).unwrap();
        let mut visit = |_, (_, node): Record| {
            lines.push(node.line);
            Ok(())
        };
        Ok(each(&file, &["a"], &mut visit)?.then_some(lines))
    }

    #[test]
    fn json_lines_are_read_one_by_one_and_keep_their_numbers() {
        assert_eq!(lines_of(b"\xef\xbb\xbf{\"a\": 1}\r\n\r\n{\"a\": 2}"), Ok(Some(vec![1, 3])));
        assert!(lines_of(b"{\"a\": 1}\n{\"a\": 2}\n{\"a\"").unwrap_err().contains("line 3"));
        assert_eq!(lines_of(b"[{\"a\": 1},\n{\"a\": 2}]"), Ok(None));
    }
}
