//! Seeded comparisons with the real tools: files with repeated lines, diffs made by git or diff, and then damage to both.
//!
//! `SWEGRADE_PATCH_SEEDS=FROM..TO` runs other seeds.

use std::collections::BTreeMap;
use std::ops::Range;

use bstr::{BString, ByteSlice};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::tools::{self, Scratch, Snapshot};
use crate::patch::{self, chain::Method};
use crate::tree::{File, Kind, Tree};

const PATHS: [&str; 9] = [
    "f.py",
    "g.py",
    "src/h.py",
    "src/deep/i.py",
    "with space.py",
    "caf\u{e9}.py",
    "build/out.py",
    "x.log",
    "f.py/inner",
];
const LINES: [&str; 12] = ["x", "x", "y", "z", "", "", "    pass", "\tx = 1", "# note", "-- d", "e ", "return"];

struct Dice(ChaCha8Rng);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit.max(1)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn line(&mut self, ending: &str) -> Vec<u8> {
        let text = if self.one_in(3) { format!("line {}", self.below(30)) } else { self.pick(&LINES).into() };
        (text + ending).into()
    }

    fn file(&mut self) -> File {
        match self.below(24) {
            0 => File { kind: Kind::Symlink, content: self.pick(&["g.py", "src", "missing"]).into() },
            1 => File::regular([vec![0], (0..400).map(|_| self.below(256) as u8).collect()].concat()),
            2 => File::regular(""),
            _ => {
                let (ending, longest) = (if self.one_in(10) { "\r\n" } else { "\n" }, self.pick(&[6, 30, 60]));
                let mut content: Vec<u8> = (0..=self.below(longest)).flat_map(|_| self.line(ending)).collect();
                content.truncate(content.len() - if self.one_in(8) { ending.len() } else { 0 });
                if self.one_in(8) { File::executable(content) } else { File::regular(content) }
            }
        }
    }

    fn edited(&mut self, file: &File) -> File {
        if file.kind == Kind::Symlink {
            return self.file();
        }
        let ending = if file.content.contains_str("\r\n") { "\r\n" } else { "\n" };
        let mut lines: Vec<_> = file.content.lines_with_terminator().map(<[u8]>::to_vec).collect();
        for _ in 0..=self.below(4) {
            let start = self.below(lines.len() + 1);
            let end = lines.len().min(start + self.below(3));
            let added: Vec<_> = (0..self.below(4)).map(|_| self.line(ending)).collect();
            lines.splice(start..end, added);
        }
        File { kind: file.kind, content: lines.concat().into() }
    }

    fn add(&mut self, files: &mut Snapshot, file: File) {
        let path = self.pick(&PATHS);
        let nests =
            |other: &BString| other.starts_with_str(format!("{path}/")) || path.starts_with(&format!("{other}/"));
        files.retain(|other, _| !nests(other));
        files.insert(path.into(), file);
    }

    fn changed(&mut self, before: &Snapshot) -> Snapshot {
        let mut files = before.clone();
        for (path, file) in before.iter().filter(|(path, _)| *path != ".gitignore") {
            let edited = self.edited(file);
            match self.below(20) {
                _ if !files.contains_key(path) => {}
                0 => drop(files.remove(path)),
                1 if edited.kind == Kind::File => drop(files.insert(path.clone(), File::executable(edited.content))),
                2 | 3 => {
                    files.retain(|other, _| other != path || self.one_in(3));
                    let moved = if self.one_in(2) { edited } else { file.clone() };
                    self.add(&mut files, moved);
                }
                4 | 5 => {
                    let new = self.file();
                    self.add(&mut files, new);
                }
                _ => drop(files.insert(path.clone(), edited)),
            }
        }
        files
    }

    /// One of the faults that models, editors and transports put into diffs.
    fn damaged(&mut self, diff: &str) -> String {
        let mut lines: Vec<String> = diff.split_inclusive('\n').map(String::from).collect();
        let at = self.below(lines.len());
        let starting =
            |prefix: &str| -> Vec<usize> { (0..lines.len()).filter(|&it| lines[it].starts_with(prefix)).collect() };
        let (headers, contexts) = (starting("@@ -"), starting(" "));
        match self.below(20) {
            0 => return diff.strip_suffix('\n').unwrap_or(diff).into(),
            1 => return diff.replace('\n', "\r\n"),
            2 => return diff.replace("\r\n", "\n"),
            3 => return diff.lines().map(|line| format!("{}\n", line.trim_end())).collect(),
            4 => return format!("Here is the fix:\n\n```diff\n{diff}```\n"),
            5 => return diff.replace(" a/", " ").replace(" b/", " "),
            6 => return diff.repeat(2),
            7 => return lines.iter().map(|line| format!("  {line}")).collect(),
            8 | 9 => lines.retain(|line| line.starts_with([' ', '+', '-', '@', '\\'])),
            10 => lines.truncate(lines.len().saturating_sub(1 + self.below(4))),
            11 | 12 if !lines.is_empty() => drop(lines.remove(at)),
            13 if !lines.is_empty() => {
                lines.insert(at, self.pick(&["\n", " x\n", "+new\n", "# why\n", "prose\n"]).into())
            }
            14 | 15 if !contexts.is_empty() => lines[self.pick(&contexts)] = " misremembered\n".into(),
            _ if !headers.is_empty() => {
                let header = &mut lines[self.pick(&headers)];
                let numbers: Vec<_> =
                    regex::Regex::new("[0-9]+").unwrap().find_iter(header).map(|it| it.range()).collect();
                let range = numbers[self.below(numbers.len())].clone();
                let number = header[range.clone()].parse::<usize>().unwrap() + self.pick(&[1, 2, 4, 5, 40]);
                header.replace_range(range, &number.saturating_sub(self.pick(&[3, 3, 3, 12])).to_string());
            }
            _ => {}
        }
        lines.concat()
    }
}

