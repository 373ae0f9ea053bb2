//! Kernel objects by id. The ids never come from the guest, so a missing one is our bug.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub struct Id<T>(u64, PhantomData<fn() -> T>);

impl<T> Id<T> {
    pub fn number(self) -> u64 {
        self.0
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

pub struct Table<T> {
    items: BTreeMap<u64, T>,
    /// Ids are never used again, so a stale one cannot name a newer object.
    last: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { items: BTreeMap::new(), last: 0 }
    }
}

impl<T> Table<T> {
    pub fn insert(&mut self, item: T) -> Id<T> {
        self.last += 1;
        self.items.insert(self.last, item);
        Id(self.last, PhantomData)
    }

    pub fn remove(&mut self, id: Id<T>) -> Option<T> {
        self.items.remove(&id.0)
    }

    pub fn get(&self, id: Id<T>) -> Option<&T> {
        self.items.get(&id.0)
    }

    pub fn get_mut(&mut self, id: Id<T>) -> Option<&mut T> {
        self.items.get_mut(&id.0)
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &T> {
        self.items.values()
    }

    /// The oldest item that `matches`.
    pub fn find(&self, matches: impl Fn(&T) -> bool) -> Option<Id<T>> {
        self.items.iter().find(|(_, item)| matches(item)).map(|(id, _)| Id(*id, PhantomData))
    }
}

impl<T> Index<Id<T>> for Table<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        self.get(id).expect("a kernel object outlives what refers to it")
    }
}

impl<T> IndexMut<Id<T>> for Table<T> {
    fn index_mut(&mut self, id: Id<T>) -> &mut T {
        self.get_mut(id).expect("a kernel object outlives what refers to it")
    }
}
