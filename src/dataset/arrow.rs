//! Rows of an Arrow stream, which is what the `datasets` library's `save_to_disk` writes.
//!
//! Only strings, lists and structs are decoded, as a task needs no more; other values read as null.

use super::json::Json;

pub const MAGIC: &[u8] = b"\xff\xff\xff\xff";

/// Each row as an object of those of `columns` that the stream has.
pub fn rows(stream: &[u8], columns: &[&str]) -> Result<Vec<Json>, String> {
    read(stream, columns).ok_or_else(|| {
        "the Arrow file is cut short, damaged, compressed, or has a dictionary, view or union column. \
         Export the dataset with to_parquet."
            .into()
    })
}

fn read(mut stream: &[u8], columns: &[&str]) -> Option<Vec<Json>> {
    const SCHEMA: u8 = 1;
    const RECORD_BATCH: u8 = 3;
    let (mut fields, mut rows) = (Vec::new(), Vec::new());
    loop {
        let (length, rest) = stream.strip_prefix(MAGIC)?.split_at_checked(4)?;
        let (metadata, rest) = rest.split_at_checked(number(length, 0, 4)?)?;
        if metadata.is_empty() {
            return Some(rows);
        }
        let message = Table::at(metadata, 0)?;
        let (body, rest) = rest.split_at_checked(message.number(3, 8)?)?;
        let header = message.table(2)?;
        match message.number(1, 1)? as u8 {
            SCHEMA => fields = header.tables(1)?,
            RECORD_BATCH if header.field(3).is_none() => {
                let mut batch =
                    Batch { nodes: header.pairs(1)?.into_iter(), buffers: header.pairs(2)?.into_iter(), body };
                let is_wanted = |name: &str| columns.iter().any(|column| column.eq_ignore_ascii_case(name));
                rows.extend(batch.objects(&fields, header.number(0, 8)?, 0, is_wanted)?);
            }
            _ => return None,
        }
        stream = rest;
    }
}

/// The arrays of one batch, which lie in the order of a depth-first walk of the schema.
struct Batch<'a> {
    /// Each array's length and its count of nulls.
    nodes: std::vec::IntoIter<(usize, usize)>,
    /// Each buffer's offset in the body and its length.
    buffers: std::vec::IntoIter<(usize, usize)>,
    body: &'a [u8],
}

impl<'a> Batch<'a> {
    fn buffer(&mut self) -> Option<&'a [u8]> {
        let (offset, length) = self.buffers.next()?;
        self.body.get(offset..)?.get(..length)
    }

    fn objects(
        &mut self,
        fields: &[Table],
        length: usize,
        depth: usize,
        keep: impl Fn(&str) -> bool,
    ) -> Option<Vec<Json>> {
        let mut objects = vec![Vec::new(); self.plausible(length)?];
        for field in fields {
            let (name, values) = (field.text(0)?, self.array(*field, depth + 1)?);
            for (object, value) in objects.iter_mut().zip(values).filter(|_| keep(name)) {
                object.push((name.to_owned(), value.unplaced()));
            }
        }
        Some(objects.into_iter().map(Json::Object).collect())
    }

    /// Keeps a damaged length from exhausting memory.
    fn plausible(&self, length: usize) -> Option<usize> {
        (length <= self.body.len()).then_some(length)
    }

    fn array(&mut self, field: Table, depth: usize) -> Option<Vec<Json>> {
        const NULL: usize = 1;
        const BINARY: usize = 4;
        const UTF8: usize = 5;
        const LIST: usize = 12;
        const STRUCT: usize = 13;
        const LARGE_BINARY: usize = 19;
        const LARGE_UTF8: usize = 20;
        const LARGE_LIST: usize = 21;
        const FIXED_WIDTH: [usize; 10] = [2, 3, 6, 7, 8, 9, 10, 11, 15, 18];

        let (kind, (length, nulls)) = (field.number(2, 1)?, self.nodes.next()?);
        let length = self.plausible(length).filter(|_| depth < 16 && field.field(4).is_none())?;
        if kind == NULL {
            return Some(vec![Json::Null; length]);
        }
        let validity = self.buffer()?;
        let width = if kind >= LARGE_BINARY { 8 } else { 4 };
        let span = |offsets, row: usize| {
            Some(number(offsets, row * width, width)?..number(offsets, (row + 1) * width, width)?)
        };
        let mut values: Vec<Json> = match kind {
            BINARY | UTF8 | LARGE_BINARY | LARGE_UTF8 => {
                let (offsets, bytes) = (self.buffer()?, self.buffer()?);
                let text = |bytes| str::from_utf8(bytes).map_or(Json::BrokenText, |text| Json::Text(text.into()));
                (0..length).map(|row| bytes.get(span(offsets, row)?).map(text)).collect::<Option<_>>()?
            }
            LIST | LARGE_LIST => {
                let (offsets, items) = (self.buffer()?, self.array(*field.tables(5)?.first()?, depth + 1)?);
                let list = |items: &[Json]| Json::List(items.iter().cloned().map(Json::unplaced).collect());
                (0..length).map(|row| items.get(span(offsets, row)?).map(list)).collect::<Option<_>>()?
            }
            STRUCT => self.objects(&field.tables(5)?, length, depth, any_name)?,
            _ if FIXED_WIDTH.contains(&kind) => self.buffer().map(|_| vec![Json::Null; length])?,
            _ => return None,
        };
        for (row, value) in values.iter_mut().enumerate().filter(|_| nulls > 0) {
            if validity.get(row / 8)? & (1 << (row % 8)) == 0 {
                *value = Json::Null;
            }
        }
        Some(values)
    }
}

