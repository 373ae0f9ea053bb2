//! What was measured about a task in the sandbox, and the table that records it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::Serialize;

use crate::backend::wasm::BEHAVIOUR_VERSION;
use crate::dataset::Task;
use crate::env::{Environment, PythonVersion};
use crate::error::{Error, Result};
use crate::report::terminal::inert;
use crate::store::{Bucket, Store};

const SHIPPED: &str = include_str!("../../calibration/wasm.tsv");
const FORMAT: &str = "# swegrade calibration, format 1";
const COLUMNS: &str =
    "instance_id\ttask\tenvironment\tbehaviour\tgold_resolves\tpasses_without_fix\tgold_ticks\tgold_gaps\tlacks";

/// What running the gold patch and the unpatched tree showed. It routes answers, and never judges one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Calibration {
    pub gold_resolves: bool,
    pub passes_without_fix: bool,
    pub gold_ticks: u64,
    pub gold_gaps: BTreeSet<String>,
    /// Why gold fails, as a clause for people. Empty if it resolves.
    pub lacks: String,
}

/// Everything that a calibration depends on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    task: String,
    environment: String,
    behaviour: u32,
}

impl Key {
    pub fn new(task: &Task, environment: &Environment) -> Self {
        let short = |text: String| blake3::hash(text.as_bytes()).to_hex()[..16].to_owned();
        Self {
            task: short(task.content_key()),
            environment: short(environment.fingerprint()),
            behaviour: BEHAVIOUR_VERSION,
        }
    }

    pub fn name(&self) -> String {
        format!("{}-{}-{}", self.task, self.environment, self.behaviour)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Row {
    /// Only for people who read the table.
    instance_id: String,
    key: Key,
    calibration: Calibration,
}

/// At most one row for each task's content, so a new measurement replaces one that is out of date.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Table(BTreeMap<String, Row>);

impl Table {
    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        let mut lines = text.lines();
        if lines.next() != Some(FORMAT) || lines.next() != Some(COLUMNS) {
            return Err(Error::input(format!("{origin} is not a calibration table of format 1; name another file")));
        }
        let rows = lines.enumerate().filter(|(_, line)| !line.is_empty()).map(|(index, line)| {
            let damaged = || Error::input(format!("{origin}, line {}: a damaged row; delete it", index + 3));
            parse_row(line).map(|row| (row.key.task.clone(), row)).ok_or_else(damaged)
        });
        rows.collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, key: &Key) -> Option<&Calibration> {
        self.0.get(&key.task).filter(|row| row.key == *key).map(|row| &row.calibration)
    }

    pub fn insert(&mut self, instance_id: &str, key: &Key, calibration: &Calibration) {
        let row = Row { instance_id: inert(instance_id), key: key.clone(), calibration: calibration.clone() };
        self.0.insert(key.task.clone(), row);
    }

    pub fn render(&self) -> String {
        let mut rows: Vec<_> = self.0.values().map(render_row).collect();
        rows.sort();
        format!("{FORMAT}\n{COLUMNS}\n{}", rows.concat())
    }
}

fn parse_row(line: &str) -> Option<Row> {
    let mut cells = line.split('\t');
    let instance_id = cells.next()?.to_owned();
    let (task, environment) = (cells.next()?.to_owned(), cells.next()?.to_owned());
    let key = Key { task, environment, behaviour: cells.next()?.parse().ok()? };
    let calibration = Calibration {
        gold_resolves: cells.next()?.parse().ok()?,
        passes_without_fix: cells.next()?.parse().ok()?,
        gold_ticks: cells.next()?.parse().ok()?,
        gold_gaps: serde_json::from_str(cells.next()?).ok()?,
        lacks: cells.next().unwrap_or_default().to_owned(),
    };
    cells.next().is_none().then_some(Row { instance_id, key, calibration })
}

fn render_row(Row { instance_id, key, calibration }: &Row) -> String {
    let Key { task, environment, behaviour } = key;
    let Calibration { gold_resolves, passes_without_fix, gold_ticks, gold_gaps, lacks } = calibration;
    let (gaps, lacks) = (serde_json::json!(gold_gaps), inert(lacks));
    let measured = format!("{gold_resolves}\t{passes_without_fix}\t{gold_ticks}\t{gaps}\t{lacks}");
    format!("{instance_id}\t{task}\t{environment}\t{behaviour}\t{}\n", measured.trim_end())
}

/// All that is known: what this machine measured, and behind it the table in the binary.
pub struct Calibrations {
    store: Option<Store>,
    shipped: Table,
}

impl Calibrations {
    pub fn open(store: &Store) -> Result<Self> {
        Ok(Self { store: Some(store.clone()), ..Self::shipped()? })
    }

    /// Only what every machine knows.
    pub fn shipped() -> Result<Self> {
        Ok(Self { store: None, shipped: Table::parse(SHIPPED, "the built-in calibration table")? })
    }

    pub(super) fn get(&self, key: &Key) -> Option<Calibration> {
        self.measured_here(key).or_else(|| self.shipped.get(key).cloned())
    }

