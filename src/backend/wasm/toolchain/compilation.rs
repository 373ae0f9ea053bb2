//! One source file that a guest wants compiled, and the flags that it may choose.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::backend::wasm::runtime::GuestFlags;

/// None of these names a file, or hands an argument on to another part of the compiler.
static ALLOWED: LazyLock<Regex> = LazyLock::new(|| {
    let flags = [
        r"-[DU][A-Za-z_][^\x00]*",
        r"-std=[a-z0-9+]+",
        r"-O[0-3s]",
        r"-fvisibility=(hidden|default)",
        r"-f(no-)?(builtin|exceptions|rtti|signed-char|unsigned-char)",
        r"-Werror=[a-z-]+",
    ];
    Regex::new(&format!("^({})$", flags.join("|"))).unwrap()
});

/// Paths are the guest's, and absolute.
#[derive(Default, Deserialize)]
pub struct Compilation {
    /// The files of `-include`, and then the source.
    pub files: Vec<String>,
    pub folders: Vec<String>,
    pub flags: Vec<String>,
    pub is_cxx: bool,
    /// Headers that the compiler has missed, because macros put their names together.
    pub hints: Vec<String>,
}

impl Compilation {
    /// For a compiler that reads [`Self::text`].
    pub fn arguments(&self, ours: &GuestFlags) -> Result<Vec<String>, String> {
        let is_plain = |path: &&String| path.starts_with('/') && !path.contains(['"', '\\', '\n', '\r', '\0']);
        let odd_path = self.files.iter().chain(&self.folders).find(|path| !is_plain(path));
        if let Some(refused) = self.flags.iter().find(|flag| !ALLOWED.is_match(flag)).or(odd_path) {
            return Err(format!("the sandbox's compiler does not take {refused:?}"));
        }
        let (ours, language) = if self.is_cxx { (&ours.cxx, "-xc++") } else { (&ours.c, "-xc") };
        let folders = self.folders.iter().map(|folder| format!("-I{folder}"));
        Ok(ours.iter().chain(&self.flags).cloned().chain(folders).chain([language.into()]).collect())
    }

    pub fn text(&self) -> String {
        self.files.iter().map(|path| format!("#include \"{path}\"\n")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_that_reach_nothing_of_the_host_are_taken() {
        let ours = GuestFlags::read().unwrap();
        let takes =
            |flag: &str| Compilation { flags: vec![flag.into()], ..Default::default() }.arguments(&ours).is_ok();
        assert!(["-DA=\"b c\"", "-UNDEBUG", "-std=c++11", "-fvisibility=hidden"].into_iter().all(takes));
        for flag in ["-D", "@file", "-Xclang", "-fplugin=a.so", "-o", "-Wp,-MD,a", "-std=c99\n-o", "-fgnu-inline-asm"] {
            assert!(!takes(flag), "{flag}");
        }
        for path in ["a.c", "/a\"\n#embed \"b"] {
            assert!(Compilation { files: vec![path.into()], ..Default::default() }.arguments(&ours).is_err());
        }
    }
}