fn any_name(_: &str) -> bool {
    true
}

/// A little-endian number of up to eight bytes.
fn number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    let digits = bytes.get(at..)?.get(..width)?;
    digits.iter().rfold(0u64, |number, &byte| number << 8 | u64::from(byte)).try_into().ok()
}

/// A FlatBuffers table, whose fields are known by their position in Arrow's schema.
#[derive(Clone, Copy)]
struct Table<'a> {
    bytes: &'a [u8],
    start: usize,
}

impl<'a> Table<'a> {
    /// The table that the offset at `at` points to.
    fn at(bytes: &'a [u8], at: usize) -> Option<Self> {
        Some(Self { bytes, start: at.checked_add(number(bytes, at, 4)?)? })
    }

    fn field(self, index: usize) -> Option<usize> {
        let back = number(self.bytes, self.start, 4)? as u32 as i32;
        let layout = self.start.checked_add_signed(-(back as isize))?;
        let slot = Some(4 + 2 * index).filter(|&slot| number(self.bytes, layout, 2).is_some_and(|size| slot < size))?;
        number(self.bytes, layout + slot, 2).filter(|&offset| offset != 0).map(|offset| self.start + offset)
    }

    fn number(self, index: usize, width: usize) -> Option<usize> {
        self.field(index).map_or(Some(0), |at| number(self.bytes, at, width))
    }

    fn table(self, index: usize) -> Option<Self> {
        Self::at(self.bytes, self.field(index)?)
    }

    /// Where a vector's items begin, and how many there are.
    fn vector(self, index: usize) -> Option<(usize, usize)> {
        let start = self.table(index)?.start;
        Some((start + 4, number(self.bytes, start, 4)?))
    }

    fn text(self, index: usize) -> Option<&'a str> {
        let (start, length) = self.vector(index)?;
        str::from_utf8(self.bytes.get(start..)?.get(..length)?).ok()
    }

    fn tables(self, index: usize) -> Option<Vec<Self>> {
        let (start, length) = self.vector(index)?;
        (0..length).map(|item| Self::at(self.bytes, start + 4 * item)).collect()
    }

    fn pairs(self, index: usize) -> Option<Vec<(usize, usize)>> {
        let (start, length) = self.vector(index)?;
        let pair = |at| Some((number(self.bytes, at, 8)?, number(self.bytes, at + 8, 8)?));
        (0..length).map(|item| pair(start + 16 * item)).collect()
    }
}
