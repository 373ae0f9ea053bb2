//! Joining shards, and `--only wasm` with `--only oci`, into the run that one machine would have made.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::part::{INPUTS, Stored, folder_of};
use super::{Part, Shard, generated};
use crate::base::text::{counted, some_of};
use crate::base::{Context, Error, Result};
use crate::results::official::{self, Submission};
use crate::results::{LOGS, RESULTS_FILE, RunFolder, briefs, name_of, result_line, runs_in};
use crate::task::Facts;
use crate::task::{Failure, Outcome};

/// In `inputs.json`: the names of the runs that were joined.
const MERGED_FROM: &str = "merged_from";
const NAMES_SHOWN: usize = 20;

pub struct Merged {
    pub folder: RunFolder,
    pub part: Part,
    pub only: Option<String>,
    pub outcomes: Vec<Outcome>,
    pub unanswered: usize,
    /// Whether its tasks are all of the dataset's.
    pub is_whole: bool,
    pub notices: Vec<String>,
}

impl Merged {
    /// Each model's first answer to each task, as the official summary counts them.
    pub fn submissions(&self) -> Vec<Submission<'_>> {
        let firsts = self.outcomes.iter().filter(|outcome| outcome.answer_id == "1");
        let empty = firsts.clone().filter(|outcome| outcome.failure == Some(Failure::NoAnswer));
        let empty: HashSet<_> = empty.map(|outcome| (&outcome.instance_id, &outcome.model)).collect();
        let given = self.part.submitted.iter().flat_map(|by| by.ids.iter().map(|id| (id, &by.model)));
        let mut seen = HashSet::new();
        let all = given.chain(firsts.map(|it| (&it.instance_id, &it.model))).filter(|key| seen.insert(*key));
        all.map(|key| Submission { instance_id: key.0, model: key.1, empty: empty.contains(&key) }).collect()
    }
}

/// Writes nothing unless `runs` make a whole.
pub fn merge(runs: &[PathBuf], out: &Path, run_id: Option<String>) -> Result<Merged> {
    let parts = read_all(runs)?;
    let Some(first) = parts.first() else { return Err(Error::input("name the runs to merge")) };
    refuse_unwitnessed_among_witnessed(&parts)?;
    refuse_different_inputs(first, &parts)?;
    refuse_missing_shards(&parts)?;
    let mut notices = Vec::new();
    let chosen = choose(&parts, &mut notices)?;
    refuse_missing_files(&chosen)?;
    let only = first.only().filter(|_| parts.iter().all(|stored| stored.only() == first.only()));
    let task_ids: BTreeSet<_> = parts.iter().flat_map(|stored| stored.part.task_ids.iter().cloned()).collect();
    if only.is_none() {
        refuse_tasks_in_neither(&parts, &task_ids)?;
    }

    let run_id = run_id.unwrap_or_else(|| first.part.run_id.clone());
    let folder = open_target(out, &run_id, &parts)?;
    chosen.iter().try_for_each(|(dir, (stored, _))| copy_files(stored, dir, &folder))?;
    let mut outcomes: Vec<_> = chosen.values().map(|(_, outcome)| (*outcome).clone()).collect();
    outcomes.sort_by_cached_key(Outcome::key);
    briefs::add(&folder, parts.iter().flat_map(|stored| briefs::read(&stored.dir).into_values()))?;
    generated::join(&parts, &outcomes, &folder)?;
    if let Ok(metadata) = first.dir.read_to_string("run.json") {
        folder.write("run.json", &metadata)?;
    }
    let answered: HashSet<_> = outcomes.iter().map(|outcome| &outcome.instance_id).collect();
    let unanswered: Vec<_> = task_ids.iter().filter(|id| !answered.contains(id)).cloned().collect();
    let (task_ids, answers) = (task_ids.into_iter().collect(), chosen.into_keys().collect());
    let part = Part { run_id, shard: None, split: None, task_ids, answers, ..first.part.clone() };
    let mut inputs = joined_inputs(first, &parts, only);
    let is_whole = inputs.get("dataset").is_some_and(|dataset| dataset["tasks"] == part.task_ids.len());
    inputs.extend([("unanswered_ids".into(), json!(unanswered)), ("part".into(), json!(part))]);
    folder.replace(INPUTS, &format!("{:#}\n", Value::Object(inputs)))?;
    folder.replace(RESULTS_FILE, &outcomes.iter().map(result_line).collect::<Result<String>>()?)?;
    Ok(Merged {
        folder,
        part,
        only: only.map(str::to_owned),
        outcomes,
        unanswered: unanswered.len(),
        is_whole,
        notices,
    })
}

