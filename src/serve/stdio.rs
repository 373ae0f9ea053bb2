//! The streaming grader: an answer on each line in, and one line out for each, as it finishes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{BufRead, Write};
use std::pin::pin;
use std::sync::mpsc::{self, Receiver, SyncSender};

use futures_util::future::{AbortHandle, Abortable};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::request::{Request, Wish};
use crate::base::text::json_line;
use crate::base::{Context, Error, Result};
use crate::family::predictions;
use crate::results::feedback;
use crate::task::{Outcome, SCHEMA};
use crate::workflow::Live;

/// Answers taken and not yet answered, for each worker. More than one, so that a worker's next patch is ready for it.
const OPEN_LINES_PER_WORKER: usize = 2;
/// Lines that cancel or ask have places of their own, so that they get through when all workers are busy.
const OPEN_COMMANDS: usize = 16;

/// The answers that are being graded, each with its id, by line.
type Open = RefCell<BTreeMap<u64, (Value, AbortHandle)>>;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub resolved: usize,
    pub unresolved: usize,
    pub not_graded: usize,
    pub bad_lines: usize,
    pub cancelled: usize,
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
        feedback: Option<String>,
    },
    Error {
        schema: u32,
        error: String,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        cancelled: bool,
    },
    Status {
        schema: u32,
        open_answers: usize,
        most_open_answers: usize,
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
    let [(take_answers, free_answers), (take_commands, free_commands)] =
        [OPEN_LINES_PER_WORKER * live.workers(), OPEN_COMMANDS].map(mpsc::sync_channel);
    let (take_place, free_place, open) =
        ([take_answers, take_commands], [free_answers, free_commands], Open::default());
    let (to_grader, mut requests) = unbounded_channel();
    let (to_writer, replies) = mpsc::channel();
    let (finish, written) = oneshot::channel();
    let only_task = live.only_task();
    std::thread::spawn(move || read(input, only_task.as_deref(), &take_place, &to_grader));
    std::thread::spawn(move || finish.send(write(output, &replies, &free_place)));

    let grading = async move {
        let open = &open;
        let requests = stream::poll_fn(|context| requests.poll_recv(context));
        let answered = requests.map(|request: Result<Request>| {
            let answering = request.map(|request| answer(live, open, request));
            async { Ok::<_, Error>(answering?.await) }
        });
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

/// An answer is open from the call, so that a later line can cancel it before it has begun.
fn answer(live: &Live, open: &Open, Request { id, line, wish }: Request) -> impl Future<Output = Reply> {
    let (handle, registration) = AbortHandle::new_pair();
    match &wish {
        Ok(Wish::Grade { .. }) => _ = open.borrow_mut().insert(line, (id.clone(), handle)),
        Ok(Wish::Cancel(id)) => {
            open.borrow_mut().extract_if(.., |_, (its, _)| its == id).for_each(|(_, (_, it))| it.abort())
        }
        _ => {}
    }
    let error = |error: String, cancelled| Body::Error { schema: SCHEMA, error, cancelled };
    let grading = async move {
        let graded = match wish {
            Ok(Wish::Grade { answer, record: Some(record), .. }) => live.grade_with_record(record, answer).await,
            Ok(Wish::Grade { answer, rivals, .. }) if !rivals.is_empty() && live.is_gold(&answer) => {
                Err(Error::input(predictions::gold_in_place_of_answer(&rivals)))
            }
            Ok(Wish::Grade { answer, .. }) => live.grade(answer).await,
            Ok(Wish::Cancel(_) | Wish::Status) => {
                let (open_answers, most_open_answers) = (open.borrow().len(), OPEN_LINES_PER_WORKER * live.workers());
                return Body::Status { schema: SCHEMA, open_answers, most_open_answers };
            }
            Err(why) => Err(Error::input(why)),
        };
        graded.map_or_else(
            |why| error(why.to_string(), false),
            |(it, log)| Body::Result {
                reward: it.reward(),
                feedback: feedback::of(&it, log.as_deref()),
                outcome: it.into(),
            },
        )
    };
    async move {
        let body =
            Abortable::new(grading, registration).await.unwrap_or_else(|_| error("it was cancelled".into(), true));
        open.borrow_mut().remove(&line);
        Reply { id, line, body }
    }
}

/// Of each pair of places, the first is for answers and the second for commands.
fn read(
    mut input: impl BufRead,
    only_task: Option<&str>,
    take_place: &[SyncSender<()>; 2],
    to_grader: &UnboundedSender<Result<Request>>,
) {
    let mut line = 0;
    while let Some(request) = Request::read(&mut input, &mut line, only_task).context("reading stdin").transpose() {
        let is_command = matches!(request, Ok(Request { wish: Ok(Wish::Cancel(_) | Wish::Status), .. }));
        let is_last = request.is_err();
        if take_place[usize::from(is_command)].send(()).is_err() || to_grader.send(request).is_err() || is_last {
            return;
        }
    }
}

fn write(mut output: impl Write, replies: &Receiver<Reply>, free_place: &[Receiver<()>; 2]) -> Result<Totals> {
    let mut totals = Totals::default();
    for reply in replies {
        let text = json_line(&reply)?;
        output.write_all(text.as_bytes()).and_then(|()| output.flush()).context("writing a result to stdout")?;
        _ = free_place[usize::from(matches!(reply.body, Body::Status { .. }))].recv();
        match reply.body {
            Body::Result { outcome, .. } if outcome.resolved => totals.resolved += 1,
            Body::Result { reward: Some(_), .. } => totals.unresolved += 1,
            Body::Result { .. } => totals.not_graded += 1,
            Body::Error { cancelled: true, .. } => totals.cancelled += 1,
            Body::Error { .. } => totals.bad_lines += 1,
            Body::Status { .. } => {}
        }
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
        assert!(caller.most_open.load(SeqCst) <= 3 * OPEN_LINES_PER_WORKER + 1);
    }
}
