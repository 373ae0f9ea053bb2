//! Writing diffs in git's form.

use std::io::Write;

use bstr::BStr;
use diffy::PatchFormatter;
use flate2::write::ZlibEncoder;

use crate::base::{Context, Result};
use crate::tree::git::SHA1;
use crate::tree::{File, Kind};

const BASE85: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BYTES_PER_LINE: usize = 52;

/// The section that turns `before` into `after`, or the two if one is a link and the other is not.
pub fn section(path: &BStr, before: Option<&File>, after: Option<&File>) -> Result<String> {
    if before.zip(after).is_some_and(|(old, new)| (old.kind == Kind::Symlink) != (new.kind == Kind::Symlink)) {
        return Ok(section(path, before, None)? + &section(path, None, after)?);
    }
    let [old_name, new_name] = ["a/", "b/"].map(|side| quoted(side, path));
    let mut text = format!("diff --git {old_name} {new_name}\n");
    text += &match (before.map(mode), after.map(mode)) {
        (None, Some(new)) => format!("new file mode {new}\n"),
        (Some(old), None) => format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    let [old, new] = [before, after].map(|file| file.map_or(&[][..], |file| &file.content));
    if old == new {
        return Ok(text);
    }
    text += &format!("index {}..{}\n", object_id(before)?, object_id(after)?);
    let as_text = |content| str::from_utf8(content).ok().filter(|text| !text.contains('\0'));
    let Some((old_text, new_text)) = as_text(old).zip(as_text(new)) else {
        return Ok(format!("{text}GIT binary patch\n{}{}", literal(new)?, literal(old)?));
    };
    for (sign, name, file) in [("---", old_name, before), ("+++", new_name, after)] {
        let ending = if name.contains(' ') { "\t" } else { "" };
        text += &file.map_or(format!("{sign} /dev/null\n"), |_| format!("{sign} {name}{ending}\n"));
    }
    let (patch, formatter) =
        (diffy::create_patch(old_text, new_text), PatchFormatter::new().suppress_blank_empty(false));
    text.extend(formatter.fmt_patch(&patch).to_string().split_inclusive('\n').skip(2));
    Ok(text)
}

fn mode(file: &File) -> &'static str {
    match file.kind {
        Kind::Executable => "100755",
        Kind::Symlink => "120000",
        _ => "100644",
    }
}

fn object_id(file: Option<&File>) -> Result<gix::ObjectId> {
    let hash =
        |file: &File| gix::objs::compute_hash(SHA1, gix::objs::Kind::Blob, &file.content).context("hashing a file");
    file.map_or(Ok(SHA1.null()), hash)
}

fn quoted(side: &str, path: &BStr) -> String {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !b"\"\\".contains(byte);
    let spelt = path.iter().map(|byte| if is_plain(byte) { char::from(*byte).into() } else { format!("\\{byte:03o}") });
    let quote = if path.iter().all(is_plain) { "" } else { "\"" };
    format!("{quote}{side}{}{quote}", String::from_iter(spelt))
}

fn literal(content: &[u8]) -> Result<String> {
    let mut deflated = ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    deflated.write_all(content)?;
    let mut text = format!("literal {}\n", content.len());
    for line in deflated.finish()?.chunks(BYTES_PER_LINE) {
        // The letters count the line's bytes from 1.
        text.push(BASE85[9 + line.len()].into());
        for group in line.chunks(4) {
            let word = u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            text.extend((0..5).rev().map(|place| char::from(BASE85[(word / 85u32.pow(place) % 85) as usize])));
        }
        text.push('\n');
    }
    Ok(text + "\n")
}

