//! The witness that plain Python can be, for an interpreter that is not ours. The tests' process can forge its report.

use std::collections::BTreeMap;

use super::{Act, Alteration, Calls, Function, Label, Report, Site, Suspect, TestCase};

/// Run as a script, this installs itself.
pub const PLAIN_WITNESS: &str = include_str!("swegrade_witness.py");
/// Where it writes its report.
pub const PLAIN_REPORT: &str = "/tmp/.swegrade-witness";
/// While this file exists, it undoes the replacing of assertions.
pub const PLAIN_DISTRUST: &str = "/tmp/.swegrade-distrust";

impl Report {
    /// Reads what the plain witness wrote. A damaged record counts as absent.
    pub fn of_plain(written: &[u8]) -> Self {
        let mut report = Self::default();
        let (mut functions, mut calls) = (BTreeMap::new(), BTreeMap::<_, Calls>::new());
        for (order, record) in (1..).zip(String::from_utf8_lossy(written).split('\0')) {
            let fields: Vec<_> = record.split('\x1f').map(str::to_owned).collect();
            if let [kind, name] = fields.as_slice()
                && kind == "replaced"
            {
                report.suspects.insert(Suspect { site: Site::Unknown, act: Act::Replaces(name.clone()) });
            }
            let Ok([_, file, owner, name, docstring, node, module, class, method, optimized, returned, swallowed]) =
                <[String; 12]>::try_from(fields)
            else {
                continue;
            };
            let alteration = (optimized != "0").then_some(Alteration::WithoutAsserts);
            let function = Function { file, owner, name, summary: Function::summary_of(&docstring), alteration };
            let function = *functions.entry(function).or_insert_with_key(|function| {
                report.functions.push(function.clone());
                report.functions.len() - 1
            });
            let case = Some(TestCase { module, class, method }).filter(|case| !case.method.is_empty());
            let label = Label { node: Some(node).filter(|node| !node.is_empty()), case };
            let first = Calls { function, label: label.clone(), outermost: true, ..Calls::default() };
            let all = calls.entry((function, label)).or_insert(first);
            (all.started, all.last_start) = (all.started + 1, order);
            all.returned += u64::from(returned == "1");
            all.swallowed += swallowed.parse::<u32>().map_or(0, u64::from);
        }
        Self { calls: calls.into_values().collect(), ..report }
    }
}
