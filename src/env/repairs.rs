//! What a record's own `eval_script` does beyond the table, as the repaired records of 5.x do.

use std::collections::BTreeMap;

use super::table::Spec;
use crate::base::hash::short_hash;
use crate::judge::START;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Repairs {
    pub variables: BTreeMap<String, String>,
    /// What it installs besides the project.
    pub requirements: Vec<String>,
}

impl Repairs {
    /// Only unindented lines count, so none is a line of the test patch.
    pub fn of(script: &str, spec: &Spec) -> Self {
        let mut repairs = Self::default();
        let lines = script.lines().take_while(|line| !line.contains(START));
        for line in lines.filter(|line| line.starts_with(['e', 'p']) && !line.contains(['$', '`'])) {
            let words = shlex::split(line).unwrap_or_default();
            match Vec::from_iter(words.iter().map(String::as_str)).as_slice() {
                ["export", settings @ ..] => {
                    let settings = settings.iter().filter_map(|setting| setting.split_once('='));
                    repairs.variables.extend(settings.map(|(name, value)| (name.into(), value.into())));
                }
                ["pip", "install", wanted @ ..] | ["python", "-m", "pip", "install", wanted @ ..] => {
                    let wanted = wanted.iter().filter(|word| !["-q", "--quiet"].contains(word));
                    if wanted.clone().all(|word| word.starts_with(char::is_alphanumeric)) {
                        repairs.requirements.extend(wanted.map(ToString::to_string));
                    }
                }
                _ => {}
            }
        }
        repairs.variables.retain(|name, value| spec.variables.get(name) != Some(value));
        repairs
    }

    /// `None` if there are none.
    pub fn digest(&self) -> Option<String> {
        (*self != Self::default()).then(|| short_hash(format!("{self:?}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_variables_and_named_packages_before_the_tests_count() {
        let spec = Spec { variables: [("KNOWN".into(), "1".into())].into(), ..Spec::default() };
        let script = "export KNOWN=1 NEW='a b'\nexport PATH=$PATH:/x\npython -m pip install -e .[test]\n\
                      pip install -r list.txt\npython -m pip install -q 'pytest<7.2'\n export IN_PATCH=1\n\
                      : '>>>>> Start Test Output'\nexport LATE=1";
        let variables = [("NEW".into(), "a b".into())].into();
        assert_eq!(Repairs::of(script, &spec), Repairs { variables, requirements: vec!["pytest<7.2".into()] });
    }
}
