//! Turning the `packages` of a record's `environment` into pins, whatever form they come in.

use serde_json::{Value, json};

use crate::base::{Error, Result};
use crate::env::{Pin, freeze};
use crate::family::swe_bench::record::created_at;
use crate::records::json::{Fields, Json};
use crate::store::{Store, index};

/// A list of pins is left exactly as it is, since the task's key depends on it.
pub fn pin(store: &Store, record: &mut Fields) -> Result<()> {
    let date = created_at(record.get_mut("created_at").cloned());
    let Some(cell @ Json::Object(_)) = record.get_mut("environment") else { return Ok(()) };
    let mut stated = cell.clone().into_value();
    let texts = match &stated["packages"] {
        Value::String(text) => vec![text.as_str()],
        Value::Array(lines) if let Some(lines) = lines.iter().map(Value::as_str).collect() => lines,
        _ => return Ok(()),
    };
    if stated["packages"].is_array() && texts.iter().all(|line| Pin::try_from((*line).to_owned()).is_ok()) {
        return Ok(());
    }
    let mut listing = freeze::read(texts);
    if stated["python"].is_null() && listing.python.is_some() {
        stated["python"] = json!(listing.python);
    }
    if let Some(loose) = listing.loose.first() {
        let as_of = date.as_deref().and_then(instant).ok_or_else(|| {
            Error::input(format!("`environment`: {loose:?} is not a pin of the form name==version; pin it, or give the record a `created_at` to resolve it as of"))
        })?;
        let (requirements, python) =
            (&[listing.pins, listing.loose].concat(), stated["python"].as_str().unwrap_or_default());
        let pins = index::resolve(store, &index::Question { requirements, python, as_of })?;
        listing.pins =
            pins.map_err(|why| Error::input(format!("`environment`: the packages cannot be resolved: {why}")))?;
    }
    stated["packages"] = json!(listing.pins);
    if listing.is_exported {
        let stated_missing = stated["missing_modules"].as_array().into_iter().flatten().filter_map(Value::as_str);
        listing.missing_modules.extend(stated_missing.map(Into::into));
        (stated["exported"], stated["missing_modules"]) = (json!(true), json!(listing.missing_modules));
    }
    *cell = stated.into();
    Ok(())
}

/// A time with no zone is taken to be in UTC.
fn instant(date: &str) -> Option<jiff::Timestamp> {
    date.parse().ok().or_else(|| jiff::tz::TimeZone::UTC.to_timestamp(date.parse().ok()?).ok())
}
