//! Shows a run's events: a progress bar on a terminal, plain lines anywhere else.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{print, say};
use crate::base::Error;
use crate::base::progress::Step;
use crate::base::text::{duration, escape_controls, json_line, shortened, some_of};
use crate::task::Outcome;
use crate::workflow::{Event, Events, Work};

const REDRAW: Duration = Duration::from_millis(200);
/// How often a slow step is mentioned again in a plain log.
const REMINDER: Duration = Duration::from_secs(15);
/// The expected costs count as this many seconds of evidence, so the first result cannot swing the time left.
const PRIOR_SECONDS: f64 = 10.0;

/// With `json`, each result also goes to stdout as a line, and the first failure to write one is kept there.
pub fn events(json: Option<Arc<OnceLock<Error>>>) -> Events {
    let bars = std::io::stderr().is_terminal().then(MultiProgress::new).filter(|bars| !bars.is_hidden());
    let mut display = Display { json, bars, steps: BTreeMap::new(), bar: None, tally: Tally::default() };
    Events::new(move |event| display.show(event))
}

struct Display {
    json: Option<Arc<OnceLock<Error>>>,
    /// `None` when stderr is not a terminal.
    bars: Option<MultiProgress>,
    /// Steps under way: their bars, and when each was last mentioned.
    steps: BTreeMap<String, (Option<ProgressBar>, Instant)>,
    bar: Option<ProgressBar>,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    count: usize,
    done: usize,
    workers: usize,
    cost: f64,
    done_cost: f64,
    done_seconds: f64,
    kinds: BTreeMap<&'static str, usize>,
    running: Vec<String>,
}

impl Tally {
    fn time_left(&self) -> String {
        let pace = (self.done_seconds + PRIOR_SECONDS) / (self.done_cost + PRIOR_SECONDS);
        let busy = self.workers.min(self.count.saturating_sub(self.done)).max(1);
        format!("about {} left", duration((self.cost - self.done_cost).max(0.0) * pace / busy as f64))
    }
}

impl Display {
    fn show(&mut self, event: Event<'_>) {
        match event {
            Event::Step(step) => return self.step(step),
            Event::Notice(text) => self.line(text),
            Event::Kept(outcome) => self.json_line(outcome),
            Event::Began { count, cost, workers } => {
                self.tally = Tally { count, cost, workers, ..Tally::default() };
                self.bar = self.add_bar(count as u64, "{elapsed_precise} [{bar:24}] {pos}/{len} {wide_msg}");
            }
            Event::Started { instance_id } => self.tally.running.push(instance_id.to_owned()),
            Event::Finished { instance_id, cost, seconds, work } => {
                let tally = &mut self.tally;
                if let Some(place) = tally.running.iter().position(|id| id == instance_id) {
                    tally.running.remove(place);
                }
                tally.done += 1;
                tally.done_cost += cost;
                tally.done_seconds += seconds;
                self.finished(instance_id, seconds, work);
            }
            Event::Ended => {
                let steps = std::mem::take(&mut self.steps).into_values().filter_map(|(bar, _)| bar);
                steps.chain(self.bar.take()).for_each(|bar| bar.finish_and_clear());
                // Work that is still winding down must not draw over what is printed next.
                self.bars = None;
            }
        }
        if let Some(bar) = &self.bar {
            let kinds: String = self.tally.kinds.iter().map(|(kind, count)| format!("{count} {kind}, ")).collect();
            bar.set_position(self.tally.done as u64);
            bar.set_message(escape_controls(&format!(
                "{kinds}{}: {}",
                self.tally.time_left(),
                some_of(&self.tally.running, 3)
            )));
        }
    }

    fn finished(&mut self, instance_id: &str, seconds: f64, work: Work<'_>) {
        let (kind, text) = match work {
            Work::Graded(outcome) => {
                self.json_line(outcome);
                let kind = match outcome {
                    Outcome { resolved: true, .. } => "resolved",
                    _ if outcome.is_graded() => "unresolved",
                    _ => "not graded",
                };
                (kind, format!("{}: {}", answer_name(outcome), verdict(outcome)))
            }
            Work::Calibrated(Ok(measured)) if measured.gold_resolves => {
                let note = if measured.passes_without_fix { ", and passes without the fix" } else { "" };
                ("on wasm", format!("{instance_id}: runs on wasm{note}"))
            }
            Work::Calibrated(Ok(measured)) => ("not on wasm", format!("{instance_id}: {}", measured.lacks)),
            Work::Calibrated(Err(fault)) => ("not measured", format!("{instance_id}: {}", fault.message)),
            Work::Examined { kind, text } => (kind, format!("{instance_id}: {text}")),
            Work::LeftOut => ("left out", format!("{instance_id}: left out by --only")),
        };
        *self.tally.kinds.entry(kind).or_default() += 1;
        let Tally { done, count, .. } = self.tally;
        let left =
            if self.bars.is_none() && done < count { format!("; {}", self.tally.time_left()) } else { "".into() };
        let width = count.to_string().len();
        self.line(&format!("[{done:width$}/{count}] {} ({}{left})", shortened(&text, 600), duration(seconds)));
    }

    fn step(&mut self, Step { label, done, total }: Step<'_>) {
        if done >= total {
            if let Some((Some(bar), _)) = self.steps.remove(label) {
                bar.finish_and_clear();
            }
            return;
        }
        if !self.steps.contains_key(label) {
            let bar = self.add_bar(total, "{elapsed_precise} [{bar:24}] {percent:>2}% {wide_msg}");
            match &bar {
                Some(bar) => bar.set_message(escape_controls(label)),
                None => self.line(&format!("{label}...")),
            }
            self.steps.insert(label.to_owned(), (bar, Instant::now()));
        }
        match self.steps.get_mut(label) {
            Some((Some(bar), _)) => bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            }),
            Some((None, mentioned)) if mentioned.elapsed() > REMINDER => {
                *mentioned = Instant::now();
                self.line(&format!("{label}: {}%", done.saturating_mul(100) / total));
            }
            _ => {}
        }
    }

    fn add_bar(&self, length: u64, template: &str) -> Option<ProgressBar> {
        let style = ProgressStyle::with_template(template).ok()?.progress_chars("=> ");
        let bar = self.bars.as_ref()?.add(ProgressBar::new(length).with_style(style));
        bar.enable_steady_tick(REDRAW);
        Some(bar)
    }

    fn line(&self, text: &str) {
        self.above_bars(|| say(&escape_controls(text)));
    }

    /// The journal has the result too, so the run goes on after a failure, and reports it at the end.
    fn json_line(&self, outcome: &Outcome) {
        if let Some(failure) = &self.json {
            self.above_bars(|| {
                _ = json_line(outcome).and_then(|line| print(&line)).map_err(|error| failure.set(error))
            });
        }
    }

    fn above_bars(&self, write: impl FnOnce()) {
        match &self.bars {
            Some(bars) => bars.suspend(write),
            None => write(),
        }
    }
}

/// Not inert yet.
pub fn answer_name(outcome: &Outcome) -> String {
    let number = if outcome.answer_id == "1" { String::new() } else { format!(" #{}", outcome.answer_id) };
    format!("{} by {}{number}", outcome.instance_id, outcome.model)
}

/// Not inert yet.
pub fn verdict(outcome: &Outcome) -> String {
    match outcome.failure {
        None => "resolved".to_owned(),
        Some(failure) => format!("{} {}", failure.tag(), outcome.reason.as_deref().unwrap_or_default()),
    }
}
