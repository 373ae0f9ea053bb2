//! A run's folder: `results.jsonl`, `inputs.json` and the official files.

pub mod briefs;
mod catalogue;
pub mod evidence;
pub mod excerpt;
pub mod feedback;
mod folder;
pub mod inputs;
pub mod journal;
mod locate;
pub mod official;

pub use self::catalogue::Catalogue;
pub use self::folder::{LOGS, RunFolder, file_name};
pub use self::journal::{RESULTS_FILE, read_results, result_line, results_file};
pub use self::locate::{locate, name_of, runs_in};
