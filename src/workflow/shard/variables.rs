//! `--shard auto`: the index and count that CI systems and Slurm put in the environment.

use super::Shard;
use crate::base::Result;

/// The variables that hold the index and the count, and the first index.
const SYSTEMS: [(&str, &str, usize); 3] = [
    ("CI_NODE_INDEX", "CI_NODE_TOTAL", 1),
    ("BUILDKITE_PARALLEL_JOB", "BUILDKITE_PARALLEL_JOB_COUNT", 0),
    ("CIRCLE_NODE_INDEX", "CIRCLE_NODE_TOTAL", 0),
];
const SLURM_INDEX: &str = "SLURM_ARRAY_TASK_ID";

pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Result<Shard, String> {
    let number = |name: &str| {
        let text = variable(name).filter(|text| !text.trim().is_empty());
        let parse = |text: String| text.trim().parse::<u32>().map_err(|_| format!("{name} is {text:?}, not a number"));
        text.map(|text| parse(text).map(|number| number as usize)).transpose()
    };
    let required = |name: &str| number(name)?.ok_or_else(|| format!("{name} is not set; give --shard I/N"));
    let mut found = Vec::new();
    for (index_name, count_name, first) in SYSTEMS {
        // GitLab gives a job that is not parallel a count of 1 and no index.
        let alone = (number(count_name)? == Some(1)).then_some(first);
        let Some(index) = number(index_name)?.or(alone) else { continue };
        let shard = Shard::new(index + 1 - first, required(count_name)?);
        found.push((index_name, shard.map_err(|why| format!("{index_name} is {index}, and {why}; give --shard I/N"))?));
    }
    if let Some(index) = number(SLURM_INDEX)? {
        let [first, last, count] = ["MIN", "MAX", "COUNT"].map(|name| required(&format!("SLURM_ARRAY_TASK_{name}")));
        let (first, last, count, step) = (first?, last?, count?, number("SLURM_ARRAY_TASK_STEP")?.unwrap_or(1).max(1));
        let place = |index: usize| index.checked_sub(first).filter(|it| it % step == 0).map(|it| it / step + 1);
        let index = place(index).filter(|_| place(last) == Some(count));
        let index = index.ok_or("this Slurm array is not one range, such as 1-8; give --shard I/N")?;
        found.push((SLURM_INDEX, Shard::new(index, count)?));
    }
    // One system may run inside another, as when a CI job submits an array.
    found.sort_by_key(|(_, shard)| shard.count == 1);
    let Some(&(name, shard)) = found.first() else {
        let systems = "GitLab's `parallel`, a Slurm array, Buildkite's `parallelism` or CircleCI's";
        return Err(format!("this job is not part of {systems}; give --shard I/N"));
    };
    match found.iter().find(|(_, other)| other.count > 1 && *other != shard) {
        Some((other_name, other)) => Err(format!("{name} says {shard} and {other_name} {other}; give --shard I/N")),
        None => Ok(shard),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(variables: &str) -> String {
        let variables = variables.replace("S_", "SLURM_ARRAY_TASK_");
        let variable = |name: &str| variables.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        detect(|name| variable(name).map(str::to_owned)).map_or_else(|why| why, String::from)
    }

    #[test]
    fn each_system_is_read_from_its_own_first_index() {
        let cases = [
            ("CI_NODE_INDEX=1 CI_NODE_TOTAL=4", "1/4"),
            ("CI_NODE_TOTAL=1", "1/1"),
            ("BUILDKITE_PARALLEL_JOB=0 BUILDKITE_PARALLEL_JOB_COUNT=4", "1/4"),
            ("CIRCLE_NODE_INDEX=3 CIRCLE_NODE_TOTAL=4 CI_NODE_INDEX=", "4/4"),
            ("S_ID=0 S_MIN=0 S_MAX=7 S_COUNT=8", "1/8"),
            ("S_ID=8 S_MIN=1 S_MAX=8 S_COUNT=8 S_STEP=1", "8/8"),
            ("S_ID=5 S_MIN=1 S_MAX=7 S_COUNT=4 S_STEP=2 CI_NODE_TOTAL=1", "3/4"),
        ];
        for (variables, shard) in cases {
            assert_eq!(detected(variables), shard, "{variables}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        let cases = [
            ("", "not part of"),
            ("CI_NODE_INDEX=0 CI_NODE_TOTAL=4", "count from 1"),
            ("CI_NODE_INDEX=x", "not a number"),
            ("CIRCLE_NODE_INDEX=1", "CIRCLE_NODE_TOTAL is not set"),
            ("S_ID=2 S_MIN=1 S_MAX=7 S_COUNT=3", "not one range"),
            ("S_ID=2 S_MIN=1 S_MAX=2 S_COUNT=2 CI_NODE_INDEX=1 CI_NODE_TOTAL=3", "CI_NODE_INDEX says 1/3"),
        ];
        for (variables, why) in cases {
            assert!(detected(variables).contains(why), "{variables}: {}", detected(variables));
        }
    }
}
