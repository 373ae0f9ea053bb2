//! SWE-rebench. Its records are SWE-bench's, and each tells its own environment.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::swe_bench::{self, record};
use super::{Family, LoadOptions, Rules};
use crate::env::freeze;
use crate::records::json::Fields;
use crate::records::{label, structure};
use crate::task::{StatedEnvironment, Task};

pub struct Rebench;

/// The other keys say how the image was made, and its pins say what came of that.
#[derive(Deserialize)]
struct InstallConfig {
    python: Option<String>,
    install: Option<Value>,
    test_cmd: Option<Value>,
    log_parser: Option<String>,
    env_vars: Option<BTreeMap<String, Value>>,
}

impl Family for Rebench {
    fn columns(&self) -> &'static [&'static str] {
        &["install_config", "requirements", "docker_image"]
    }

    fn owns(&self, record: &Fields) -> bool {
        record.has("install_config")
    }

    fn read_task(&self, key: Option<String>, fields: &mut Fields, _: &LoadOptions) -> Result<Arc<dyn Rules>, String> {
        let config: InstallConfig =
            structure(fields, "install_config")?.ok_or_else(|| fields.lacks("install_config"))?;
        let exports = [fields.text("requirements")?, fields.text("environment")?];
        let listing = freeze::read(exports.iter().flatten().map(String::as_str));
        // A table's column has every record's variables, and null for those that this one lacks.
        let variables = config.env_vars.into_iter().flatten().filter(|(_, value)| !value.is_null());
        let environment = StatedEnvironment {
            python: listing.python.or(config.python).ok_or("`install_config` names no `python`")?,
            packages: listing.pins,
            test_command: config.test_cmd.and_then(shell_line).ok_or("`install_config` has no `test_cmd`")?,
            variables: variables
                .map(|(name, value)| (name, value.as_str().map_or(value.to_string(), Into::into)))
                .collect(),
            install: config.install.and_then(shell_line),
            exported: true,
            missing_modules: listing.missing_modules,
            ignores_exit_status: true,
            ..StatedEnvironment::default()
        };
        let (image, task) = (label(fields, "docker_image")?, record::task(key, fields)?);
        Ok(swe_bench::rules(Task { image, log_parser: config.log_parser, environment: Some(environment), ..task }))
    }
}

/// A command, or a list of them.
fn shell_line(commands: Value) -> Option<String> {
    let list = || Some(Vec::from_iter(commands.as_array()?.iter().filter_map(Value::as_str)).join(" && "));
    commands.as_str().map(Into::into).or_else(list)
}