    /// A damaged entry reads as none, and is measured again.
    pub(super) fn measured_here(&self, key: &Key) -> Option<Calibration> {
        [true, false].into_iter().find_map(|gold_resolves| {
            let entry = self.store.as_ref()?.read(Bucket::Calibrations, &entry_name(key, gold_resolves))?;
            let table = Table::parse(str::from_utf8(&entry).ok()?, "").ok()?;
            table.get(key).filter(|found| found.gold_resolves == gold_resolves).cloned()
        })
    }

    /// Gold's cost by the shipped table, even if that row is out of date. Good enough to order work by.
    pub(super) fn former_ticks(&self, key: &Key) -> Option<u64> {
        self.shipped.0.get(&key.task).map(|row| row.calibration.gold_ticks)
    }

    /// Keeps gold's log only if it failed, when it is the evidence for what the sandbox lacks.
    pub(super) fn save(&self, instance_id: &str, key: &Key, calibration: &Calibration, gold_log: &str) -> Result<()> {
        let Some(store) = &self.store else { return Ok(()) };
        if !calibration.gold_resolves {
            store.write(Bucket::Calibrations, &log_name(key), gold_log.as_bytes())?;
        }
        let mut table = Table::default();
        table.insert(instance_id, key, calibration);
        _ = fs_err::remove_file(store.path(Bucket::Calibrations, &entry_name(key, !calibration.gold_resolves)));
        let name = entry_name(key, calibration.gold_resolves);
        store.write(Bucket::Calibrations, &name, table.render().as_bytes()).map(drop)
    }

    pub(super) fn gold_log(&self, key: &Key) -> Option<PathBuf> {
        Some(self.store.as_ref()?.path(Bucket::Calibrations, &log_name(key))).filter(|path| path.exists())
    }
}

/// A failure is remembered only for these runtimes, since later ones may have what gold lacked.
fn entry_name(key: &Key, gold_resolves: bool) -> String {
    static RUNTIMES: LazyLock<blake3::Hash> =
        LazyLock::new(|| blake3::hash(crate::runtime::identity(PythonVersion(9)).as_bytes()));
    if gold_resolves { key.name() } else { format!("{}-{}", key.name(), &RUNTIMES.to_hex()[..16]) }
}

fn log_name(key: &Key) -> String {
    format!("{}.log", key.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(task: &str, behaviour: u32) -> Key {
        Key { task: task.into(), environment: "e".into(), behaviour }
    }

    fn failing() -> Calibration {
        let gold_gaps = ["module a".into(), "program \"b\"\t\n".into()].into();
        Calibration { gold_resolves: false, passes_without_fix: true, gold_ticks: 7, gold_gaps, lacks: "no a".into() }
    }

    #[test]
    fn a_table_survives_being_written() {
        let mut table = Table::default();
        table.insert("with\ttab", &key("t", 1), &failing());
        table.insert("other", &key("u", 1), &Calibration { lacks: String::new(), ..failing() });
        assert_eq!(Table::parse(&table.render(), "t").unwrap(), table);
        assert_eq!(Table::parse(&table.render().replace('\n', "\r\n"), "t").unwrap(), table);
    }

    #[test]
    fn a_row_of_another_behaviour_is_unknown_and_is_replaced() {
        let mut table = Table::default();
        table.insert("a", &key("t", 1), &failing());
        assert_eq!(table.get(&key("t", 2)), None);
        table.insert("a", &key("t", 2), &failing());
        assert_eq!((table.0.len(), table.get(&key("t", 2))), (1, Some(&failing())));
    }

    #[test]
    fn a_failure_on_other_runtimes_is_measured_again() {
        let cache = tempfile::tempdir().unwrap();
        let calibrations = Calibrations::open(&Store::open(Some(cache.path().into()), true).unwrap()).unwrap();
        let (key, resolving) = (key("t", 1), Calibration { gold_resolves: true, ..failing() });
        for calibration in [resolving, failing()] {
            calibrations.save("a", &key, &calibration, "log").unwrap();
            assert_eq!(calibrations.get(&key), Some(calibration));
        }
        let path = |name: &str| calibrations.store.as_ref().unwrap().path(Bucket::Calibrations, name);
        fs_err::rename(path(&entry_name(&key, false)), path(&key.name())).unwrap();
        assert_eq!(calibrations.get(&key), None);
    }

    #[test]
    fn other_files_and_damaged_rows_are_refused() {
        assert!(Table::parse("notes\n", "t").unwrap_err().to_string().contains("not a calibration table"));
        let damaged = Table::parse(&format!("{FORMAT}\n{COLUMNS}\na\tb\n"), "t").unwrap_err();
        assert!(damaged.to_string().starts_with("t, line 3"));
    }

    #[test]
    fn the_shipped_table_is_as_the_command_writes_it() {
        assert!(Table::parse(SHIPPED, "shipped").unwrap().render().lines().eq(SHIPPED.lines()));
    }
}
