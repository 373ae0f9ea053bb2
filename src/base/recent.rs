//! A cache in memory that keeps what was used last, within a number of bytes.

use std::hash::{Hash, RandomState};
use std::num::NonZeroUsize;

use clru::{CLruCache, WeightScale};

/// Each value is kept with the bytes that it holds outside itself.
pub struct Recent<K, V>(CLruCache<K, (V, usize), RandomState, InBytes>);

struct InBytes;

impl<K, V> WeightScale<K, (V, usize)> for InBytes {
    fn weight(&self, _: &K, (_, bytes): &(V, usize)) -> usize {
        bytes + size_of::<(K, V, usize)>()
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Recent<K, V> {
    pub fn new(bytes: usize) -> Self {
        Self(CLruCache::with_scale(NonZeroUsize::MIN.saturating_add(bytes), InBytes))
    }

    pub fn get(&mut self, key: K) -> Option<V> {
        self.0.get(&key).map(|(value, _)| value.clone())
    }

    pub fn insert(&mut self, key: K, value: V, bytes: usize) -> V {
        // One that is larger than the cache is not kept.
        _ = self.0.put_with_weight(key, (value.clone(), bytes));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_gone_unused_for_longest_makes_room() {
        let mut recent = Recent::new(1000);
        recent.insert('a', 1, 400);
        recent.insert('b', 2, 400);
        recent.get('a');
        recent.insert('c', 3, 400);
        assert_eq!(recent.insert('d', 4, 2000), 4);
        assert_eq!(['a', 'b', 'c', 'd'].map(|key| recent.get(key)), [Some(1), None, Some(3), None]);
    }
}
