//! Pinned packages, for callers other than a task's own tests.

use super::Environment;
use super::packages::{self, Audience, Pin};
use crate::error::{Error, Result};
use crate::store::{Source, Store};

/// The package `name==version`, laid out as `site-packages` is.
pub fn package(store: &Store, pin: &str) -> Result<Source> {
    let pin = Pin::try_from(pin.to_owned()).map_err(Error::harness)?;
    Ok(packages::ensure(store, &pin, Audience::Tests)?.0)
}

impl Environment {
    /// Every package that the sandbox may install for the task, as `name==version`.
    pub fn pins(&self) -> Vec<String> {
        let pins = self.spec.packages.iter().chain(&self.spec.on_request).chain(self.service_packages());
        pins.map(ToString::to_string).collect()
    }
}
