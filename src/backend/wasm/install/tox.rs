//! What `tox --current-env` would run, worked out from `tox.ini`. In that mode tox installs nothing, and
//! starting it would cost more than most tasks' tests do.

use std::collections::BTreeMap;

use super::command::Command;
use crate::env::command::line;
use crate::env::project::ini;

/// Settings that change what runs, and that only tox itself follows.
const UNFOLLOWED: [&str; 8] =
    ["base", "changedir", "change_dir", "commands_pre", "commands_post", "ignore_errors", "ignore_outcome", "platform"];

/// `None` unless `command` runs one tox environment in place and `tox_ini` is plain enough to be sure of.
pub fn resolve(command: &Command, tox_ini: &str) -> Option<Command> {
    let (options, positional) = command.words.split_at(command.words.iter().position(|word| word == "--")?);
    let name = options.iter().find_map(|option| option.strip_prefix("-e"))?;
    if options.first()? != "tox" || !options.iter().any(|option| option == "--current-env") {
        return None;
    }
    let config = ini::parse(tox_ini)?;
    let setting = |key: &str| {
        let sections = [format!("testenv:{name}"), "testenv".to_owned()];
        sections.iter().find_map(|section| config.get(section)?.get(key))
    };
    if UNFOLLOWED.into_iter().any(|key| setting(key).is_some()) {
        return None;
    }
    let positional = line("", positional.get(1..)?);
    let mut variables = command.variables.clone();
    variables.extend(
        [
            ("TOX_ENV_NAME", name),
            ("TOX_WORK_DIR", "/testbed/.tox"),
            ("TOX_ENV_DIR", &format!("/testbed/.tox/{name}")),
            ("PYTHONIOENCODING", "utf-8"),
        ]
        .map(|(variable, value)| (variable.to_owned(), value.to_owned())),
    );
    for assignment in setting("set_env").or(setting("setenv")).into_iter().flat_map(|text| lines_for(text, name)) {
        let (variable, value) = assignment.split_once('=')?;
        variables.insert(variable.trim().to_owned(), substitute(value.trim(), &variables, &positional)?);
    }
    let [only] = &lines_for(setting("commands")?, name)[..] else { return None };
    let words = shlex::split(&substitute(only, &variables, &positional)?)?;
    // A leading `-` or `!` changes the meaning of the exit status.
    words.first().is_some_and(|program| !program.starts_with(['-', '!'])).then_some(Command { variables, words })
}

/// The lines of a setting that hold for the environment `name`, without their conditions.
fn lines_for(text: &str, name: &str) -> Vec<String> {
    let has = |factor: &str| match factor.strip_prefix('!') {
        Some(factor) => !name.split('-').any(|own| own == factor),
        None => name.split('-').any(|own| own == factor),
    };
    let is_condition = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "!,-._".contains(c));
    let joined = text.replace("\\\n", " ");
    let lines = joined.lines().filter_map(|line| match line.split_once(": ") {
        Some((condition, rest)) if is_condition(condition) => {
            condition.split(',').any(|all| all.split('-').all(has)).then_some(rest)
        }
        _ => Some(line),
    });
    lines.filter_map(|line| line.split(" #").next()).map(|line| line.trim().to_owned()).collect()
}

fn substitute(text: &str, variables: &BTreeMap<String, String>, positional: &str) -> Option<String> {
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('{') {
        let (reference, after) = after.split_once('}').filter(|(reference, _)| !reference.contains('{'))?;
        done += before;
        done += match reference.split_once(':').unwrap_or((reference, "")) {
            ("posargs", default) if positional.is_empty() => default,
            ("posargs", _) => positional,
            ("toxinidir" | "tox_root", "") => "/testbed",
            ("envpython" | "env_python", "") => "python",
            ("env", variable) => {
                let (variable, default) = variable.split_once(':').unwrap_or((variable, ""));
                variables.get(variable).map_or(default, String::as_str)
            }
            _ => return None,
        };
        rest = after;
    }
    Some(done + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(tox_ini: &str) -> Option<Command> {
        resolve(&Command::parse("tox --current-env -epy39 -v --", &["a b.py".into()]), tox_ini)
    }

    #[test]
    fn follows_variables_conditions_and_positional_arguments() {
        let command = resolved(
            "[testenv]\nsetenv =\n  WARN = all,ignore::X:y\n  OPTS = {env:OPTS:} --color yes\n  py38: OLD = 1\n\
             commands=\n  !py39: old\n  python -X dev \\\n  -m pytest {posargs}\n[testenv:docs]\ncommands = docs\n",
        )
        .unwrap();
        assert_eq!(command.words, ["python", "-X", "dev", "-m", "pytest", "a b.py"]);
        assert_eq!((&*command.variables["WARN"], &*command.variables["OPTS"]), ("all,ignore::X:y", " --color yes"));
        assert!(!command.variables.contains_key("OLD"));
    }

    #[test]
    fn gives_up_rather_than_guess() {
        for settings in
            ["commands = a\n  b", "commands = a {[x]y}", "commands = a\ncommands_pre = b", "commands = - a", ""]
        {
            assert_eq!(resolved(&format!("[testenv]\n{settings}\n")), None, "{settings}");
        }
    }
}
