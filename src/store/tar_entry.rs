//! Writing the entries of tar archives for containers, in which root owns everything.

use std::path::Path;

use bstr::ByteSlice;
use tar::{Builder, EntryType, Header};

use crate::tree::{File, Kind};

pub fn header(kind: Kind, size: u64, modified: u64) -> Header {
    let (entry_type, mode) = match kind {
        Kind::File => (EntryType::Regular, 0o644),
        Kind::Executable => (EntryType::Regular, 0o755),
        Kind::Symlink => (EntryType::Symlink, 0o777),
        Kind::Dir => (EntryType::Directory, 0o755),
    };
    let mut header = Header::new_gnu();
    header.set_entry_type(entry_type);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(modified);
    header.set_size(if entry_type.is_file() { size } else { 0 });
    header
}

pub fn append(tar: &mut Builder<impl std::io::Write>, path: &Path, file: &File, modified: u64) -> std::io::Result<()> {
    let mut header = header(file.kind, file.content.len() as u64, modified);
    match file.kind {
        Kind::Symlink => tar.append_link(&mut header, path, file.content.to_path_lossy()),
        _ => tar.append_data(&mut header, path, &file.content[..]),
    }
}
