//! The arguments that choose tasks.

use std::num::NonZeroUsize;
use std::path::Path;
use std::path::PathBuf;

use crate::base::decode::read_text;
use crate::family::LoadOptions;
use crate::task::BackendKind;
use crate::workflow::TaskFilter;

#[derive(Clone, clap::Args)]
pub struct FilterFlags {
    /// `sample`, `verified`, `lite`, `full`, `pro`, `smith`, `rebench`, a Hugging Face id, or a parquet, JSON, JSONL or CSV file
    pub dataset: String,
    /// Only these tasks, separated by commas or spaces, or those that @FILE lists; may be repeated
    #[arg(short, long = "instance", value_name = "ID", value_parser = ids)]
    pub instances: Vec<Ids>,
    /// Only the tasks that the predictions answer
    #[arg(long)]
    pub answered: bool,
    /// Only this repository's tasks; may be repeated
    #[arg(long = "repo", value_name = "OWNER/NAME")]
    pub repos: Vec<String>,
    /// Only the first N tasks; with -p, the first N that have an answer
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// The split of a dataset given by name
    #[arg(long, default_value = "test", value_name = "NAME")]
    pub split: String,
    /// Only the tasks that need no container (wasm), or only the rest (oci)
    #[arg(long, value_enum, value_name = "BACKEND")]
    pub only: Option<BackendKind>,
    /// For SWE-bench Pro: the run_scripts folder of a clone of its repository
    #[arg(long, value_name = "DIR")]
    pub scripts_dir: Option<PathBuf>,
}

impl From<FilterFlags> for TaskFilter {
    fn from(FilterFlags { dataset, instances, answered, repos, limit, split, only, scripts_dir }: FilterFlags) -> Self {
        Self {
            dataset,
            with: LoadOptions { split, scripts_dir, grades_gold: false },
            instances: instances.concat(),
            answered,
            repos,
            limit,
            only,
        }
    }
}

/// What one `-i` names.
pub type Ids = Vec<String>;

pub fn ids(argument: &str) -> Result<Ids, String> {
    let Some(path) = argument.strip_prefix('@') else {
        return named_in([argument]).ok_or_else(|| "name a task".to_owned());
    };
    let text = read_text(Path::new(path)).map_err(|error| error.to_string())?;
    let lines = text.split(['\n', '\r']).filter_map(|line| line.split('#').next());
    named_in(lines).ok_or_else(|| format!("{path} lists no task; put one id on each line"))
}

/// `None` if there is no id at all, since that would choose every task.
fn named_in<'a>(lines: impl IntoIterator<Item = &'a str>) -> Option<Ids> {
    let words = lines.into_iter().flat_map(|line| line.split(|it: char| it == ',' || it.is_whitespace()));
    Some(words.filter(|word| !word.is_empty()).map(str::to_owned).collect::<Ids>()).filter(|ids| !ids.is_empty())
}
