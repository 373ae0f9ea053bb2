//! One command in a task's sandbox, set up as the task's tests would be.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bstr::BString;

use super::batch::Answers;
use super::{Driver, TaskFilter};
use crate::backend::{Adjusted, Adjustment, Execution, Form, Request, Role, Streams, Testbed, Work};
use crate::base::text::{nearest, shortened, some_of};
use crate::base::{Error, Result, blocking, locked};
use crate::family::{Patched, Trail, Venue};
use crate::grade::LoadedTask;
use crate::grade::modes::instrument::{self, Instructions};
use crate::task::{Fault, Options, Reason, Task, TimeLimit};

/// A person can press Ctrl-C.
const NO_LIMIT: TimeLimit = TimeLimit::Official(Duration::from_secs(365 * 24 * 3600));

pub struct Exec {
    /// It chooses one task.
    pub filter: TaskFilter,
    /// `None` leaves the bug in.
    pub answers: Option<Answers>,
    pub options: Options,
    /// Expected tests, each by its name or by a part of its name.
    pub tests: Vec<String>,
    /// With `tests`, more arguments for the task's runner. With neither, the task's own test command runs.
    pub command: Vec<String>,
}

/// A command that waits only for its streams.
pub struct Ready {
    on: Box<dyn Testbed>,
    request: Request,
}

impl Ready {
    pub async fn run(self, streams: impl Streams + 'static) -> Result<Execution> {
        self.on.attach(self.request, Box::new(streams)).await.map_err(error_of)
    }
}

impl Exec {
    pub async fn prepare(&self, driver: &Driver) -> Result<Ready> {
        let (loaded, answer) = self.read_inputs(driver).await?;
        let on = driver.pipeline.any_testbed(&loaded, Some(Role::StandIn)).await.ok();
        let Some(on) = on.filter(|on| on.about().form == Form::Command) else {
            let why = loaded.route().lacks().map(|lack| format!(" ({lack})")).unwrap_or_default();
            return Err(Error::input(format!("{} does not run in the sandbox{why}", loaded.task.instance_id)));
        };
        let only = self.tests.iter().map(|test| named_test(&loaded.task, test)).collect::<Result<Vec<_>>>()?;
        let at = driver.pipeline.venue(&*on, &self.options).within(NO_LIMIT);
        let mut request = self.request(&loaded, answer, only, at).await.map_err(error_of)?;
        if let Work::Command(run) = &mut request.work {
            if self.tests.is_empty() && !self.command.is_empty() {
                run.command.clear();
            }
            run.command.extend(self.command.iter().cloned());
            run.watch = None;
        }
        on.ready().await.map_err(error_of)?;
        Ok(Ready { on, request })
    }

    async fn read_inputs(&self, driver: &Driver) -> Result<(Arc<LoadedTask>, Option<BString>)> {
        let (filter, answers, driver) = (self.filter.clone(), self.answers.clone(), driver.clone());
        blocking(move || {
            let dataset = filter.load(&driver.pipeline.store)?;
            let loaded = filter.choose(&dataset, None, |rules| driver.pipeline.load(rules))?.remove(0);
            let Some(answers) = answers else { return Ok((loaded, None)) };
            let given = answers.read(&dataset, &filter.instances, &driver.events)?.unwrap_or_default().answers;
            let id = &loaded.task.instance_id;
            let answer = given.into_iter().find(|answer| answer.instance_id == *id);
            let answer = answer.ok_or_else(|| Error::input(format!("the predictions have no answer to {id}")))?;
            answer.flaw.map_or(Ok((loaded, Some(answer.patch))), |flaw| Err(Error::input(flaw)))
        })
        .await
    }

    /// What grading would ask of the sandbox.
    async fn request(
        &self,
        loaded: &LoadedTask,
        answer: Option<BString>,
        only: Vec<String>,
        at: Venue<'_>,
    ) -> Result<Request, Fault> {
        let patched = match answer.filter(|answer| !answer.is_empty()) {
            Some(answer) => loaded.rules.apply(&answer, self.options.repair, at, &mut Trail::default()).await?,
            None => Patched::Tree(loaded.rules.source(at).await?),
        };
        let listener = Listener::default();
        let on = Adjusted { inner: at.on, by: &listener };
        let at = Venue { on: &on, ..at };
        let declined = if only.is_empty() {
            loaded.rules.test(&patched, at).await
        } else {
            instrument::test(loaded, patched.tree()?.clone(), Instructions { only, ..Default::default() }, at).await
        };
        let heard = locked(&listener.heard).take();
        heard.ok_or_else(|| declined.err().unwrap_or_else(|| Fault::new(Reason::InvalidTask, "the task runs no tests")))
    }
}

/// The expected test of that name, or the only one that has it in its name.
fn named_test(task: &Task, wanted: &str) -> Result<String> {
    let is_word = |name: &&String| name.split([' ', ':', '[']).any(|word| word == wanted);
    let ways: [&dyn Fn(&&String) -> bool; 3] = [&|name| *name == wanted, &is_word, &|name| name.contains(wanted)];
    let found = ways.into_iter().map(|way| Vec::from_iter(task.expected().filter(way))).find(|it| !it.is_empty());
    let listed = |names: &[&String]| some_of(names.iter().map(|name| format!("{:?}", shortened(name, 120))), 3);
    Err(Error::input(match found.as_deref() {
        Some([only]) => return Ok((*only).clone()),
        Some(several) => format!("{wanted:?} could mean {}; give the whole name", listed(several)),
        None => match nearest(wanted, task.expected().map(String::as_str)) {
            Some(name) => format!("the task expects no test {wanted:?}; did you mean {name:?}?"),
            None => format!("the task expects no test {wanted:?}; it has {}", listed(&Vec::from_iter(task.expected()))),
        },
    }))
}

fn error_of(fault: Fault) -> Error {
    if fault.is_the_answers() { Error::input(fault.message) } else { Error::harness(fault.message) }
}

/// Notes the run that a testbed is asked for, and declines it.
#[derive(Default)]
struct Listener {
    heard: Mutex<Option<Request>>,
}

impl Adjustment for Listener {
    fn before_run(&self, request: Request) -> Result<Request, Fault> {
        *locked(&self.heard) = Some(request);
        Err(Fault::new(Reason::BackendFailed, "the run was only noted"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_named_whole_or_by_a_part_that_no_other_has() {
        let names = ["test_a (m.T)", "test_ab (m.T)", "t.py::test_c[1]", "t.py::test_c[2]"];
        let task = Task { fail_to_pass: names.into(), ..Task::default() };
        let named = |wanted| named_test(&task, wanted).map_err(|error| error.to_string());
        assert_eq!(["test_a", "_ab", "c[2]"].map(|part| named(part).unwrap()), [names[0], names[1], names[3]]);
        assert!(named("test_c").unwrap_err().contains("could mean \"t.py::test_c[1]\", \"t.py::test_c[2]\""));
        assert!(named("test_z (m.T)").unwrap_err().contains("did you mean \"test_a (m.T)\""));
    }
}
