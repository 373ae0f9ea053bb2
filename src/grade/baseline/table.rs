//! A stand-in's baselines as the rows of a calibration table.

use super::Key;
use crate::backend::BEHAVIOUR_VERSION;
use crate::base::text::escape_controls;
use crate::grade::Baseline;
use crate::grade::table::{Row, Table};

pub const SHIPPED: &str = include_str!("wasm.tsv");

#[derive(Debug, PartialEq)]
pub struct Calibrated {
    /// Only for people who read the table.
    instance_id: String,
    task: String,
    /// A hash of the environment and the runtime.
    environment: String,
    behaviour: u32,
    pub baseline: Baseline,
}

impl Calibrated {
    pub fn new(instance_id: &str, key: &Key, baseline: Baseline) -> Self {
        let (task, environment) = (key.task.clone(), key.setting());
        Self { instance_id: escape_controls(instance_id), task, environment, behaviour: BEHAVIOUR_VERSION, baseline }
    }
}

impl Table<Calibrated> {
    pub fn baseline(&self, key: &Key) -> Option<Baseline> {
        let is_current = |row: &&Calibrated| row.environment == key.setting() && row.behaviour == BEHAVIOUR_VERSION;
        self.get(&key.task).filter(is_current).map(|row| row.baseline.clone())
    }
}

impl Row for Calibrated {
    const NAME: &str = "calibration table";
    const FLAG: &str = "--table";
    const HEAD: [&str; 2] = [
        "# swegrade calibration, format 1",
        "instance_id\ttask\tenvironment\tbehaviour\tgold_resolves\tpasses_without_fix\tgold_ticks\tgold_gaps\tlacks",
    ];

    fn parse(cells: &[&str]) -> Option<Self> {
        let ([id, task, environment, behaviour, resolves, without_fix, ticks, gaps], lacks @ ([] | [_])) =
            cells.split_first_chunk()?
        else {
            return None;
        };
        let baseline = Baseline {
            gold_resolves: resolves.parse().ok()?,
            passes_without_fix: without_fix.parse().ok()?,
            gold_ticks: ticks.parse().ok()?,
            gold_gaps: serde_json::from_str(gaps).ok()?,
            lacks: lacks.concat(),
            ..Baseline::default()
        };
        let [instance_id, task, environment] = [id, task, environment].map(ToString::to_string);
        Some(Self { instance_id, task, environment, behaviour: behaviour.parse().ok()?, baseline })
    }

    fn render(&self) -> String {
        let Self { instance_id, task, environment, behaviour, baseline } = self;
        let Baseline { gold_resolves, passes_without_fix, gold_ticks, gold_gaps, lacks, .. } = baseline;
        let (gaps, lacks) = (serde_json::json!(gold_gaps), escape_controls(lacks));
        let measured = format!("{gold_resolves}\t{passes_without_fix}\t{gold_ticks}\t{gaps}\t{lacks}");
        format!("{instance_id}\t{task}\t{environment}\t{behaviour}\t{measured}")
    }

    fn task(&self) -> &str {
        &self.task
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(task: &str, environment: &str) -> Key {
        Key { task: task.into(), environment: environment.into(), runtime: "r".into() }
    }

    fn failing() -> Baseline {
        let gold_gaps = ["module a".into(), "program \"b\"\t\n".into()].into();
        Baseline { passes_without_fix: true, gold_ticks: 7, gold_gaps, lacks: "no a".into(), ..Baseline::default() }
    }

    #[test]
    fn a_table_survives_being_written() {
        let plain = Baseline { lacks: String::new(), ..failing() };
        let table = Table::of([
            Calibrated::new("a\tb", &key("t", "e"), failing()),
            Calibrated::new("c", &key("u", "e"), plain),
        ]);
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), format!("\u{feff}{}\n", table.render()).replace('\n', "\r\n")).unwrap();
        assert_eq!(Table::read(file.path()).unwrap(), table);
        assert_eq!(Table::<Calibrated>::parse(SHIPPED, "shipped").unwrap().render(), SHIPPED);
    }

    #[test]
    fn a_row_of_another_environment_is_unknown_and_is_replaced() {
        let table =
            Table::of(["old", "new"].map(|environment| Calibrated::new("a", &key("t", environment), failing())));
        assert_eq!((table.baseline(&key("t", "old")), table.baseline(&key("t", "new"))), (None, Some(failing())));
    }

    #[test]
    fn a_row_of_another_runtime_is_unknown() {
        let table = Table::of([Calibrated::new("a", &key("t", "e"), failing())]);
        assert_eq!(table.baseline(&Key { runtime: "later".into(), ..key("t", "e") }), None);
    }

    #[test]
    fn other_files_and_damaged_rows_are_refused() {
        let refusal = |text: &str| Table::<Calibrated>::parse(text, "t").unwrap_err().to_string();
        assert!(refusal("notes\n").contains("not a calibration table"));
        assert!(refusal(&format!("{}\na\tb\n", Calibrated::HEAD.join("\n"))).starts_with("t, line 3"));
    }
}
