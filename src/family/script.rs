//! What the families share whose scripts apply the answer inside the task's image.

use crate::backend::{Ending, Execution};
use crate::base::text::shortened;
use crate::task::{Fault, Reason};

/// The statuses with which a container's script stops before the tests.
pub const SETUP_FAILED: i32 = 90;
pub const PATCH_REFUSED: i32 = 91;

/// Why a script stopped before the tests, if it did, with the last that it said.
pub fn stopped_early(execution: &Execution) -> Option<Fault> {
    let (reason, what) = match execution.ending {
        Ending::Exited(SETUP_FAILED) => (Reason::SetupFailed, "setting up the task in its image failed"),
        Ending::Exited(PATCH_REFUSED) => (Reason::PatchDidNotApply, "the patch does not apply"),
        _ => return None,
    };
    let output = execution.output.to_string();
    let last = output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no output");
    Some(Fault::new(reason, format!("{what}: {}", shortened(last, 300))))
}

/// A file that the script left, as text.
pub fn collected(execution: &Execution, path: &str) -> Option<String> {
    execution.files.get(path).map(ToString::to_string)
}
