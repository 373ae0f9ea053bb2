//! A list of test names. Tasks of one repository often list nearly its whole suite, so lists can share their text.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

type Block = Arc<[String]>;

#[derive(Clone, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct TestNames(Vec<(Block, Range<usize>)>);

impl TestNames {
    pub fn iter(&self) -> impl Iterator<Item = &String> + Clone {
        self.0.iter().flat_map(|(block, range)| &block[range.clone()])
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|(_, range)| range.len()).sum()
    }
}

impl FromIterator<String> for TestNames {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        let block = Block::from_iter(names);
        Self(vec![(block.clone(), 0..block.len())])
    }
}

impl From<Vec<String>> for TestNames {
    fn from(names: Vec<String>) -> Self {
        Self::from_iter(names)
    }
}

impl<const N: usize> From<[&str; N]> for TestNames {
    fn from(names: [&str; N]) -> Self {
        names.into_iter().map(str::to_owned).collect()
    }
}

impl PartialEq for TestNames {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl std::fmt::Debug for TestNames {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for TestNames {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(Vec::from_iter(self.iter()))
    }
}

/// Where each name was first met.
#[derive(Default)]
pub struct NamePool(HashMap<String, (Block, usize)>);

impl NamePool {
    /// The list as stretches of earlier ones.
    pub fn share(&mut self, names: Vec<String>) -> TestNames {
        let new: Block = names.iter().filter(|name| !self.0.contains_key(*name)).cloned().collect();
        self.0.extend(new.iter().enumerate().map(|(at, name)| (name.clone(), (new.clone(), at))));
        let mut stretches = Vec::<(Block, Range<usize>)>::new();
        for name in names {
            match stretches.last_mut() {
                Some((block, range)) if block.get(range.end) == Some(&name) => range.end += 1,
                _ => stretches.extend(self.0.get(&name).map(|(block, at)| (block.clone(), *at..at + 1))),
            }
        }
        stretches.shrink_to_fit();
        TestNames(stretches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_lacks_a_few_of_an_earlier_ones_names_takes_a_few_stretches() {
        let (mut pool, suite) = (NamePool::default(), Vec::from_iter((0..1000).map(|number| format!("test_{number}"))));
        pool.share(suite.clone());
        let later = [&suite[..10], &["new".into(), "new".into()], &suite[11..500], &suite[502..]].concat();
        let shared = pool.share(later.clone());
        assert_eq!((Vec::from_iter(shared.iter().cloned()), shared.len()), (later, 999));
        assert!(shared.0.len() <= 5, "{}", shared.0.len());
    }
}
