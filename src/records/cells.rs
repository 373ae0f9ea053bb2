//! Reading one cell of a record as what it should be.

use serde::de::DeserializeOwned;

use super::json::{Fields, Json};
use super::literal;
use crate::base::Result;
use crate::base::text::shortened;

/// A short string, in which surrounding spaces mean nothing.
pub fn label(fields: &mut Fields, name: &str) -> Result<Option<String>, String> {
    Ok(fields.text(name)?.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}

/// A list or a mapping, given as such or in a string as JSON or a Python literal. `None` if the cell is empty.
pub fn structure<T: DeserializeOwned>(fields: &mut Fields, name: &str) -> Result<Option<T>, String> {
    let unreadable = |cause: String| format!("`{name}` cannot be read: {}", shortened(&cause, 200));
    let value = match fields.take(name)? {
        None | Some(Json::Null) => return Ok(None),
        Some(Json::Text(text)) if text.trim().is_empty() => return Ok(None),
        Some(Json::Text(text)) => literal::parse(&text).map_err(unreadable)?,
        Some(other) => other.into_value(),
    };
    serde_json::from_value(value).map_err(|error| unreadable(error.to_string()))
}

/// These values become folder names and command arguments.
pub fn check_name(field: &str, value: &str, may_have_slashes: bool) -> Result<(), String> {
    let is_safe = |part: &str| {
        let plain = part.chars().all(|c| c.is_alphanumeric() || "._-+@".contains(c));
        plain && !part.is_empty() && !part.starts_with('-') && !matches!(part, "." | "..")
    };
    if value.len() <= 200 && if may_have_slashes { value.split('/').all(is_safe) } else { is_safe(value) } {
        return Ok(());
    }
    Err(format!(
        "`{field}` is {value:?}, which is not safe as the name of a folder. Use at most 200 letters, digits and \
         `._-+@`, with no `-` first."
    ))
}
