//! What the runtimes add to CPython.

use super::{PYTHONS, job, output_of, run};
use crate::backend::Ending;
use crate::backend::wasm::runtime::packages;
use crate::dev::shared_store;

/// The last line that importing a project's file prints, and the gaps that it touches.
pub fn importing(python: u8, source: &str) -> (String, Vec<String>) {
    let mut job = job(python, &["python", "-c", "import project; print('fine')"], &[("project.py", source)]);
    job.setup.missing_modules.insert("numpy".into());
    let finished = run(&job);
    (finished.output.to_string().lines().last().unwrap_or_default().to_owned(), Vec::from_iter(finished.gaps))
}

#[test]
fn a_start_from_an_image_is_like_a_plain_one() {
    for python in PYTHONS {
        let finished = run(&job(python, &["python", "checks.py"], &[("checks.py", include_str!("boot_checks.py"))]));
        assert_eq!(finished.ending, Ending::Exited(0), "3.{python}: {}", finished.output);
    }
}

#[test]
fn libc_and_the_standard_modules_work() {
    for python in PYTHONS {
        let finished = run(&job(python, &["python", "checks.py"], &[("checks.py", include_str!("runtime_checks.py"))]));
        assert_eq!((finished.ending, finished.gaps), (Ending::Exited(0), Default::default()), "{}", finished.output);
    }
}

#[test]
fn tls_works_but_is_a_gap_as_it_is_not_openssl() {
    for python in PYTHONS {
        let finished = run(&job(python, &["python", "checks.py"], &[("checks.py", include_str!("tls_checks.py"))]));
        let expected = (Ending::Exited(0), ["module ssl".into()].into());
        assert_eq!((finished.ending, finished.gaps), expected, "{}", finished.output);
    }
}

#[test]
fn what_we_lack_raises_and_is_a_gap() {
    let cases = [
        ("import ctypes; ctypes.CDLL(None).gnu_dev_major", "AttributeError", "symbol gnu_dev_major"),
        (
            r"import ctypes; print('\x7fELF', file=open('a.so', 'w'), flush=True); ctypes.CDLL('./a.so')",
            "OSError",
            "library of machine code",
        ),
        ("import ssl; ssl.MemoryBIO()", "ssl.SSLError", "module ssl"),
        ("import os; os.fork()", "OSError", "call os.fork"),
        ("import numpy", "ModuleNotFoundError", "module numpy"),
        ("import _curses", "ModuleNotFoundError", "module _curses"),
        ("import os; os.sendfile", "AttributeError", "version os.sendfile"),
        ("bytearray(2 ** 40)", "MemoryError", "limit memory"),
    ];
    for python in PYTHONS {
        for (source, error, gap) in cases {
            let (last_line, gaps) = importing(python, source);
            assert!(last_line.starts_with(error), "{source}: {last_line}");
            assert!(gaps.len() == 1 && gaps[0].starts_with(gap), "{source}: {gaps:?}");
        }
        for harmless in ["import nothing_anywhere", "import ctypes; ctypes.CDLL('libnone.so')"] {
            assert_eq!(importing(python, harmless).1, [""; 0], "{harmless}");
        }
    }
}

#[test]
fn pillow_is_a_package_of_shared_libraries() {
    let source = "import io\nfrom PIL import Image\nfor kind in 'png', 'webp':\n    file = io.BytesIO()\n    \
                  Image.new('RGB', (5, 3), 'red').save(file, kind, lossless=True)\n    \
                  assert Image.open(file).getpixel((4, 2)) == (255, 0, 0)";
    let mut job = job(9, &["python", "-c", source], &[]);
    assert_eq!(run(&job).ending, Ending::Exited(1));
    job.packages = packages::ensure(&shared_store(), job.runtime.python, "pillow").unwrap();
    assert_eq!(output_of(&job), "");
}

#[test]
fn cached_code_warns_and_fails_as_fresh_code_does() {
    let output = |flag, source| {
        run(&job(9, &["python", flag, "-c", "import project"], &[("project.py", source)])).output.to_string()
    };
    assert!(output("-Wdefault", "\n1 is 1").starts_with("/testbed/project.py:2: SyntaxWarning: \"is\" with a literal"));
    assert!(output("-Werror", "\n1 is 1").contains("SyntaxError: \"is\" with a literal"));
    let traceback = output("-B", "def f(): 1 / 0\nf()");
    assert!(traceback.contains("File \"/testbed/project.py\", line 1, in f") && !traceback.contains("importlib"));
}
