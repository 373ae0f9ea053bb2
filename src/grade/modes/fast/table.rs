//! Which shortcut each task allows, and the table that records it.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::reach::Reach;
use crate::base::Result;
use crate::grade::LoadedTask;
use crate::grade::table::{Row, Table};
use crate::store::{Bucket, Store};

/// Raise this when `swegrade_probe` could choose or order tests differently, so that tasks are calibrated again.
const PROBE_VERSION: u32 = 2;
const SHIPPED: &str = include_str!("fast.tsv");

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
pub struct Measured {
    /// Only for people who read the table, as is `gold_ticks`.
    pub instance_id: String,
    pub key: String,
    pub shortcut: Shortcut,
    pub gold_ticks: u64,
    /// `None` unless the FAIL_TO_PASS tests can do without the others.
    pub reach: Option<Reach>,
}

impl Measured {
    /// What this machine measured, or else the shipped table. A damaged entry reads as none.
    pub fn find(store: &Store, key: &str) -> Option<Self> {
        static BUILT_IN: LazyLock<Option<Table<Measured>>> = LazyLock::new(|| Table::parse(SHIPPED, "").ok());
        let entry = store.read(Bucket::Calibrations, &entry_name(key));
        let cached = entry.and_then(|entry| Table::parse(str::from_utf8(&entry).ok()?, "").ok());
        cached.iter().chain(&*BUILT_IN).find_map(|table| table.get(task_of(key)).filter(|row| row.key == key)).cloned()
    }

    pub fn save(self, store: &Store) -> Result<()> {
        store.write(Bucket::Calibrations, &entry_name(&self.key), Table::of([self]).render().as_bytes()).map(drop)
    }
}

impl Row for Measured {
    const NAME: &str = "table for --fast";
    const FLAG: &str = "--fast-table";
    const HEAD: [&str; 2] = ["# swegrade fast calibration, format 2", "instance_id\tkey\tshortcut\tgold_ticks\treach"];
    const EARLIER_HEADS: &[[&str; 2]] =
        &[["# swegrade fast calibration, format 1", "instance_id\tkey\tshortcut\tgold_ticks"]];

    fn parse(cells: &[&str]) -> Option<Self> {
        let [instance_id, key, shortcut, ticks, ref rest @ ..] = *cells else { return None };
        let reach = match rest {
            [] => None,
            [cell] => Some(Reach::parse(cell)?),
            _ => return None,
        };
        let shortcut = Shortcut::ALL.into_iter().find(|known| known.name() == shortcut)?;
        Some(Self {
            instance_id: instance_id.into(),
            key: key.into(),
            shortcut,
            gold_ticks: ticks.parse().ok()?,
            reach,
        })
    }

    fn render(&self) -> String {
        let reach = self.reach.as_ref().and_then(Reach::render).unwrap_or_default();
        format!("{}\t{}\t{}\t{}\t{reach}", self.instance_id, self.key, self.shortcut.name(), self.gold_ticks)
    }

    fn task(&self) -> &str {
        task_of(&self.key)
    }
}

/// The task's content, its environment and runtime, and the probe's version, with `-` between.
pub fn key(loaded: &LoadedTask) -> Option<String> {
    loaded.calibration_key().map(|key| format!("{}-{}-{PROBE_VERSION}", key.task, key.setting()))
}

pub fn entry_name(key: &str) -> String {
    format!("{key}.fast")
}

fn task_of(key: &str) -> &str {
    key.split('-').next().unwrap_or(key)
}

/// Adds all that is known of these tasks to the table at `path`.
pub fn merge_into(store: &Store, path: &Path, tasks: &[Arc<LoadedTask>]) -> Result<()> {
    Table::of(tasks.iter().filter_map(|loaded| Measured::find(store, &key(loaded)?))).merge_into(path, store)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_with_another_key_is_unknown() {
        let cache = tempfile::tempdir().unwrap();
        let store = Store::open(Some(cache.path().into()), true).unwrap();
        let (instance_id, key, reach) = ("a".into(), "t-e-1-1".into(), Some(Reach::default()));
        let row = Measured { instance_id, key, shortcut: Shortcut::Reordered, gold_ticks: 7, reach };
        row.clone().save(&store).unwrap();
        assert_eq!(["t-e-1-1", "t-e-2-1"].map(|key| Measured::find(&store, key)), [Some(row), None]);
    }

    #[test]
    fn a_table_of_format_1_keeps_its_rows() {
        let row = "a\tt-e-1-1\tin_order\t7\n";
        let earlier = format!("# swegrade fast calibration, format 1\ninstance_id\tkey\tshortcut\tgold_ticks\n{row}");
        let rendered = Table::<Measured>::parse(&earlier, "earlier").unwrap().render();
        assert_eq!(rendered, format!("{}\n{row}", Measured::HEAD.join("\n")));
    }

    #[test]
    fn the_shipped_table_is_as_the_command_writes_it() {
        assert_eq!(Table::<Measured>::parse(SHIPPED, "shipped").unwrap().render(), SHIPPED);
    }
}
