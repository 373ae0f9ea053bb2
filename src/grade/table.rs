//! The tab-separated tables that record what was measured about tasks.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use crate::base::decode::decode;
use crate::base::{Context, Error, Result};
use crate::store::{Bucket, Store};

pub trait Row: Sized {
    /// What messages call the table, the flag that names its file, and its first two lines.
    const NAME: &str;
    const FLAG: &str;
    const HEAD: [&str; 2];
    /// Those of earlier formats, whose rows `parse` takes too.
    const EARLIER_HEADS: &[[&str; 2]] = &[];

    fn parse(cells: &[&str]) -> Option<Self>;

    fn render(&self) -> String;

    /// The hash of its task's content.
    fn task(&self) -> &str;
}

/// At most one row for each task's content, so a new measurement replaces one that is out of date.
#[derive(Debug, PartialEq)]
pub struct Table<R>(BTreeMap<String, R>);

impl<R: Row> Table<R> {
    pub fn of(rows: impl IntoIterator<Item = R>) -> Self {
        Self(rows.into_iter().map(|row| (row.task().to_owned(), row)).collect())
    }

    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        let mut lines = text.lines().map(str::trim_end).zip(1..);
        let head = Vec::from_iter(lines.by_ref().take(R::HEAD.len()).map(|(line, _)| line));
        if !text.is_empty() && ![R::HEAD].iter().chain(R::EARLIER_HEADS).any(|known| head == known) {
            return Err(Error::input(format!("{origin} is not a {} of a known format; name another file", R::NAME)));
        }
        let rows = lines.filter(|(line, _)| !line.is_empty()).map(|(line, number)| {
            let damaged = || Error::input(format!("{origin}, line {number}: a damaged row; delete it"));
            R::parse(&Vec::from_iter(line.split('\t'))).ok_or_else(damaged)
        });
        rows.collect::<Result<Vec<_>>>().map(Self::of)
    }

    /// Empty if there is no such file yet.
    pub fn read(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        match fs_err::read(path) {
            Ok(content) => {
                Self::parse(&decode(content).map_err(|why| Error::input(format!("{origin}, {why}")))?, &origin)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::of([])),
            Err(error) => Err(Error::input(format!("{error}; name another {}", R::FLAG))),
        }
    }

    /// Reads the file afresh under a lock, so that several commands can share it.
    pub fn merge_into(self, path: &Path, store: &Store) -> Result<()> {
        let _lock = store.lock(Bucket::Calibrations, "table")?;
        let mut table = Self::read(path)?;
        table.0.extend(self.0);
        let temporary = path.with_added_extension("new");
        fs_err::write(&temporary, table.render())
            .map_err(|error| Error::input(format!("{error}; check {}", R::FLAG)))?;
        fs_err::rename(&temporary, path).context("writing the table")
    }

    pub fn get(&self, task: &str) -> Option<&R> {
        self.0.get(task)
    }

    pub fn render(&self) -> String {
        let mut lines: Vec<_> = self.0.values().map(|row| row.render().trim_end().to_owned() + "\n").collect();
        lines.sort();
        format!("{}\n{}", R::HEAD.join("\n"), lines.concat())
    }
}
