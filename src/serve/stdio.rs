//! The streaming grader: an answer on each line in, and one line out for each, as it finishes.

use std::io::{BufRead, Write};
use std::pin::pin;
use std::sync::mpsc::{self, Receiver, SyncSender};

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::request::Request;
use crate::base::text::json_line;
use crate::base::{Context, Result};
use crate::family::predictions;
use crate::task::{Outcome, SCHEMA};
use crate::workflow::Live;

/// Lines read and not yet answered, for each worker. More than one, so that a worker's next patch is ready for it.
const OPEN_LINES_PER_WORKER: usize = 2;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub resolved: usize,
    pub unresolved: usize,
    pub not_graded: usize,
    pub bad_lines: usize,
}

#[derive(Serialize)]
struct Reply {
    id: Value,
    line: u64,
    #[serde(flatten)]
    body: Body,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body {
    Result {
        #[serde(flatten)]
        outcome: Box<Outcome>,
        reward: Option<f64>,
    },
    Error {
        schema: u32,
        error: String,
    },
}

/// Answers every line of `input`, and returns once it has ended and all replies are written.
///
/// Only so many lines are open at once, so a caller who writes fast or reads slowly is made to wait. Both ends have
/// a thread of their own, so that waiting on either holds up no grading.
pub async fn serve(
    live: &Live,
    input: impl BufRead + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<Totals> {
    let (take_place, free_place) = mpsc::sync_channel(OPEN_LINES_PER_WORKER * live.workers());
    let (to_grader, mut requests) = unbounded_channel();
    let (to_writer, replies) = mpsc::channel();
    let (finish, written) = oneshot::channel();
    let only_task = live.only_task();
    std::thread::spawn(move || read(input, only_task.as_deref(), &take_place, &to_grader));
    std::thread::spawn(move || finish.send(write(output, &replies, &free_place)));

    let grading = async move {
        let requests = stream::poll_fn(|context| requests.poll_recv(context));
        let answered = requests.map(async |request: Result<Request>| Ok(answer(live, request?).await));
        let (mut answered, mut failure) = (pin!(answered.buffer_unordered(usize::MAX)), Ok(()));
        while let Some(reply) = answered.next().await {
            match reply {
                Ok(reply) => _ = to_writer.send(reply),
                // What was read before the input broke is still owed its replies.
                Err(error) => failure = Err(error),
            }
        }
        Ok(failure)
    };
    let (input_ended, totals) = tokio::try_join!(grading, async { written.await.context("writing results")? })?;
    input_ended.map(|()| totals)
}

async fn answer(live: &Live, Request { id, line, answer, rivals }: Request) -> Reply {
    let graded = match answer {
        Ok(answer) if !rivals.is_empty() && live.is_gold(&answer) => Err(predictions::gold_in_place_of_answer(&rivals)),
        Ok(answer) => live.grade(answer).await.map_err(|error| error.to_string()),
        Err(why) => Err(why),
    };
    let body = graded.map_or_else(
        |error| Body::Error { schema: SCHEMA, error },
        |(it, _)| Body::Result { reward: it.reward(), outcome: it.into() },
    );
    Reply { id, line, body }
}

fn read(
    mut input: impl BufRead,
    only_task: Option<&str>,
    take_place: &SyncSender<()>,
    to_grader: &UnboundedSender<Result<Request>>,
) {
    let mut line = 0;
    while take_place.send(()).is_ok() {
        let Some(request) = Request::read(&mut input, &mut line, only_task).context("reading stdin").transpose() else {
            return;
        };
        let is_last = request.is_err();
        if to_grader.send(request).is_err() || is_last {
            return;
        }
    }
}

fn write(mut output: impl Write, replies: &Receiver<Reply>, free_place: &Receiver<()>) -> Result<Totals> {
    let mut totals = Totals::default();
    for reply in replies {
        let text = json_line(&reply)?;
        output.write_all(text.as_bytes()).and_then(|()| output.flush()).context("writing a result to stdout")?;
        *match reply.body {
            Body::Result { outcome, .. } if outcome.resolved => &mut totals.resolved,
            Body::Result { reward: Some(_), .. } => &mut totals.unresolved,
            Body::Result { .. } => &mut totals.not_graded,
            Body::Error { .. } => &mut totals.bad_lines,
        } += 1;
        _ = free_place.recv();
    }
    Ok(totals)
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, ErrorKind, Read};
    use std::sync::Arc;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;
    use crate::grade::Pipeline;
    use crate::store::Store;
    use crate::task::Options;

    /// A caller with endless bad lines, who takes so many replies and then leaves.
    #[derive(Clone, Default)]
    struct Caller {
        open: Arc<AtomicUsize>,
        most_open: Arc<AtomicUsize>,
        replies: usize,
    }

    impl Read for Caller {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.most_open.fetch_max(self.open.fetch_add(1, SeqCst) + 1, SeqCst);
            b"?\n".as_slice().read(buffer)
        }
    }

    impl Write for Caller {
        fn write(&mut self, reply: &[u8]) -> std::io::Result<usize> {
            self.open.fetch_sub(1, SeqCst);
            self.replies = self.replies.checked_sub(1).ok_or(ErrorKind::BrokenPipe)?;
            Ok(reply.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    #[tokio::test]
    async fn reading_waits_for_the_replies_and_stops_when_the_caller_leaves() {
        let cache = tempfile::tempdir().unwrap();
        let store = Store::open(Some(cache.path().into()), true).unwrap();
        let pipeline = Arc::new(Pipeline::new(store, Vec::new(), 3).unwrap());
        let caller = Caller { replies: 500, ..Caller::default() };
        let live = Live::new(pipeline, &[], Options::default());
        let error = serve(&live, BufReader::new(caller.clone()), caller.clone()).await.unwrap_err();
        assert!(error.to_string().starts_with("writing a result to stdout"), "{error}");
        assert!(caller.most_open.load(SeqCst) <= 3 * OPEN_LINES_PER_WORKER);
    }
}
