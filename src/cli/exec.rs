//! `swegrade exec`: one command in a task's sandbox, on this process's own streams.

use std::io::{BufRead, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use encoding_rs::{Decoder, UTF_8};

use super::limits::LimitFlags;
use super::session::Session;
use super::{Globals, Status, say};
use crate::backend::{Ending, Execution, Streams};
use crate::base::text::{escape_controls, escape_lines, some_of};
use crate::base::{Error, Result};
use crate::family::LoadOptions;
use crate::task::{Conditions, Options};
use crate::workflow::TaskFilter;
use crate::workflow::batch::Answers;
use crate::workflow::exec::Exec;

const EXAMPLES: &str = "\
Examples:
  swegrade exec sample -i durations-days -- python                  A prompt, with the bug in
  swegrade exec verified -i ID -p fix.diff --test test_name         One test, under the task's own runner
  swegrade exec verified -i ID --gold -- python -m pdb script.py
  swegrade exec verified -i ID -p fix.diff -- python - < probe.py   A script from this machine

The exit status is the command's.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// `sample`, `verified`, `lite`, `full`, `pro`, a Hugging Face id, or a file
    dataset: String,
    /// The task
    #[arg(short, long, value_name = "ID")]
    instance: String,
    /// Apply this diff, or the task's answer from this file of predictions
    #[arg(short, long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    /// Apply the gold patch
    #[arg(long, conflicts_with = "predictions")]
    gold: bool,
    /// Run this expected test, named whole or in part; may be repeated
    #[arg(long = "test", value_name = "NAME")]
    tests: Vec<String>,
    /// Mend a patch that does not apply as it is
    #[arg(long)]
    repair: bool,
    /// The split of a dataset given by name
    #[arg(long, default_value = "test", value_name = "NAME")]
    split: String,
    /// For SWE-bench Pro: the run_scripts folder of a clone of its repository
    #[arg(long, value_name = "DIR")]
    scripts_dir: Option<PathBuf>,
    /// What to run in /testbed, or with --test, more arguments for the runner [default: the task's tests]
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    limits: LimitFlags,
}

pub fn run(args: Args, globals: &Globals) -> Result<ExitCode> {
    if args.predictions.as_ref().is_some_and(|path| path == super::stream::STDIN) {
        return Err(Error::input("stdin belongs to the command; give -p a file"));
    }
    let exec = Exec {
        filter: TaskFilter {
            dataset: args.dataset,
            with: LoadOptions { split: args.split, scripts_dir: args.scripts_dir, grades_gold: args.gold },
            instances: vec![args.instance],
            repos: Vec::new(),
            answered: false,
            limit: None,
            only: None,
        },
        answers: args.predictions.map(Answers::at).or(args.gold.then_some(Answers::Gold)),
        options: Options {
            repair: args.repair,
            conditions: Conditions { limits: args.limits.into(), ..Conditions::default() },
            ..Options::default()
        },
        tests: args.tests,
        command: args.command,
    };
    let session = Session::new(globals, false)?;
    let (driver, events) = (session.driver(Some(1))?, session.events.clone());
    let work = async {
        let ready = exec.prepare(&driver).await?;
        events.send(crate::workflow::Event::Ended);
        ready.run(OwnStreams::new()).await
    };
    session.until_interrupted(work)?.map_or(Ok(ExitCode::from(Status::Interrupted as u8)), status_of)
}

fn status_of(Execution { output, ending, gaps, .. }: Execution) -> Result<ExitCode> {
    // Only the kernel writes here, to say that the command could not be started.
    if !output.is_empty() {
        say(&escape_lines(output.to_string().trim_end()));
    }
    if !gaps.is_empty() && ending != Ending::Exited(0) {
        say(&format!("note: the command touched what the sandbox lacks: {}", escape_controls(&some_of(gaps, 5))));
    }
    Err(Error::harness(match ending {
        Ending::Exited(status) => return Ok(ExitCode::from(status as u8)),
        Ending::Deadlock => "the command waits for something that can never happen".to_owned(),
        Ending::Limit(name) => format!("the command was stopped at a limit: {name}"),
        Ending::OutOfTime | Ending::WallClock => "the command would have taken over a year".to_owned(),
    }))
}

/// A pipe or a file gets the guest's bytes. A terminal gets text that cannot steer it.
struct OwnStreams {
    /// For stdout and stderr, if they are terminals.
    decoders: [Option<Decoder>; 2],
}

impl OwnStreams {
    fn new() -> Self {
        let are_terminals = [std::io::stdout().is_terminal(), std::io::stderr().is_terminal()];
        Self {
            decoders: are_terminals.map(|is_terminal| is_terminal.then(|| UTF_8.new_decoder_without_bom_handling())),
        }
    }
}

impl Streams for OwnStreams {
    fn read(&mut self, most: usize) -> Vec<u8> {
        let mut line = Vec::new();
        _ = std::io::stdin().lock().take(most as u64).read_until(b'\n', &mut line);
        line
    }

    fn write(&mut self, is_error: bool, bytes: &[u8]) -> bool {
        let text = self.decoders[usize::from(is_error)].as_mut().map(|decoder| {
            let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            _ = decoder.decode_to_string(bytes, &mut text, false);
            escape_lines(&text)
        });
        let stream: &mut dyn Write = if is_error { &mut std::io::stderr() } else { &mut std::io::stdout() };
        stream.write_all(text.as_ref().map_or(bytes, String::as_bytes)).and_then(|()| stream.flush()).is_ok()
    }

    fn is_typed(&self) -> bool {
        std::io::stdin().is_terminal()
    }
}