struct Case {
    head: Tree,
    files: Snapshot,
    diff: String,
}

fn make_diff(dice: &mut Dice, scratch: &Scratch, before: &Snapshot, after: &Snapshot) -> String {
    let context = dice.pick(&[0, 1, 2, 3, 3, 3, 3, 7]);
    let command = if dice.one_in(6) {
        let within = |folder: &[u8], files: &Snapshot| -> Vec<_> {
            files.iter().map(|(path, file)| ([folder, path].concat().into(), file.clone())).collect()
        };
        scratch.stage(&[within(b"a/", before), within(b"b/", after)].concat().into_iter().collect());
        // GNU patch cannot read back all that `diff -C0` writes.
        format!("diff -rN -{}{context} a b", if context > 0 && dice.one_in(2) { "C" } else { "U" })
    } else {
        scratch.stage(before);
        let first = String::from_utf8(scratch.run("git write-tree").stdout).unwrap();
        scratch.stage(after);
        let options = dice.pick(&["--binary -M", "--binary -C -C", "--binary --no-renames", "-M"]);
        format!("git diff --cached -U{context} {options} {first}")
    };
    scratch.run(&command).stdout.to_str_lossy().into_owned()
}

/// Leaves the case's files staged in `scratch`.
fn generate(dice: &mut Dice, scratch: &Scratch) -> Case {
    let mut before = Snapshot::new();
    for _ in 0..dice.pick(&[1, 1, 2, 3]) {
        let file = dice.file();
        dice.add(&mut before, file);
    }
    if dice.one_in(3) {
        before
            .insert(".gitignore".into(), File::regular(dice.pick(&["build/\n*.log\n", "*.rej\n*.py\n!g.py\n/src\n"])));
    }
    let after = dice.changed(&before);
    let mut diff = make_diff(dice, scratch, &before, &after);
    for _ in 0..dice.pick(&[0, 1, 1, 1, 2]) {
        diff = dice.damaged(&diff);
    }

    // The patch meets the tree it was made from, one that has drifted, or one that has some of its changes already.
    let (mut files, meets) = (before.clone(), dice.below(8));
    for (path, file) in &before {
        match meets {
            0..3 if path != ".gitignore" => drop(files.insert(path.clone(), dice.edited(file))),
            3 if dice.one_in(2) => files.extend(after.get(path).map(|file| (path.clone(), file.clone()))),
            _ => {}
        }
    }
    if meets == 4 {
        files = after.clone();
    }
    // As an image's set-up edits do, some drift leaves the base version in the repository for `--3way`.
    let keeps_base = files.keys().eq(before.keys()) && dice.one_in(2);
    let mut head = Tree::of(if keeps_base { before.clone() } else { files.clone() });
    files.iter().for_each(|(path, file)| head.set(path, Some(file.clone())).unwrap());
    scratch.forget();
    if keeps_base {
        scratch.stage(&before);
    }
    scratch.stage(&files);
    Case { head, files, diff }
}

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("SWEGRADE_PATCH_SEEDS") else { return default };
    let (from, to) = range.split_once("..").expect("SWEGRADE_PATCH_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn the_chain_agrees_with_git_and_gnu_patch() {
    if !tools::are_installed() {
        return;
    }
    let (mut counts, mut differences) = (BTreeMap::new(), Vec::new());
    for seed in seeds(0..300) {
        let scratch = Scratch::new();
        let Case { head, files, diff } = generate(&mut Dice::new(seed), &scratch);
        match scratch.compare(&head, &files, &diff) {
            Ok(method) => *counts.entry(method).or_insert(0) += 1,
            Err(difference) => {
                println!("=== seed {seed}: {difference}--- files\n{files:?}\n--- diff\n{diff}");
                differences.push(seed);
            }
        }
    }
    println!("{counts:?}");
    assert_eq!(differences, [0u64; 0], "these seeds differ");
    let steps = [Method::GitApply, Method::ThreeWay, Method::GnuPatch, Method::AlreadyApplied];
    assert!(steps.map(Some).iter().chain([&None]).all(|step| counts.contains_key(step)), "too tame: {counts:?}");
}

#[test]
fn scrambled_diffs_never_panic_or_leave_the_tree() {
    if !tools::are_installed() {
        return;
    }
    let splinters = [
        "../",
        "/",
        "\"",
        "\\",
        "\0",
        "\r",
        "\n",
        "\t",
        "@@ -",
        "99999999999999999999",
        "0",
        ".git/",
        "*** ",
        "***************\n",
    ];
    for seed in seeds(0..30) {
        let dice = &mut Dice::new(seed);
        let case = generate(dice, &Scratch::new());
        for _ in 0..100 {
            let mut diff = case.diff.clone().into_bytes();
            for _ in 0..=dice.below(4) {
                let start = dice.below(diff.len());
                diff.splice(start..diff.len().min(start + dice.pick(&[0, 1, 2, 30])), dice.pick(&splinters).bytes());
            }
            patch::repair(&case.head, &diff).unwrap();
            let answer = patch::apply(&case.head, &diff).unwrap().map(|applied| applied.tree);
            let diff = diff.to_str_lossy();
            for tree in [answer, patch::apply_tests(&case.head, &diff).unwrap()].into_iter().flatten() {
                let mut parts = tree.edits().keys().flat_map(|path| path.split_str("/"));
                assert!(!parts.any(|part| matches!(part, b"" | b"." | b".." | b".git")), "seed {seed}:\n{diff}");
            }
        }
    }
}