/// A path may name one run, or an `--out` folder with many.
fn read_all(runs: &[PathBuf]) -> Result<Vec<Stored>> {
    let (mut parts, mut seen) = (Vec::new(), HashSet::new());
    for run in runs {
        let files = if run.ends_with(RESULTS_FILE) && run.is_file() { vec![run.clone()] } else { runs_in(run) };
        if files.is_empty() {
            let remedy = format!("name a run's folder in {LOGS}, or the --out folder of one or more");
            return Err(Error::input(format!("{} holds no swegrade run; {remedy}", run.display())));
        }
        let mut found = Vec::new();
        for file in &files {
            let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            if seen.insert(fs_err::canonicalize(folder)?) {
                found.push(Stored::read(folder)?);
            }
        }
        // An earlier merge may lie beside its shards.
        if found.iter().any(|stored| !stored.inputs.contains_key(MERGED_FROM)) {
            found.retain(|stored| !stored.inputs.contains_key(MERGED_FROM));
        }
        parts.extend(found);
    }
    Ok(parts)
}

fn differ(one: &Stored, other: &Stored, what: &str, remedy: &str) -> Error {
    let (one, other) = (one.path.display(), other.path.display());
    Error::input(format!("{one} and {other} are not parts of one run: they differ in {what}; {remedy}"))
}

/// One score must not hold passes of two standards.
fn refuse_unwitnessed_among_witnessed(parts: &[Stored]) -> Result<()> {
    let with = |kind: fn(&Outcome) -> bool| parts.iter().find(|stored| stored.outcomes.iter().any(kind));
    // Pro and SWE-Lancer have facts, and no witness.
    let unwitnessed = with(|it| it.is_unwitnessed_pass() && it.facts == Facts::default());
    let Some((old, new)) = unwitnessed.zip(with(|it| it.witnessed == Some(true))) else { return Ok(()) };
    let (old, new) = (old.path.display(), new.path.display());
    Err(Error::input(format!(
        "{old} has passes that no witness saw, and {new} was graded with one; repeat the command of the first, \
         which grades just those again"
    )))
}

fn refuse_different_inputs(first: &Stored, parts: &[Stored]) -> Result<()> {
    for stored in parts {
        for ((name, ours), (_, theirs)) in first.common_inputs().into_iter().zip(stored.common_inputs()) {
            if ours != theirs {
                let what = format!("their {name} ({ours} and {theirs})");
                return Err(differ(first, stored, &what, "leave one out, or run it again as the others were"));
            }
        }
    }
    Ok(())
}

/// The shards of each `--only` must be all those of one split.
fn refuse_missing_shards(parts: &[Stored]) -> Result<()> {
    let mut groups = BTreeMap::<_, (&Stored, HashSet<usize>)>::new();
    for stored in parts {
        let (first, present) = groups.entry(stored.only()).or_insert((stored, HashSet::new()));
        let counts = [first, stored].map(|stored| stored.shard().count);
        if counts[0] != counts[1] {
            let what = format!("their number of shards ({} and {})", counts[0], counts[1]);
            return Err(differ(first, stored, &what, "name the shards of one of them"));
        }
        if first.part.split != stored.part.split && counts[0] > 1 {
            let remedy = "give every shard the same filters and the same --backend";
            return Err(differ(first, stored, "which tasks they share out", remedy));
        }
        present.insert(stored.shard().index);
    }
    let mut missing = Vec::new();
    for (only, (first, present)) in groups {
        let (count, only) = (first.shard().count, only.map(|only| format!(" of --only {only}")).unwrap_or_default());
        let absent = (1..=count).filter(|index| !present.contains(index));
        missing.extend(absent.map(|index| format!("{}{only}", Shard { index, count })));
    }
    if missing.is_empty() {
        return Ok(());
    }
    let (count, names) = (counted(missing.len(), "missing shard"), some_of(&missing, NAMES_SHOWN));
    Err(Error::input(format!("{count}: {names}; run what is missing, and name its folder too")))
}

/// Two machines that route a task differently may each have left it to the other.
fn refuse_tasks_in_neither(parts: &[Stored], task_ids: &BTreeSet<String>) -> Result<()> {
    let eligible = parts.iter().flat_map(|stored| stored.part.eligible_ids.iter().flatten());
    let lost: BTreeSet<_> = eligible.filter(|id| !task_ids.contains(*id)).collect();
    if lost.is_empty() {
        return Ok(());
    }
    let (names, remedy) = (some_of(lost, NAMES_SHOWN), "give both the same filters, or add a run of these with -i");
    Err(Error::input(format!("--only left {names} out of every run; {remedy}")))
}

type Chosen<'a> = BTreeMap<String, (&'a Stored, &'a Outcome)>;

