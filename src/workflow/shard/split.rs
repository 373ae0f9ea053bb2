//! Dealing tasks to shards. Only whole numbers and a total order take part, so every machine deals alike.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::Shard;
use crate::grade::{LoadedTask, Route};
use crate::task::BackendKind;

/// Calibrating a task runs its tests with gold and with no patch.
const CALIBRATION_RUNS: usize = 2;

/// The expected milliseconds of grading so many patches. `loaded` must know only the shipped calibration.
pub fn weight(loaded: &LoadedTask, patches: usize, backend: Option<BackendKind>) -> u64 {
    let runs = match (loaded.route(), backend) {
        _ if patches == 0 => 0,
        (Route::Invalid(_) | Route::Nowhere, _) | (Route::Container(_), Some(BackendKind::Wasm)) => 0,
        (Route::Unmeasured, None | Some(BackendKind::Wasm)) => patches + CALIBRATION_RUNS,
        _ => patches,
    };
    ((loaded.cost() * 1000.0) as u64).saturating_mul(runs as u64)
}

pub struct Split {
    /// Each task's shard, from 1, by id.
    shards: BTreeMap<String, usize>,
    /// Each shard's weight.
    loads: Vec<u64>,
}

impl Split {
    /// The heaviest task first, each to the shard that has least so far. `tasks` are ids and weights, in any order.
    pub fn new(mut tasks: Vec<(&str, u64)>, among: Shard) -> Self {
        tasks.sort_unstable_by_key(|&(id, weight)| (Reverse(weight), id));
        let mut lightest: BinaryHeap<_> = (1..=among.count).map(|index| Reverse((0u64, 0usize, index))).collect();
        let mut split = Self { shards: BTreeMap::new(), loads: vec![0; among.count] };
        for (id, weight) in tasks {
            let Some(Reverse((load, held, index))) = lightest.pop() else { break };
            split.loads[index - 1] = load.saturating_add(weight);
            split.shards.insert(id.to_owned(), index);
            lightest.push(Reverse((split.loads[index - 1], held + 1, index)));
        }
        split
    }

    pub fn gives(&self, shard: Shard, instance_id: &str) -> bool {
        self.shards.get(instance_id) == Some(&shard.index)
    }

    /// Equal for two shards only if they agree on who has what.
    pub fn fingerprint(&self) -> String {
        blake3::hash(serde_json::json!(self.shards).to_string().as_bytes()).to_hex()[..16].to_owned()
    }

    /// What a user is told of this shard's share.
    pub fn describe(&self, shard: Shard) -> String {
        let own = self.shards.values().filter(|&&index| index == shard.index).count();
        let total = self.loads.iter().map(|&load| load as f64).sum::<f64>().max(1.0);
        let share = 100.0 * self.loads[shard.index - 1] as f64 / total;
        format!("Shard {shard} has {own} of {} tasks, and {share:.1}% of the expected work.", self.shards.len())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_task_has_one_shard_whatever_the_order_and_no_move_would_help(
            weights in prop::collection::vec(prop_oneof![0..3u64, 0..100_000u64], 0..60),
            count in 1..12usize,
        ) {
            let ids: Vec<_> = (0..weights.len()).map(|number| number.to_string()).collect();
            let tasks: Vec<_> = ids.iter().map(String::as_str).zip(weights).collect();
            let shards: Vec<_> = (1..=count).map(|index| Shard { index, count }).collect();
            let split = Split::new(tasks.clone(), shards[0]);
            let reversed = Split::new(tasks.iter().rev().copied().collect(), shards[count - 1]);
            prop_assert_eq!(split.fingerprint(), reversed.fingerprint());

            let load = |shard: Shard| tasks.iter().filter(|it| split.gives(shard, it.0)).map(|it| it.1).sum::<u64>();
            let least = shards.iter().map(|&shard| load(shard)).min().unwrap();
            for &(id, weight) in &tasks {
                let owners: Vec<_> = shards.iter().filter(|&&shard| split.gives(shard, id)).collect();
                prop_assert_eq!(owners.len(), 1);
                prop_assert!(weight == 0 || load(*owners[0]) <= least + weight);
            }
        }
    }
}
