//! Which of the witnessed calls are those of a test that the log names.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use super::{Calls, Function, Report};
use crate::judge::Parser;

const MODULE: &str = "<module>";

#[derive(Clone, Copy)]
pub(super) struct Sighting<'a> {
    pub calls: &'a Calls,
    pub function: &'a Function,
}

/// A report, by the names that a log's parser gives the tests.
pub struct Sightings<'a> {
    parser: Parser,
    by_name: BTreeMap<String, Vec<Sighting<'a>>>,
    /// Calls that pytest made with its variable unset, by their names without parameters.
    unlabelled: BTreeMap<String, Vec<Sighting<'a>>>,
    /// Each function, by its name and by its summary.
    defined: BTreeMap<&'a str, Vec<&'a Function>>,
    called: BTreeSet<&'a Function>,
    gaps_of_all: BTreeSet<&'a str>,
}

/// The file, the owner and the function in pytest's `file::Class::function[parameters]`.
pub(super) fn function_of_node(node: &str) -> Option<(&str, &str, &str)> {
    let (file, path) = node.split('[').next()?.split_once("::")?;
    let mut parts = path.rsplit("::").filter(|part| *part != "()");
    let name = parts.next()?;
    Some((file, parts.next().unwrap_or(MODULE), name))
}

impl<'a> Sightings<'a> {
    pub fn of(report: &'a Report, parser: Parser) -> Self {
        let (by_name, unlabelled, defined, called) = Default::default();
        let gaps_of_all = report.gaps_outside.iter().map(String::as_str).collect();
        let mut sightings = Self { parser, by_name, unlabelled, defined, called, gaps_of_all };
        for function in &report.functions {
            for name in [&function.name, &function.summary] {
                sightings.defined.entry(name).or_default().push(function);
            }
        }
        for calls in &report.calls {
            if let Some(function) = report.functions.get(calls.function) {
                sightings.add(Sighting { calls, function });
            }
        }
        sightings
    }

    pub fn gaps_in(&self, test: &str) -> BTreeSet<&'a str> {
        self.of_test(test).into_iter().flat_map(|sighting| &sighting.calls.gaps).map(String::as_str).collect()
    }

    /// The gaps that were met outside any test, and so may have harmed every one.
    pub fn gaps_outside(&self) -> &BTreeSet<&'a str> {
        &self.gaps_of_all
    }

    pub fn saw_start(&self, test: &str) -> bool {
        !self.of_test(test).is_empty()
    }

    /// The files whose code ran as this test.
    pub fn files_of(&self, test: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.of_test(test).into_iter().map(|sighting| sighting.function.file.as_str())
    }

    pub fn saw_return(&self, test: &str) -> bool {
        self.of_test(test).iter().any(|sighting| sighting.calls.returned > 0)
    }

    pub(super) fn is_pytest(&self) -> bool {
        !matches!(self.parser, Parser::Django | Parser::Sympy)
    }

    pub(super) fn of_test(&self, test: &str) -> Vec<Sighting<'a>> {
        if let Some(exact) = self.by_name.get(test) {
            return exact.clone();
        }
        // As in the log, a name that was cut inside its brackets stands for those that it begins.
        let is_cut = test.matches('[').count() > test.matches(']').count();
        let from_here = self.by_name.range::<str, _>((Bound::Included(test), Bound::Unbounded));
        let begun = from_here.take_while(|(name, _)| is_cut && name.starts_with(test)).map(|(_, found)| found);
        let unlabelled = test.split('[').next().and_then(|stem| self.unlabelled.get(stem));
        begun.chain(unlabelled).flatten().copied().collect()
    }

    /// Whether this is the function that the runner's label names: the class's own, or else an inherited one.
    pub(super) fn is_named_function(&self, Sighting { calls, function }: Sighting) -> bool {
        let (file, owner, name) = match (calls.label.node.as_deref().and_then(function_of_node), &calls.label.case) {
            (Some((file, owner, name)), _) => (file.to_owned(), owner, name),
            (None, Some(case)) => {
                let class = case.class.rsplit('.').next().unwrap_or_default();
                (format!("{}.py", case.module.replace('.', "/")), class, case.method.as_str())
            }
            (None, None) => return true,
        };
        let is_at_home = |it: &Function| it.owner == owner && it.file.ends_with(&file);
        function.name == name && (is_at_home(function) || !self.defined_as(name).any(is_at_home))
    }

    /// Whether a function never ran whose name or docstring is all that the log calls this test.
    pub(super) fn has_idle_namesake(&self, test: &str) -> bool {
        self.defined_as(test).any(|function| !self.called.contains(function))
    }

    fn defined_as(&self, name: &str) -> impl Iterator<Item = &'a Function> {
        self.defined.get(name).into_iter().flatten().copied()
    }

    fn add(&mut self, sighting @ Sighting { calls, function }: Sighting<'a>) {
        self.called.insert(function);
        let names = self.names_of(sighting);
        if names.is_empty() {
            self.gaps_of_all.extend(calls.gaps.iter().map(String::as_str));
        }
        if self.is_pytest() && calls.label.node.is_none() && calls.outermost {
            let owner = if function.owner == MODULE { String::new() } else { format!("{}::", function.owner) };
            self.unlabelled.entry(format!("{}::{owner}{}", function.file, function.name)).or_default().push(sighting);
        }
        for name in names {
            self.by_name.entry(name).or_default().push(sighting);
        }
    }

    /// What the log may call the test. There is no name for a function that a test merely calls.
    fn names_of(&self, Sighting { calls, function }: Sighting) -> Vec<String> {
        let stands_for = |name: &str| calls.outermost || function.name == name;
        match (self.parser, &calls.label.node, &calls.label.case) {
            (Parser::Django, _, Some(case)) if stands_for(&case.method) => {
                let (method, class) = (&case.method, format!("{}.{}", case.module, case.class));
                let names = [format!("{method} ({class})"), format!("{method} ({class}.{method})")];
                names.into_iter().chain(Some(function.summary.clone()).filter(|it| !it.is_empty())).collect()
            }
            (Parser::Sympy, ..) if calls.outermost && function.owner == MODULE => vec![function.name.clone()],
            (parser, Some(node), _)
                if self.is_pytest() && function_of_node(node).is_some_and(|it| stands_for(it.2)) =>
            {
                // Through the log's own parser, so that the names are mangled alike.
                let statuses = parser.parse(&parser.passing_line(node));
                statuses.in_order().into_iter().map(|(name, _)| name.to_owned()).collect()
            }
            _ => Vec::new(),
        }
    }
}
