//! Any sequence of calls on paths and descriptors, made on a kernel with no guest behind it.
//!
//! A call takes seven bytes of the input: one picks the call, and each of the others an argument of the kind it needs.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;

use super::abi::GuestAddress;
use super::fs::{Follow, ROOT};
use super::{
    Access, BytecodeSource, Call, FileSystem, ImageKind, Kernel, Library, LibrarySource, Next, Output, Program, Terms,
};
use crate::backend::wasm::interface::Interface;
use crate::backend::wasm::memory::PAGE;
use crate::base::Result;
use crate::base::limits::Limits;
use crate::task::TimeLimit;
use crate::tree::{File, Files, Kind, NodeId, Source, archive};

/// Each call's number, and for each argument a letter: descriptor, path, flags, number, buffer, or zero.
const CALLS: &str = "56:dpfn 57:d 63:dbn 64:dbn 34:dpn 35:dpf 36:pdp 37:dpdpf 276:dpdpf 49:p 17:bn 61:dbn 59:bf 24:ddf \
    291:dpfnb 33:dpf 78:dpbn 50:d 23:d 25:dnb 25:dnn 29:dnb 32:dn 43:pb 44:db 45:pn 46:dn 48:dpn 439:dpnf 52:dn 53:dpn \
    54:dpnnf 55:dnn 62:dnnb 65:dbn 66:dbn 67:dbnn 68:dbnn 82:d 166:n 88:dpbf 72:nbbbb 73:bnb 198:nn0 199:nn0b 200:dbn \
    201:d 203:dbn 242:dbbf 206:dbnfbn 207:dbnfbb 210:dn 211:dbf 212:dbf 222:0nnfdn 221:p00 220:0b0000 93:n 261:0nbb \
    1003:pbnbn 1005:db 1006:dbbnb 1007:np 1008:nbn 1009:pb 1011:nnnbb 1012:n";
const PATHS: &str = "a b d d/e d/e/f d/file given loop up . .. / /tmp /tmp/a /testbed /fixed /fixed/file a/ d/. d/.. d/e/../.. \
    /dev/stdout /dev/null /dev/zero /dev/urandom /fixed/python ../../.. a/b //tmp// ";
const FLAGS: [u32; 16] = [
    0,
    1,
    2,
    0o102,
    0o302,
    0o1002,
    0o2001,
    0o4000,
    0x22,
    0x400,
    0x1000,
    0x1100,
    0o20_0000,
    0o40_0100,
    0o1000_0000,
    0o2020_0002,
];
const NUMBERS: [u32; 24] = [
    0,
    1,
    2,
    3,
    4,
    6,
    7,
    8,
    10,
    5,
    13,
    14,
    16,
    0o755,
    1024,
    1031,
    0x541b,
    0x5421,
    70_000,
    1 << 30,
    1 << 31,
    !100,
    !1,
    !0,
];
/// Where the paths lie in the guest's memory, and then a buffer, and then structures for other calls.
const TEXTS: u32 = PAGE;
const BUFFER: u32 = 2 * PAGE;
const STRUCTURES: u32 = 4 * PAGE;

struct NoLibraries;

impl LibrarySource for NoLibraries {
    fn library(&self, _: &[u8], _: bool) -> Result<Result<Arc<Library>, String>> {
        Ok(Err("it is none".into()))
    }
}

/// Takes each file for its own bytecode.
struct NoCompiler;

impl BytecodeSource for NoCompiler {
    fn bytecode(&self, _: NodeId, _: bool, source: &mut dyn FnMut() -> Result<Bytes>) -> Result<Bytes> {
        source()
    }

    fn rewritten(&self, _: NodeId, _: &[u8], source: &mut dyn FnMut() -> Result<Bytes>) -> Result<Bytes> {
        source()
    }

    fn image(&self, _: ImageKind) -> Result<Bytes> {
        Ok([&(6 * PAGE).to_le_bytes()[..], &[1; 2 * PAGE as usize]].concat().into())
    }
}

