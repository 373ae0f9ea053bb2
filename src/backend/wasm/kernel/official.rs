//! What the official images have and a guest lacks. Looking for one is a gap, whether or not the guest minds the error.

use bstr::ByteSlice;

use super::Kernel;
use super::fs::{Follow, ROOT};
use crate::backend::PREFIX;

/// Programs on the official images' path that tests might look for.
const PROGRAMS: &str = "apt apt-get ar as awk base64 bash bzip2 c++ cc chgrp chown cmp comm conda cpp curl dd df diff \
    dpkg du egrep expr fgrep file find g++ gcc getconf getent gpg gunzip gzip install jq ld ldd locale make md5sum \
    mkfifo more mount nice nm nohup objdump od openssl paste patch perl pip pip3 pkg-config printenv ps readelf sed \
    sha1sum sha256sum split sqlite3 ssh stat strings stty su tac tar timeout tput tty wget xargs xz zcat";

/// Each stands also for all that is below it.
const PATHS: &str = "/dev/full /dev/mqueue /dev/ptmx /dev/pts /dev/tty /etc/apt /etc/bash.bashrc /etc/debian_version \
    /etc/fstab /etc/issue /etc/ld.so.cache /etc/ld.so.conf /etc/login.defs /etc/machine-id /etc/mime.types /etc/mtab \
    /etc/nsswitch.conf /etc/pam.d /etc/profile /etc/protocols /etc/shadow /etc/shells /etc/ssl /lib/x86_64-linux-gnu \
    /lib64 /opt/miniconda3/bin /opt/miniconda3/envs/testbed/conda-meta /opt/miniconda3/envs/testbed/include /proc /sys \
    /testbed/.git /usr/include /usr/lib/gcc /usr/lib/locale /usr/lib/python3 /usr/lib/ssl /usr/lib/x86_64-linux-gnu \
    /usr/share/doc /usr/share/i18n /usr/share/terminfo /var/lib/dpkg";

/// How much of a path names its gap, so that a search of many does not crowd out the others.
const NAMED_PARTS: usize = 3;

impl Kernel {
    /// Nothing was found at the absolute `path`.
    pub(super) fn note_missing(&mut self, path: &[u8]) {
        if let Some(name) = [&b"/usr/bin/"[..], b"/bin/"].iter().find_map(|folder| path.strip_prefix(*folder)) {
            let Some(name) = PROGRAMS.split(' ').find(|program| program.as_bytes() == name) else { return };
            if self.fs.resolve(ROOT, format!("{PREFIX}/bin/{name}").as_bytes(), Follow::Yes).is_err() {
                self.record_gap(format!("program {name}"));
            }
            return;
        }
        let is_below =
            |top: &str| path.strip_prefix(top.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'/', ..]));
        if let Some(top) = PATHS.split(' ').find(|top| is_below(top))
            && !self.is_absent_officially(path)
        {
            let parts = top.matches('/').count().max(NAMED_PARTS) + 1;
            self.record_gap(format!("path {}", bstr::join("/", path.split_str("/").take(parts)).to_str_lossy()));
        }
    }

    /// A process or a descriptor that there is not.
    fn is_absent_officially(&self, path: &[u8]) -> bool {
        let parts = Vec::from_iter(path.split_str("/").skip(1));
        let pid = parts.get(1).and_then(|part| part.to_str().ok()?.parse().ok());
        parts[0] == b"proc"
            && (parts.get(2) == Some(&&b"fd"[..])
                || pid.is_some_and(|pid| pid > 1 && !self.processes.contains_key(&pid)))
    }
}