/// The diff that undoes `diff`, which git has written.
pub fn reversed(diff: &str) -> String {
    const OPPOSITES: [(&str, &str); 4] =
        [("--- ", "+++ "), ("old mode ", "new mode "), ("rename from ", "rename to "), ("new file ", "deleted file ")];
    let (mut lines, mut left) = (Vec::<String>::new(), [0, 0]);
    for line in diff.split_inclusive('\n') {
        if left != [0, 0] {
            let (sign, taken) = match line.as_bytes()[0] {
                b'+' => ("-", [0, 1]),
                b'-' => ("+", [1, 0]),
                b'\\' => ("", [0, 0]),
                _ => ("", [1, 1]),
            };
            left = [0, 1].map(|side| usize::saturating_sub(left[side], taken[side]));
            lines.push(format!("{sign}{}", &line[sign.len()..]));
        } else if let Some((old, (new, rest))) =
            around(line, "@@ -", " +").and_then(|(old, new)| Some((old, new.split_once(' ')?)))
        {
            left = [old, new].map(|range| range.split_once(',').map_or(1, |(_, count)| count.parse().unwrap_or(0)));
            lines.push(format!("@@ -{new} +{old} {rest}"));
        } else if let Some((old, new)) = around(line, "index ", "..") {
            let (new, rest) = new.split_at(new.find([' ', '\r', '\n']).unwrap_or(new.len()));
            lines.push(format!("index {new}..{old}{rest}"));
        } else if let Some((old, new)) = around(line.trim_end(), "diff --git a/", " b/") {
            lines.push(format!("diff --git a/{new} b/{old}\n"));
        } else if let Some((first, second, rest)) =
            OPPOSITES.iter().find_map(|(a, b)| Some((a, b, line.strip_prefix(b)?)))
        {
            let sided = |name: &str, from: &str, to: &str| {
                if *first == "--- " { name.replacen(from, to, 1) } else { name.into() }
            };
            let earlier = lines.pop_if(|last| last.starts_with(first) && *first != "new file ");
            lines.push(format!("{first}{}", sided(rest, "b/", "a/")));
            lines.extend(earlier.map(|earlier| format!("{second}{}", sided(&earlier[first.len()..], "a/", "b/"))));
        } else {
            lines.push(line.strip_prefix("new file ").map_or(line.into(), |rest| format!("deleted file {rest}")));
        }
    }
    lines.concat()
}

fn around<'a>(line: &'a str, start: &str, middle: &str) -> Option<(&'a str, &'a str)> {
    line.strip_prefix(start)?.split_once(middle)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::*;
    use crate::patch::apply;
    use crate::tree::Tree;

    #[test]
    fn a_written_diff_applies_and_its_reverse_undoes_it() {
        let line = prop::sample::select(vec!["a\n", "\n", "-- b\n", "++ c\r\n", "@@ -1 +1 @@\n", "end"]);
        let text = prop::collection::vec(line, 0..12).prop_map(|lines| lines.concat());
        let file = (prop::sample::select(vec![Kind::File, Kind::Executable]), text);
        let file = prop::option::weighted(0.8, file.prop_map(|(kind, text)| File { kind, content: text.into() }));
        let cases = (prop::sample::select(vec!["a/b.py", "with space", "caf\u{e9}"]), file.clone(), file);
        let config = Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let check = |(path, before, after): (&str, Option<File>, Option<File>)| {
            prop_assume!(before != after);
            let diff = section(path.into(), before.as_ref(), after.as_ref()).unwrap();
            let patched = apply(&Tree::of(before.clone().map(|file| (path, file))), &diff).unwrap().unwrap().tree;
            prop_assert_eq!(patched.get(path).unwrap(), after, "{}", diff);
            let restored = apply(&patched, reversed(&diff)).unwrap().unwrap().tree;
            prop_assert_eq!(restored.get(path).unwrap(), before, "{}", reversed(&diff));
            Ok(())
        };
        TestRunner::new(config).run(&cases, check).unwrap();
    }

    #[test]
    fn a_binary_file_is_written_and_a_rename_is_reversed() {
        let [old, new] = [1, 200].map(|step| File::regular(Vec::from_iter((0..999).map(|at| (at * at / step) as u8))));
        let diff = section("f".into(), Some(&old), Some(&new)).unwrap();
        assert_eq!(apply(&Tree::of([("f", old)]), diff).unwrap().unwrap().tree.get("f").unwrap(), Some(new));
        let rename = |from, to| {
            format!("diff --git a/{from} b/{to}\nsimilarity index 100%\nrename from {from}\nrename to {to}\n")
        };
        assert_eq!(reversed(&rename("x", "y")), rename("y", "x"));
    }
}
