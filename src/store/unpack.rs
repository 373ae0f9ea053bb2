//! Reading tar and zip files into memory. Nothing is written to the host, so no path can escape.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::Store;
use crate::base::limits::shown_size;
use crate::base::{Context, Result};
use crate::tree::{File, Kind};

/// Stops a decompression bomb well above the size of any real package or compiler.
pub const MOST_UNPACKED: u64 = 2 << 30;
/// What a member counts as besides its content, as in a tar file.
const MEMBER_BYTES: u64 = 512;

impl Store {
    /// The files of a zip or a tar whose paths `keep` accepts. The content tells the format and the compression.
    pub fn unpack(&self, path: &Path, keep: impl Fn(&str) -> bool) -> Result<BTreeMap<BString, File>> {
        let mut input = BufReader::new(fs_err::File::open(path)?);
        let mut output = Unpacked { files: BTreeMap::new(), room: self.most_unpacked, keep: &keep };
        let result = match input.fill_buf()? {
            [b'P', b'K', 3 | 5, ..] => output.zip(input),
            [0x1f, 0x8b, ..] => output.tar(&mut flate2::bufread::MultiGzDecoder::new(input)),
            [0xfd, b'7', b'z', ..] => output.tar(&mut liblzma::bufread::XzDecoder::new(input)),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => {
                output.tar(&mut bzip2::bufread::MultiBzDecoder::new(input))
            }
            _ => output.tar(&mut input),
        };
        let too_large = || format!("it holds more than {} (--max-archive)", shown_size(self.most_unpacked));
        let result = if output.room == 0 { Err(std::io::Error::other(too_large())) } else { result };
        result.context(format_args!("unpacking {}", path.display()))?;
        Ok(output.files)
    }
}

/// The files and links of a plain tar archive that is in memory already.
pub fn files_of_tar(mut tar: &[u8]) -> std::io::Result<BTreeMap<BString, File>> {
    let mut output = Unpacked { files: BTreeMap::new(), room: MOST_UNPACKED + tar.len() as u64, keep: &|_| true };
    output.tar_members(&mut tar).and(Ok(output.files))
}

struct Unpacked<'a> {
    files: BTreeMap<BString, File>,
    room: u64,
    keep: &'a dyn Fn(&str) -> bool,
}

impl Unpacked<'_> {
    /// Long names and members that are not kept expand too, so the whole stream is bounded.
    fn tar(&mut self, input: &mut dyn Read) -> std::io::Result<()> {
        let mut input = input.take(self.room);
        let result = self.tar_members(&mut input);
        self.room = self.room.min(input.limit());
        result
    }

    fn tar_members(&mut self, input: &mut dyn Read) -> std::io::Result<()> {
        for entry in tar::Archive::new(input).entries()? {
            let mut entry = entry?;
            let path = entry.path_bytes().into_owned();
            let target = entry.link_name_bytes().unwrap_or_default().into_owned();
            match entry.header().entry_type() {
                tar::EntryType::Regular | tar::EntryType::Continuous if !path.ends_with(b"/") => {
                    self.add(&path, kind_of(entry.header().mode()? & 0o777), &mut entry)?;
                }
                tar::EntryType::Symlink => self.add(&path, Kind::Symlink, &mut target.as_slice())?,
                tar::EntryType::Link => {
                    if let Some(original) = self.files.get(&relative(&target)?).cloned() {
                        self.add(&path, original.kind, &mut original.content.as_ref())?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn zip(&mut self, input: impl Read + Seek) -> std::io::Result<()> {
        let mut archive = zip::ZipArchive::new(input)?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            if !entry.is_dir() {
                let path = entry.name().to_owned();
                self.add(path.as_bytes(), kind_of(entry.unix_mode().unwrap_or(0)), &mut entry)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &[u8], kind: Kind, input: &mut dyn Read) -> std::io::Result<()> {
        let path = relative(path)?;
        if (self.keep)(&path.to_str_lossy()) {
            let mut content = Vec::new();
            self.room = self.room.saturating_sub(MEMBER_BYTES);
            self.room -= input.take(self.room).read_to_end(&mut content)? as u64;
            if self.room == 0 {
                return Err(std::io::ErrorKind::FileTooLarge.into());
            }
            self.files.insert(path, File { kind, content: content.into() });
        }
        Ok(())
    }
}

fn kind_of(mode: u32) -> Kind {
    match mode {
        _ if mode & 0o170_000 == 0o120_000 => Kind::Symlink,
        _ if mode & 0o100 != 0 => Kind::Executable,
        _ => Kind::File,
    }
}

fn relative(path: &[u8]) -> std::io::Result<BString> {
    let parts: Vec<_> = path.split_str("/").filter(|part| !matches!(*part, b"" | b".")).collect();
    let escapes = path.starts_with(b"/") || parts.iter().any(|part| *part == b"..");
    if escapes || parts.is_empty() || path.contains(&0) {
        return Err(std::io::Error::other(format!("the path {:?} is not inside the archive", path.as_bstr())));
    }
    Ok(bstr::join("/", parts).into())
}
