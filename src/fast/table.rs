//! Which shortcut each task allows, and the table that records it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use crate::error::{Context, Error, Result};
use crate::report::terminal::inert;
use crate::run::{Case, Setting};
use crate::store::{Bucket, Store};

/// Raise this when `probes/` could choose or order tests differently, so that tasks are calibrated again.
const PROBE_VERSION: u32 = 1;
const SHIPPED: &str = include_str!("../../calibration/fast.tsv");
const HEAD: [&str; 2] = ["# swegrade fast calibration, format 1", "instance_id\tkey\tshortcut\tgold_ticks"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortcut {
    /// The expected tests, FAIL_TO_PASS first.
    Reordered,
    /// The expected tests, in the runner's own order.
    InOrder,
    /// The full run.
    None,
}

impl Shortcut {
    const ALL: [Self; 3] = [Self::Reordered, Self::InOrder, Self::None];

    fn name(self) -> &'static str {
        match self {
            Self::Reordered => "reordered",
            Self::InOrder => "in_order",
            Self::None => "none",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    /// Only for people who read the table, as is `gold_ticks`.
    instance_id: String,
    /// The task's content, its environment, the sandbox's behaviour and the probe's version, with `-` between.
    key: String,
    pub shortcut: Shortcut,
    gold_ticks: u64,
}

impl Row {
    pub fn new(case: &Case, setting: &Setting, shortcut: Shortcut, gold_ticks: u64) -> Self {
        Self { instance_id: inert(&case.task.instance_id), key: key(setting), shortcut, gold_ticks }
    }

    /// What this machine measured, or else the shipped table. A damaged entry reads as none.
    pub fn find(store: &Store, setting: &Setting) -> Option<Self> {
        static BUILT_IN: LazyLock<Table> = LazyLock::new(|| Table::parse(SHIPPED, "").unwrap_or_default());
        let entry = store.read(Bucket::Calibrations, &entry_name(setting));
        let cached = entry.and_then(|entry| Table::parse(str::from_utf8(&entry).ok()?, "").ok());
        cached.iter().chain([&*BUILT_IN]).find_map(|table| table.get(&key(setting))).cloned()
    }

    pub fn save(&self, store: &Store, setting: &Setting) -> Result<()> {
        let mut table = Table::default();
        table.insert(self.clone());
        store.write(Bucket::Calibrations, &entry_name(setting), table.render().as_bytes()).map(drop)
    }

    fn parse(line: &str) -> Option<Self> {
        let [instance_id, key, shortcut, ticks] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
        let shortcut = Shortcut::ALL.into_iter().find(|known| known.name() == shortcut)?;
        Some(Self { instance_id: instance_id.into(), key: key.into(), shortcut, gold_ticks: ticks.parse().ok()? })
    }
}

fn key(setting: &Setting) -> String {
    format!("{}-{PROBE_VERSION}", setting.key.name())
}

pub fn entry_name(setting: &Setting) -> String {
    format!("{}.fast", key(setting))
}

/// By the task's content, so that a new measurement replaces one that is out of date.
#[derive(Debug, Default, PartialEq, Eq)]
struct Table(BTreeMap<String, Row>);

impl Table {
    fn parse(text: &str, origin: &str) -> Result<Self> {
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_end).zip(1..);
        if !lines.by_ref().take(HEAD.len()).map(|(line, _)| line).eq(HEAD) {
            return Err(Error::input(format!("{origin} is not a table for --fast of format 1; name another file")));
        }
        let mut table = Self::default();
        for (line, number) in lines.filter(|(line, _)| !line.is_empty()) {
            let damaged = || Error::input(format!("{origin}, line {number}: a damaged row; delete it"));
            table.insert(Row::parse(line).ok_or_else(damaged)?);
        }
        Ok(table)
    }

    fn read(path: &Path) -> Result<Self> {
        match fs_err::read_to_string(path) {
            Ok(text) if text.is_empty() => Ok(Self::default()),
            Ok(text) => Self::parse(&text, &path.display().to_string()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Error::input(format!("{error}; name another --fast-table"))),
        }
    }

    fn get(&self, key: &str) -> Option<&Row> {
        self.0.get(task_of(key)).filter(|row| row.key == key)
    }

    fn insert(&mut self, row: Row) {
        self.0.insert(task_of(&row.key).to_owned(), row);
    }

    fn render(&self) -> String {
        let line =
            |row: &Row| format!("{}\t{}\t{}\t{}\n", row.instance_id, row.key, row.shortcut.name(), row.gold_ticks);
        let mut lines: Vec<_> = self.0.values().map(line).collect();
        lines.sort();
        format!("{}\n{}", HEAD.join("\n"), lines.concat())
    }
}

fn task_of(key: &str) -> &str {
    key.split('-').next().unwrap_or(key)
}

/// Adds all that is known of these tasks to the table at `path`, which several runs may share.
pub fn merge_into(store: &Store, path: &Path, cases: &[Arc<Case>]) -> Result<()> {
    let _lock = store.lock(Bucket::Calibrations, "fast-table")?;
    let mut table = Table::read(path)?;
    for row in cases.iter().filter_map(|case| Row::find(store, case.setting.as_ref().ok()?)) {
        table.insert(row);
    }
    let temporary = path.with_added_extension("new");
    fs_err::write(&temporary, table.render()).map_err(|error| Error::input(format!("{error}; check --fast-table")))?;
    fs_err::rename(&temporary, path).context("writing the table")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_with_another_key_is_unknown_and_is_replaced() {
        let row = |key: &str, shortcut| Row { instance_id: "a".into(), key: key.into(), shortcut, gold_ticks: 7 };
        let mut table = Table::default();
        table.insert(row("t-e-1-1", Shortcut::Reordered));
        assert_eq!(table.get("t-e-2-1"), None);
        table.insert(row("t-e-2-1", Shortcut::InOrder));
        assert_eq!((table.0.len(), table.get("t-e-2-1")), (1, Some(&row("t-e-2-1", Shortcut::InOrder))));
        assert_eq!(Table::parse(&format!("\u{feff}{}\n", table.render()).replace('\n', "\r\n"), "t").unwrap(), table);
    }

    #[test]
    fn other_files_and_damaged_rows_are_refused() {
        assert!(Table::parse("notes\n", "t").unwrap_err().to_string().contains("not a table for --fast"));
        let damaged = Table::parse(&(Table::default().render() + "a\tk\tquick\t1\n"), "t").unwrap_err();
        assert!(damaged.to_string().starts_with("t, line 3"));
    }

    #[test]
    fn the_shipped_table_is_as_the_command_writes_it() {
        assert!(Table::parse(SHIPPED, "shipped").unwrap().render().lines().eq(SHIPPED.lines()));
    }
}
