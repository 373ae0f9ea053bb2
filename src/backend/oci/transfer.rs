//! Getting a script and its files into a container, and files back out.

use std::pin::pin;

use bollard::errors::Error as ApiError;
use bollard::query_parameters::DownloadFromContainerOptions;
use bstr::{BString, ByteSlice};
use futures_util::StreamExt;

use super::engine::{Engine, is_not_found};
use crate::backend::ScriptRun;
use crate::base::limits::Limits;
use crate::base::{Context, Result};
use crate::store::{files_of_tar, tar_entry};
use crate::tree::{File, Kind};

/// What the container's first process runs.
pub const START: &str = "/.swegrade/start.sh";
const SCRIPT: &str = "/.swegrade/script.sh";
/// Few enough for one command line, however long each is.
const PATHS_PER_COMMAND: usize = 100;
/// Room for the headers and padding around one file.
const TAR_OVERHEAD: u64 = 64 << 10;

/// A tar archive to unpack at `/`.
///
/// Its files are dated now and all others keep their dates, so a build tool redoes just what a patch concerns.
pub fn archive(script: &ScriptRun, limits: Limits) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    let is_written = |path: &[u8]| script.files.get(path.as_bstr()).is_some_and(Option::is_some);
    let mut deleted = Vec::new();
    for (path, file) in &script.files {
        let as_folder = BString::from([path.as_slice(), b"/"].concat());
        let mut below = script.files.range(as_folder.clone()..).take_while(|(it, _)| it.starts_with(&as_folder));
        match file {
            Some(file) => append(&mut tar, path, file)?,
            // Unpacking a folder replaces the file or link that has its name, and the other way round.
            None if below.any(|(_, file)| file.is_some()) => {
                append(&mut tar, path, &File { kind: Kind::Dir, content: Default::default() })?;
            }
            None if path.find_iter("/").any(|end| is_written(&path[..end])) => {}
            None => deleted.push(path.as_slice()),
        }
    }
    append(&mut tar, SCRIPT.as_bytes(), &File::regular(script.text.clone()))?;
    append(&mut tar, START.as_bytes(), &File::regular(start(&deleted, limits)))?;
    Ok(tar.into_inner()?)
}

fn append(tar: &mut tar::Builder<Vec<u8>>, path: &[u8], file: &File) -> Result<()> {
    let name = path.strip_prefix(b"/").unwrap_or(path).to_path_lossy();
    let appended = tar_entry::append(tar, &name, file, jiff::Timestamp::now().as_second().unsigned_abs());
    appended.context(format_args!("packing {} for the container", path.as_bstr()))
}

/// Deletes files as git does, with the folders that this empties, and runs the script.
///
/// Standard input closes when swegrade dies, and that ends the script. The last word on standard error tells a script
/// that was killed from a container that was.
fn start(deleted: &[&[u8]], limits: Limits) -> Vec<u8> {
    let quoted = |path: &[u8]| [b" '", &path.replace("'", r"'\''")[..], b"'"].concat();
    let mut text = Vec::new();
    for paths in deleted.chunks(PATHS_PER_COMMAND) {
        text.extend(b"rm -rf --".iter().copied().chain(paths.iter().flat_map(|path| quoted(path))));
        let folders = paths.iter().filter_map(|path| path.rsplit_once_str("/")).flat_map(|(folder, _)| quoted(folder));
        text.extend(b" 2>&1\nrmdir -p --".iter().copied().chain(folders).chain(*b" 2>/dev/null\n"));
    }
    // Few storage drivers can limit a container's disk, so only the size of one file is.
    let kibibytes = (limits.disk / 2).div_ceil(1024);
    let run = format!(
        "ulimit -c 0 -f {kibibytes} 2>/dev/null\n\
         {{ while read -r _; do :; done; kill -KILL 0; }} <&0 &>/dev/null &\n\
         bash {SCRIPT} </dev/null 2>&1\nstatus=$?\necho ended >&2\nexit $status\n"
    );
    [text, run.into_bytes()].concat()
}

pub enum Collected {
    File(BString),
    /// Absent, or not a regular file.
    Nothing,
    TooLarge,
}

pub async fn collect(engine: &Engine, container: &str, path: &str, limit: u64) -> Result<Collected, ApiError> {
    let options = DownloadFromContainerOptions { path: path.to_owned() };
    let mut chunks = pin!(engine.docker().download_from_container(container, Some(options)));
    let mut archive = Vec::new();
    while let Some(chunk) = chunks.next().await {
        match chunk {
            Err(error) if is_not_found(&error) => return Ok(Collected::Nothing),
            chunk => archive.extend_from_slice(&chunk?),
        }
        if archive.len() as u64 > limit.saturating_add(TAR_OVERHEAD) {
            return Ok(Collected::TooLarge);
        }
    }
    // What a folder holds has the folder's name in front.
    Ok(match files_of_tar(&archive)?.pop_first() {
        Some((name, file)) if !name.contains(&b'/') && file.kind != Kind::Symlink => {
            Collected::File(Vec::from(file.content).into())
        }
        _ => Collected::Nothing,
    })
}
