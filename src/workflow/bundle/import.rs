//! Taking a bundle into the cache. Nothing of it is put in place until all of it has been checked.

use std::io::{BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::export::Hashing;
use super::manifest::{MANIFEST, Manifest, Member, Place, SCHEMA, place};
use crate::base::{Context, Error, Result};
use crate::store::{Bucket, Store, pack};

const LONGEST_MANIFEST: u64 = 256 << 20;
const AGAIN: &str = "copy it again, or make it again with `swegrade cache export`";

type Zip = ZipArchive<BufReader<fs_err::File>>;

#[derive(Debug, Serialize)]
pub struct Imported {
    pub members: usize,
    /// The version that made the bundle.
    pub swegrade: String,
}

/// `sha256` is what the whole file must hash to, if the user knows.
pub fn import(store: &Store, file: &Path, sha256: Option<&str>) -> Result<Imported> {
    let refuse = |why: String| Error::input(format!("{}: {why}", file.display()));
    if let Some(expected) = sha256 {
        let actual = crate::store::sha256_of(file).map_err(Error::input)?;
        if !actual.eq_ignore_ascii_case(expected.trim()) {
            return Err(refuse(format!("its SHA-256 is {actual}, not {expected}; {AGAIN}")));
        }
    }
    let mut zip = ZipArchive::new(BufReader::new(fs_err::File::open(file).map_err(Error::input)?))
        .map_err(|error| refuse(format!("not a bundle, or cut short ({error}); {AGAIN}")))?;
    let Manifest { swegrade, members, .. } = manifest(&mut zip).map_err(refuse)?;
    let forbidden = |Member { name, .. }: &Member| {
        let remedy = format!("make it again with this swegrade (it is from {swegrade})");
        refuse(format!("it holds {name:?}, which a bundle may not; {remedy}"))
    };
    let places = members.iter().map(|it| place(&it.name).ok_or_else(|| forbidden(it))).collect::<Result<Vec<_>>>()?;

    fs_err::create_dir_all(store.path(Bucket::Downloads, ""))?;
    let staging = tempfile::tempdir_in(store.path(Bucket::Downloads, ""))?;
    let staged = |number: usize| staging.path().join(number.to_string());
    for (number, member) in members.iter().enumerate() {
        if !extract(&mut zip, member, &staged(number))? {
            return Err(refuse(format!("{} is damaged or missing; nothing was imported; {AGAIN}", member.name)));
        }
        store.progress.report("Checking the bundle", number as u64 + 1, members.len() as u64);
    }
    let cache = cap_std::fs::Dir::open_ambient_dir(store.root(), cap_std::ambient_authority())?;
    let staging = cap_std::fs::Dir::open_ambient_dir(staging.path(), cap_std::ambient_authority())?;
    // Backwards, so that what belongs to an entry, such as `NAME.extras`, is there before `NAME` says that all is.
    for (number, place) in places.into_iter().enumerate().rev() {
        match place {
            Place::Pack(repo) => pack::add(store, repo, &staged(number))?,
            // A running grader may have an entry mapped. Only a dataset's name is meant to move, to its revision.
            Place::Entry(Bucket::Bytecode, name) if store.read(Bucket::Bytecode, name).is_some() => {}
            Place::Entry(bucket, name)
                if ![Bucket::Datasets, Bucket::Bytecode].contains(&bucket) && store.has(bucket, name) => {}
            Place::Entry(bucket, name) => {
                let entry = Path::new(bucket.folder()).join(name);
                store.write_seal(bucket, name, blake3::Hash::from_hex(&members[number].blake3).context(name)?)?;
                let moved = cache
                    .create_dir_all(entry.parent().unwrap_or(&entry))
                    .and_then(|()| staging.rename(number.to_string(), &cache, &entry));
                moved.context(format_args!("writing {}", store.path(bucket, name).display()))?;
            }
        }
        store.progress.report("Importing the bundle", (members.len() - number) as u64, members.len() as u64);
    }
    Ok(Imported { members: members.len(), swegrade })
}

fn manifest(zip: &mut Zip) -> Result<Manifest, String> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }

    let damaged = |error: &dyn std::fmt::Display| format!("its {MANIFEST} is damaged ({error}); {AGAIN}");
    let member = zip.by_name(MANIFEST).map_err(|_| {
        format!("not a bundle, as it has no {MANIFEST}; if this zip file holds the bundle, unpack it first")
    })?;
    let mut text = Vec::new();
    member.take(LONGEST_MANIFEST).read_to_end(&mut text).map_err(|error| damaged(&error))?;
    let Versioned { schema } = serde_json::from_slice(&text).map_err(|error| damaged(&error))?;
    if schema != SCHEMA {
        return Err(format!("a bundle of format {schema}, and this swegrade reads {SCHEMA}; upgrade it"));
    }
    serde_json::from_slice(&text).map_err(|error| damaged(&error))
}

/// Whether the member is as the manifest says. An error is the cache's trouble, and not the bundle's.
fn extract(zip: &mut Zip, member: &Member, to: &Path) -> Result<bool> {
    let Ok(content) = zip.by_name(&member.name) else { return Ok(false) };
    let mut content = content.take(member.size.saturating_add(1));
    let (mut copy, mut buffer) = (Hashing(fs_err::File::create(to)?, blake3::Hasher::new()), [0; 1 << 16]);
    loop {
        match content.read(&mut buffer) {
            Ok(0) => return Ok(copy.1.count() == member.size && copy.1.finalize().to_string() == member.blake3),
            Ok(length) => std::io::Write::write_all(&mut copy, &buffer[..length])?,
            Err(_) => return Ok(false),
        }
    }
}
