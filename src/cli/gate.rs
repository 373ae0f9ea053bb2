//! The exit status of a finished run, with `--fail-under`.

use super::{Status, say};
use crate::base::Result;
use crate::base::text::counted;
use crate::workflow::batch::Finished;

#[derive(Clone, Copy, clap::Args)]
pub struct Gate {
    /// Exit with status 3 if less than this share of all the selected tasks is resolved
    #[arg(long, value_name = "PERCENT", value_parser = percent, help_heading = "Output")]
    pub fail_under: Option<f64>,
}

impl Gate {
    /// A score that is not final is not held against the gate.
    pub fn status(self, Finished { outcomes, unanswered, unread, .. }: &Finished) -> Status {
        let (resolved, all) = (outcomes.iter().filter(|outcome| outcome.resolved).count(), outcomes.len() + unanswered);
        let score = 100.0 * resolved as f64 / all.max(1) as f64;
        match self.fail_under {
            _ if !outcomes.iter().all(|outcome| outcome.is_graded()) => Status::Incomplete,
            _ if *unread > 0 => {
                say(&format!("{} of the predictions could not be read; see above.", counted(*unread, "record")));
                Status::Incomplete
            }
            Some(least) if score < least => {
                say(&format!("{resolved} of {all} is {score:.2}%, which is under the {least}% of --fail-under."));
                Status::Under
            }
            _ => Status::Done,
        }
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok().filter(|number| (0.0..=100.0).contains(number));
    match number {
        // Whoever writes 0.3 most likely means 30%, and would get a gate that never closes.
        Some(number) if number > 0.0 && number < 1.0 && !text.ends_with('%') => {
            Err("this is a percentage, such as 30; for less than one percent, add the sign, as in 0.5%")
        }
        number => number.ok_or("give a percentage from 0 to 100, such as 30"),
    }
}
