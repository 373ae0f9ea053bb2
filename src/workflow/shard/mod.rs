//! One run on many machines: splitting its tasks with no talk between them, and joining the results.

mod generated;
pub mod merge;
mod part;
mod split;
mod variables;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::part::{Part, Submitted};
pub use self::split::{Split, weight};
use crate::results::file_name;
use crate::task::BackendKind;

/// More than any cluster needs, and few enough to list.
const MOST_SHARDS: usize = 100_000;

/// One of so many parts of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// From 1.
    index: usize,
    count: usize,
}

impl Shard {
    const WHOLE: Self = Self { index: 1, count: 1 };

    fn new(index: usize, count: usize) -> Result<Self, String> {
        if !(1..=MOST_SHARDS).contains(&count) {
            return Err(format!("there must be from 1 to {MOST_SHARDS} shards"));
        }
        if !(1..=count).contains(&index) {
            return Err(format!("shards count from 1, so these are 1/{count} to {count}/{count}"));
        }
        Ok(Self { index, count })
    }

    /// What `--shard` takes.
    pub fn from_argument(text: &str) -> Result<Self, String> {
        if text == "auto" { variables::detect(|name| std::env::var(name).ok()) } else { text.parse() }
    }

    /// Each shard has a folder of its own, so that all can have the same command line and share a disk.
    pub fn run_id(self, whole: &str, only: Option<BackendKind>) -> String {
        let only = only.map(|only| format!(".{}", only.name())).unwrap_or_default();
        let name = format!("{whole}{only}.shard-{}-of-{}", self.index, self.count);
        // An id that is unfit must still be refused as it was typed.
        if file_name(whole) == whole { file_name(&name) } else { whole.to_owned() }
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.trim().parse().ok().zip(n.trim().parse().ok()));
        numbers.map_or_else(|| Err("give I/N, such as 3/8, or auto".into()), |(index, count)| Self::new(index, count))
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_count_from_one() {
        assert_eq!("8/8".parse(), Ok(Shard { index: 8, count: 8 }));
        assert!("0/8".parse::<Shard>().unwrap_err().contains("1/8 to 8/8"));
        for text in ["", "3", "9/8", "1/0", "-1/8", "1/8/2", "/8", "1/99999999999"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_longest_run_id_still_gives_each_shard_its_own_folder() {
        let long = "r".repeat(120);
        let [first, second] = [1, 2].map(|index| Shard { index, count: 2 }.run_id(&long, None));
        assert!(first != second && file_name(&first) == first);
    }
}