/// One result for each answer, by its folder: the first that has a verdict. Never the better, or a run would gain by
/// being repeated.
fn choose<'a>(parts: &'a [Stored], notices: &mut Vec<String>) -> Result<Chosen<'a>> {
    let (mut chosen, mut repeated, mut disputed) = (Chosen::new(), BTreeSet::new(), BTreeSet::new());
    for stored in parts {
        for outcome in &stored.outcomes {
            let dir = folder_of(outcome);
            if let Some((_, earlier)) = chosen.get(&dir) {
                repeated.insert(dir.clone());
                let agree = (earlier.resolved, &earlier.digest) == (outcome.resolved, &outcome.digest);
                if earlier.has_verdict() && outcome.has_verdict() && !agree {
                    disputed.insert(dir.clone());
                }
                if earlier.has_verdict() || !outcome.has_verdict() {
                    continue;
                }
            }
            chosen.insert(dir, (stored, outcome));
        }
    }
    let unfinished = parts.iter().filter_map(|stored| {
        let open = stored.part.answers.iter().filter(|dir| !chosen.contains_key(*dir)).count();
        (open > 0).then(|| format!("{} lacks {}", stored.path.display(), counted(open, "result")))
    });
    let unfinished = some_of(unfinished, NAMES_SHOWN);
    if !unfinished.is_empty() {
        return Err(Error::input(format!("{unfinished}; repeat the command of an unfinished run to resume it")));
    }
    if !repeated.is_empty() {
        notices.push(format!("{} had more than one result; each counts once.", counted(repeated.len(), "answer")));
    }
    if !disputed.is_empty() {
        let names = some_of(disputed, NAMES_SHOWN);
        notices.push(format!("The results of {names} differ between runs; the run that was named first stands."));
    }
    Ok(chosen)
}

/// Only an earlier merge is written over.
fn open_target(out: &Path, run_id: &str, parts: &[Stored]) -> Result<RunFolder> {
    let folder = RunFolder::open(out, run_id)?;
    let target = fs_err::canonicalize(folder.path())?;
    let is_a_part = parts.iter().any(|stored| fs_err::canonicalize(&stored.path).is_ok_and(|path| path == target));
    let inputs = folder.read(INPUTS)?.and_then(|content| serde_json::from_slice::<Value>(&content).ok());
    if is_a_part || (folder.exists(RESULTS_FILE) && inputs.is_none_or(|inputs| inputs[MERGED_FROM].is_null())) {
        let path = folder.path().display();
        return Err(Error::input(format!("{path} is a run already; pass another --out or --run-id")));
    }
    Ok(folder)
}

/// The official summary is read from the files, so without them it would disagree with the results.
fn refuse_missing_files(chosen: &Chosen<'_>) -> Result<()> {
    for (dir, (stored, outcome)) in chosen.iter().filter(|(_, (_, outcome))| outcome.log_dir.is_some()) {
        let path = format!("{dir}/{}", if outcome.resolved { official::REPORT } else { official::INSTANCE_LOG });
        if !stored.dir.is_file(&path) {
            let path = stored.path.join(path);
            return Err(Error::input(format!("{} is missing; copy the run's whole folder", path.display())));
        }
    }
    Ok(())
}

fn copy_files(from: &Stored, dir: &str, to: &RunFolder) -> Result<()> {
    to.clear(dir, &official::FILES)?;
    for path in official::FILES.map(|name| format!("{dir}/{name}")) {
        match from.dir.read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            content => to.write(&path, content.context(from.path.join(&path).display())?)?,
        }
    }
    Ok(())
}

/// What the first part records, with the tasks, environments and options of the others.
fn joined_inputs(first: &Stored, parts: &[Stored], only: Option<&str>) -> Map<String, Value> {
    let mut inputs = first.inputs.clone();
    inputs.insert("only".into(), json!(only));
    if let Some(Value::Object(options)) = inputs.get_mut("options") {
        options.insert("only".into(), json!(only));
    }
    for table in ["environments", "tasks"] {
        let rows = parts.iter().rev().filter_map(|stored| stored.inputs.get(table)?.as_object()).flatten();
        inputs.insert(table.into(), json!(rows.collect::<BTreeMap<_, _>>()));
    }
    let mut others = Vec::new();
    for options in parts.iter().filter_map(|stored| stored.inputs.get("options")) {
        if Some(options) != inputs.get("options") && !others.contains(&options) {
            others.push(options);
        }
    }
    inputs.insert("earlier_options".into(), json!(others));
    inputs.insert(MERGED_FROM.into(), parts.iter().map(|stored| name_of(&stored.path)).collect());
    inputs
}
