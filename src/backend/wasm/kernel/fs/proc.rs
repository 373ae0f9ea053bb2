//! `/proc/self`, which is made anew for the caller whenever a path leads there. The rest of `/proc` is plain files.

use bstr::ByteSlice;

use super::inode::{Content, Node};
use super::{Access, FileSystem, Follow, Ino, ROOT};
use crate::backend::PREFIX;
use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::descriptor::Object;
use crate::backend::wasm::kernel::errno::{ENOENT, Sys};

impl FileSystem {
    /// Sets an entry, reusing its inode, so that asking again and again takes no more memory.
    fn show(&mut self, dir: Ino, name: &str, node: Node, mode: u32) -> Sys<Ino> {
        match self.dir(dir)?.entries.get(name.as_bytes()).copied() {
            Some(ino) if matches!(node, Node::Dir(_)) => Ok(ino),
            Some(ino) => {
                self[ino].node = node;
                Ok(ino)
            }
            None => Ok(self.give(dir, name.as_bytes(), (node, mode), Access::ReadOnly)),
        }
    }
}

/// It is not counted as written, since the guest did not write it.
fn text(bytes: impl Into<Vec<u8>>) -> Content {
    let file = crate::tree::File::regular(bytes.into());
    Content::Pristine(file.content.clone(), file.id())
}

impl Kernel {
    /// Brings `/proc/self` up to date, if `path` may lead there.
    pub fn show_process(&mut self, path: &[u8]) -> Sys<()> {
        if !(path.starts_with(b"/proc") || path.starts_with(b"/dev/fd")) {
            return Ok(());
        }
        let (pid, proc) = (self.thread().pid, self.fs.show(ROOT, "proc", Node::dir(ROOT), 0o555)?);
        // One folder serves every process in turn.
        let former = self.fs.resolve(proc, b"self", Follow::Yes).ok();
        let entries = &mut self.fs.dir(proc)?.entries;
        entries.retain(|_, ino| Some(*ino) != former);
        entries.extend(former.map(|ino| (pid.to_string().into_bytes(), ino)));
        let own = self.fs.show(proc, &pid.to_string(), Node::dir(proc), 0o555)?;
        self.fs.show(proc, "self", Node::Symlink(text(pid.to_string())), 0o777)?;

        let cwd = self.fs.path_of(self.process().cwd).unwrap_or_default();
        for (name, target) in [("cwd", cwd), ("exe", format!("{PREFIX}/bin/python").into()), ("root", "/".into())] {
            self.fs.show(own, name, Node::Symlink(text(target)), 0o777)?;
        }
        for (name, content) in self.process_files() {
            self.fs.show(own, name, Node::File(text(content)), 0o444)?;
        }
        let descriptors = self.fs.show(own, "fd", Node::dir(own), 0o500)?;
        self.fs.descriptors_folder = Some(descriptors);
        self.show_descriptors(descriptors)
    }

    pub(super) fn show_descriptors(&mut self, folder: Ino) -> Sys<()> {
        self.fs.dir(folder)?.entries.clear();
        for fd in Vec::from_iter(self.process().descriptors.keys().copied()) {
            let name = fd.to_string().into_bytes();
            let ino = match self.fs.descriptor_nodes.get(&fd) {
                Some(ino) => *ino,
                None => self.fs.give(folder, &name, (Node::Descriptor(fd), 0o700), Access::Writable),
            };
            self.fs.descriptor_nodes.insert(fd, ino);
            self.fs.dir(folder)?.entries.insert(name, ino);
        }
        Ok(())
    }

    fn process_files(&self) -> [(&'static str, Vec<u8>); 7] {
        let (pid, process) = (self.thread().pid, self.process());
        let ended = |strings: &[Vec<u8>]| strings.iter().flat_map(|string| string.iter().copied().chain([0])).collect();
        let program = process.arguments.first().and_then(|path| path.rsplit_str("/").next()).unwrap_or_default();
        let (name, bytes) = (program[..program.len().min(15)].to_str_lossy(), self.spaces[process.space].bytes());
        let threads = self.threads.values().filter(|thread| thread.pid == pid).count();
        let (parent, group, session, pages) = (process.parent, process.group, process.session, bytes / 4096);
        let sizes = ["VmPeak", "VmSize", "VmHWM", "VmRSS"].map(|field| format!("{field}:\t{:8} kB\n", bytes / 1024));
        let status = format!(
            "Name:\t{name}\nUmask:\t{:04o}\nState:\tR (running)\nTgid:\t{pid}\nPid:\t{pid}\nPPid:\t{parent}\n\
             TracerPid:\t0\nUid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\n{}Threads:\t{threads}\n",
            process.umask,
            sizes.concat(),
        );
        let [own, children] = [process.cpu, process.children_cpu].map(|nanos| nanos / 10_000_000);
        let stat = format!(
            "{pid} ({name}) R {parent} {group} {session} 0 -1 0 0 0 0 0 {own} 0 {children} 0 20 0 {threads} 0 100000 \
             {bytes} {pages}{}\n",
            " 0".repeat(28),
        );
        [
            ("cmdline", ended(&process.arguments)),
            ("comm", format!("{name}\n").into()),
            ("environ", ended(&process.environment)),
            ("mounts", "overlay / overlay rw 0 0\nproc /proc proc rw 0 0\n".into()),
            ("stat", stat.into()),
            ("statm", format!("{pages} {pages} 0 0 0 {pages} 0\n").into()),
            ("status", status.into()),
        ]
    }

    /// The file or folder that `ino` leads to, if it is one of `/proc/self/fd` and there is one.
    pub(super) fn behind_descriptor(&self, ino: Ino) -> Ino {
        let Node::Descriptor(fd) = self.fs[ino].node else { return ino };
        self.file_of(fd).ok().and_then(|file| self.files[file].node()).unwrap_or(ino)
    }

    /// What `readlink` says of a descriptor.
    pub(super) fn descriptor_target(&mut self, fd: u32) -> Sys<Vec<u8>> {
        let id = self.file_of(fd).map_err(|_| ENOENT)?;
        let Some((dir, name)) = self.files[id].opened_as.clone() else {
            return Ok(match self.files[id].object {
                Object::Null => "/dev/null".into(),
                Object::Socket(socket) => format!("socket:[{}]", socket.number()).into(),
                Object::Pipe(pipe) => format!("pipe:[{}]", pipe.number()).into(),
                _ => "pipe:[0]".into(),
            });
        };
        match self.files[id].node() {
            Some(ino) if self.fs[ino].is_dir() => self.fs.path_of(ino),
            ino => {
                let folder = if dir == ROOT { Vec::new() } else { self.fs.path_of(dir)? };
                let is_deleted = ino.is_some_and(|ino| self.fs[ino].links == 0);
                Ok([&folder[..], b"/", &name, if is_deleted { b" (deleted)" } else { b"" }].concat())
            }
        }
    }
}
