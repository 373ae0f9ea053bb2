//! What a module offers and what it needs, which is all that the kernel must know to link it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Interface {
    /// The libraries to load first, by file name.
    pub needed: Vec<String>,
    /// Where its initial data begins. That is 0 for a library, whose addresses and slots count from its bases.
    pub image_address: u32,
    /// Where its data ends, with what starts as zero.
    pub data_end: u32,
    pub data_alignment: u32,
    pub imports: Vec<Import>,
    pub symbols: BTreeMap<String, Symbol>,
    /// The type of what it puts in each slot of the table of functions. A function's slot is its address.
    pub slots: Vec<Option<Signature>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Symbol {
    Function { slot: u32 },
    Data { address: u32 },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Import {
    Memory,
    Table,
    StackPointer,
    MemoryBase,
    TableBase,
    /// A weak symbol may be missing.
    Function {
        name: String,
        signature: Signature,
        is_weak: bool,
    },
    Address {
        name: String,
        is_weak: bool,
    },
    /// What `throw` or `longjmp` throws.
    Tag {
        name: String,
    },
}

/// A function's type: a letter for each parameter, a colon, and one for the result if there is one. The letters are
/// `i`, `l`, `f` and `d`, for C's int, long, float and double, and `?` for anything else.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Signature(pub String);

impl Signature {
    pub fn parameters_and_results(&self) -> (&str, &str) {
        self.0.split_once(':').unwrap_or((&self.0, ""))
    }

    /// Whether the two are one type once they are adapted.
    pub fn suits(&self, other: &Self) -> bool {
        let takes_words = |signature: &Self| signature.parameters_and_results().0.chars().all(|it| "il".contains(it));
        self == other || (takes_words(self) && takes_words(other))
    }
}