/// An empty module, marshalled. Two that start on different lines switch late.
fn module(first_line: u32) -> File {
    File::regular([&b"c"[..], &[0; 24], b"N)\0NNNNNN", &first_line.to_le_bytes(), b"z\x02\x02\x01"].concat())
}

static GIVEN: LazyLock<(Arc<Program>, Arc<dyn Files>)> = LazyLock::new(|| {
    let image = tempfile::tempfile().unwrap();
    image.set_len(PAGE.into()).unwrap();
    let link = |target: &'static str| File { kind: Kind::Symlink, content: target.into() };
    let files = [("given", module(2)), ("d/file", File::regular("")), ("loop", link("loop")), ("up", link(".."))];
    let archive = tempfile::NamedTempFile::new().unwrap();
    fs_err::write(&archive, archive::encode(&files.map(|(path, file)| (path.into(), file)).into()).unwrap()).unwrap();
    let interface = Interface { image_address: 6 * PAGE, data_end: 7 * PAGE, ..Interface::default() };
    let program = Program { image, interface, libraries: Box::new(NoLibraries) };
    (Arc::new(program), Source::Archive(archive.path().into()).open().unwrap())
});

fn started() -> Kernel {
    let limits = Limits { memory: 16 << 20, disk: 1 << 20, output: 1 << 20, processes: 4, ..Limits::default() };
    let mut fs = FileSystem::new(limits.disk);
    fs.put(b"/fixed/python", &File::executable("\0asm"), Access::ReadOnly).unwrap();
    fs.put(b"/fixed/file", &File::regular("fixed"), Access::ReadOnly).unwrap();
    fs.add_devices().unwrap();
    fs.add_scratch(b"/tmp", 0o1777).unwrap();
    fs.add_scratch(b"/testbed", 0o777).unwrap();
    fs.watch(b"/testbed").unwrap();
    fs.mount(b"/testbed", GIVEN.1.clone(), Access::Writable).unwrap();
    let terms = Terms { budget: TimeLimit::Ticks(1).into(), limits, seed: 0 };
    let mut kernel = Kernel::new(GIVEN.0.clone(), fs, Output::default(), terms, Some(Box::new(NoCompiler)));
    kernel.set_originals([("/testbed/given".into(), module(1))].into());
    kernel.start_command(&["/fixed/python".into()], &Default::default()).unwrap();
    assert!(resumes(&mut kernel));
    kernel
}

/// Lets some thread run, unless the run has ended. Our own trouble must never be what ends it.
fn resumes(kernel: &mut Kernel) -> bool {
    loop {
        match kernel.schedule().unwrap() {
            Next::End(_) => return false,
            Next::Resume(_) if kernel.leave().is_none() => {}
            Next::Start(..) | Next::Resume(_) => return true,
        }
    }
}

fn argument(kernel: &Kernel, kind: u8, place: u32, choice: u8) -> u32 {
    let pick = |values: &[u32], choice: u8| values[usize::from(choice) % values.len()];
    match kind {
        b'd' => pick(&[-100i32 as u32, 3, 4, 5, 6, 7, 8, 0, 1, 1023, !0], choice),
        b'f' => pick(&FLAGS, choice) | pick(&FLAGS, choice >> 4),
        b'n' => pick(&NUMBERS, choice),
        b'b' if choice < 128 => pick(&[BUFFER, 0, !0, (1 << 31) - 2], choice),
        b'b' => STRUCTURES + u32::from(choice - 128) * 4,
        b'p' => {
            let path =
                PATHS.split(' ').nth(choice.into()).map_or_else(|| "x".repeat(2 * usize::from(choice)), Into::into);
            kernel.store(GuestAddress(TEXTS + place * 1024), format!("{path}\0").as_bytes()).unwrap();
            TEXTS + place * 1024
        }
        _ => 0,
    }
}

fn enter(kernel: &mut Kernel, step: &[u8]) -> Option<u64> {
    static PARSED: LazyLock<Vec<(&str, &str)>> =
        LazyLock::new(|| CALLS.split(' ').filter_map(|call| call.split_once(':')).collect());
    let ((number, kinds), mut args) = (PARSED[usize::from(step[0]) % PARSED.len()], [0; 6]);
    for (place, kind) in kinds.bytes().enumerate() {
        args[place] = i64::from(argument(kernel, kind, place as u32, step[place + 1]) as i32) as u64;
    }
    kernel.enter(Call { number: number.parse().unwrap(), args })
}

