//! Rows of a CSV file.

use bstr::ByteSlice;

use super::json::{Json, Node, Record};

const ID_COLUMNS: [&str; 2] = ["instance_id", "question_id"];
/// A spreadsheet may have a title above its header.
const MOST_LINES_ABOVE_HEADER: usize = 10;

/// Each row as an object of strings, or `None` if the text has no header that names an id column.
pub fn records(text: &str) -> Option<Result<Vec<Record>, String>> {
    let (start, delimiter) = header(text)?;
    let is_fenced = text[..start].contains("```");
    let text = text.trim_end().strip_suffix("```").filter(|it| is_fenced && it.len() > start).unwrap_or(text);
    Some(rows(text, start, delimiter))
}

/// A spreadsheet may spell a column `Instance Id`.
fn key_of(heading: &str) -> String {
    heading.trim().replace(' ', "_")
}

/// Where the header starts, and what separates its cells.
fn header(text: &str) -> Option<(usize, char)> {
    let mut start = 0;
    let lines = text.split_inclusive(['\n', '\r']).take(2 * MOST_LINES_ABOVE_HEADER);
    for line in lines.take_while(|line| !line.trim_start().starts_with(['{', '['])) {
        let is_id =
            |cell: &str| ID_COLUMNS.iter().any(|id| key_of(cell.trim().trim_matches('"')).eq_ignore_ascii_case(id));
        let separates = |&delimiter: &char| line.contains(delimiter) && line.split(delimiter).any(is_id);
        let is_comment = line.starts_with("# ") || line.starts_with("//");
        if let Some(delimiter) = [',', ';', '\t', '|'].into_iter().find(separates).filter(|_| !is_comment) {
            return Some((start, delimiter));
        }
        start += line.len();
    }
    None
}

fn rows(text: &str, start: usize, delimiter: char) -> Result<Vec<Record>, String> {
    let (above, table) = text.as_bytes().split_at(start);
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter as u8).flexible(true).from_reader(table);
    let names = reader.headers().map_err(|error| error.to_string())?.clone();
    let (mut records, mut line, mut counted) = (Vec::new(), 1 + above.find_iter("\n").count(), 0);
    for row in reader.records() {
        let row = row.map_err(|error| error.to_string())?;
        let from = row.position().map_or(counted, |position| position.byte() as usize);
        let from = from + table[from..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        line += table[counted..from].find_iter("\n").count();
        counted = from;
        if row.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        }
        if row.len() < names.len() || row.iter().skip(names.len()).any(|cell| !cell.is_empty()) {
            return Err(format!(
                "line {line}: the row has {} cells and the header {}, so it is cut short or a cell lacks its quotes. \
                 Write or copy the file again.",
                row.len(),
                names.len()
            ));
        }
        let cells = names.iter().zip(&row).map(|(name, cell)| (key_of(name), Json::Text(cell.into()).unplaced()));
        records.push((None, Node { line, value: Json::Object(cells.collect()) }));
    }
    if table[counted..].find_iter("\"").count() % 2 == 1 {
        return Err(format!("line {line}: the file ends inside a cell's quotes, so it is cut short. Copy it again."));
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Result<Vec<(usize, Value)>, String> {
        Ok(records(text).unwrap()?.into_iter().map(|(_, node)| (node.line, node.value.into_value())).collect())
    }

    #[test]
    fn cells_span_lines_and_rows_know_where_they_start() {
        let rows = [(3, json!({ "question_id": "1", "b": "x;\n\"y" })), (7, json!({ "question_id": "2", "b": "" }))];
        assert_eq!(read("Title\r\nquestion_id;b\r\n1;\"x;\n\"\"y\"\r\n;\r\n\r\n2;\r\n"), Ok(rows.to_vec()));
    }

    #[test]
    fn a_fence_is_skipped_and_a_heading_may_be_in_words() {
        assert_eq!(read("```csv\nInstance Id,b\n1,2\n```\n"), Ok(vec![(3, json!({ "Instance_Id": "1", "b": "2" }))]));
    }

    #[test]
    fn a_cut_file_is_refused_and_json_is_left_alone() {
        assert!(read("instance_id,b\n1,2\n3").unwrap_err().starts_with("line 3: the row has 1 cells"));
        assert!(read("instance_id,b\n1,\"2").unwrap_err().starts_with("line 2: the file ends inside"));
        assert!(records("# a, instance_id, b\n[\n\"instance_id\",\n").is_none());
    }
}
