//! Runs a target under libFuzzer, which `fuzz/run` links in.

use std::ffi::{CString, c_char, c_int};
use std::sync::OnceLock;

type Callback = extern "C" fn(*const u8, usize) -> c_int;

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(count: *mut c_int, arguments: *mut *const *const c_char, callback: Callback) -> c_int;
}

static TARGET: OnceLock<fn(&[u8])> = OnceLock::new();

/// A panic cannot unwind out of this, and so aborts, at which libFuzzer saves the input.
extern "C" fn try_input(data: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer passes a buffer of this length, which is not null even when empty.
    TARGET.get().unwrap()(unsafe { std::slice::from_raw_parts(data, length) });
    0
}

/// Ends the process, with a failure at any panic, any input that takes 20 seconds, or 2 GiB of memory.
pub fn drive(examples: &[Vec<u8>], target: fn(&[u8])) {
    TARGET.set(target).unwrap();
    let [seconds, folder] = ["SECONDS", "FOLDER"].map(|name| std::env::var(format!("SWEGRADE_FUZZ_{name}")).unwrap());
    for (number, example) in examples.iter().enumerate() {
        fs_err::write(format!("{folder}/corpus/example-{number}"), example).unwrap();
    }
    let fixed = "fuzz -timeout=20 -rss_limit_mb=2048 -max_len=4096 -print_final_stats=1".split(' ').map(str::to_owned);
    let own = [format!("-max_total_time={seconds}"), format!("-artifact_prefix={folder}/"), format!("{folder}/corpus")];
    let words: Vec<_> = fixed.chain(own).map(|word| CString::new(word).unwrap()).collect();
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
    // SAFETY: the arguments are as `main` has them, and outlive the call.
    std::process::exit(unsafe { LLVMFuzzerRunDriver(&mut (words.len() as c_int), &mut pointers.as_ptr(), try_input) });
}