fn target(input: &[u8]) {
    let mut kernel = started();
    // The input's end serves also as vectors, addresses, times and locks.
    let word = |byte: &u8| argument(&kernel, b"nnbd"[usize::from(byte >> 6)], 0, *byte);
    kernel.store_ints(GuestAddress(STRUCTURES), &Vec::from_iter(input.iter().rev().take(140).map(word))).unwrap();
    for step in input.chunks_exact(7) {
        if enter(&mut kernel, step).is_none() && !resumes(&mut kernel) {
            break;
        }
    }
    let fixed = kernel.fs.resolve(ROOT, b"/fixed/file", Follow::No).unwrap();
    assert_eq!((kernel.fs.whole(fixed).unwrap(), kernel.fs[fixed].mode), ("fixed".into(), 0o644));
    for pid in Vec::from_iter(kernel.processes.keys().copied()) {
        kernel.signal_process(pid, super::signal::SIGKILL);
    }
    // Only sockets that were sent through themselves can outlive every process.
    if kernel.sockets.values().len() == 0 {
        assert_eq!((kernel.files.values().len(), kernel.pipes.values().len(), kernel.locks.len()), (0, 0, 0));
    }
}

/// Take an image, load the edited module, ask about its lines, and take another image.
const BOOT_AND_SWITCH: [[u8; 7]; 4] =
    [[66, 1, 0, 0, 0, 0, 0], [59, 6, 0, 14, 128, 0, 0], [65, 1, 0, 0, 130, 0, 0], [66, 1, 0, 0, 0, 0, 0]];

#[test]
fn the_target_reaches_an_image_and_a_switch() {
    let mut kernel = started();
    let results = BOOT_AND_SWITCH.map(|step| enter(&mut kernel, &step).unwrap() as i32);
    assert_eq!(results, [0, module(1).content.len() as i32, 1, -libc::EINVAL]);
}

#[test]
fn fuzz_system_calls() {
    let examples: [&[[u8; 7]]; 6] = [
        &BOOT_AND_SWITCH,
        // Make a file, write it, link it, rename it over another, remove it and read it.
        &[
            [0, 0, 0, 3, 13, 0, 0],
            [3, 1, 0, 8, 0, 0, 0],
            [7, 0, 0, 0, 1, 0, 0],
            [8, 0, 1, 0, 6, 0, 0],
            [5, 0, 0, 0, 0, 0, 0],
            [2, 1, 0, 8, 0, 0, 0],
        ],
        // Make a folder, enter it, ask where that is, and list it.
        &[
            [4, 0, 3, 13, 0, 0, 0],
            [9, 3, 0, 0, 0, 0, 0],
            [10, 0, 14, 0, 0, 0, 0],
            [0, 0, 9, 12, 0, 0, 0],
            [11, 1, 0, 14, 0, 0, 0],
        ],
        // Move a read-only folder away.
        &[[8, 0, 15, 0, 0, 0, 0]],
        // Make a named pipe, and open it twice for neither reading nor writing.
        &[[15, 0, 0, 10, 0, 0, 0], [0, 0, 0, 0x21, 0, 0, 0], [0, 0, 0, 0x21, 0, 0, 0]],
        // Make a pipe, write to it, replace one end by the other and close that.
        &[[12, 0, 0, 0, 0, 0, 0], [3, 2, 0, 8, 0, 0, 0], [13, 1, 2, 0, 0, 0, 0], [1, 1, 0, 0, 0, 0, 0]],
    ];
    let every_call = (0..CALLS.split(' ').count() as u8).flat_map(|call| [call, 1, 0, 1, 1, 0, 0]).collect();
    crate::dev::fuzz::drive(
        &Vec::from_iter(examples.map(|calls| calls.concat()).into_iter().chain([every_call])),
        target,
    );
}
