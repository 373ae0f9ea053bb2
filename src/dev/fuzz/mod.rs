//! Fuzz targets. Each is a test: `cargo test` gives it a few seeded mutations, and `fuzz/run` hands it to libFuzzer.
#![allow(unexpected_cfgs, reason = "fuzz/run sets `fuzzing`")]

#[cfg(fuzzing)]
mod guided;
mod logs;
mod patches;

#[cfg(fuzzing)]
pub use guided::drive;

/// Gives `target` each example, and then examples with pieces changed, dropped or taken from others.
#[cfg(not(fuzzing))]
pub fn drive(examples: &[Vec<u8>], target: fn(&[u8])) {
    use rand_chacha::rand_core::{RngCore, SeedableRng};

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let mut below = |bound: usize| random.next_u32() as usize % bound.max(1);
    for round in 0..600 {
        let mut input = examples[round % examples.len()].clone();
        for _ in 0..below(8).min(round / examples.len()) {
            let (donor, start, byte) = (&examples[below(examples.len())], below(input.len()), below(256) as u8);
            let (end, piece) = match below(2) {
                0 => (start + 1, vec![byte]),
                _ => (start + below(24), donor.iter().copied().skip(below(donor.len())).take(below(48)).collect()),
            };
            input.splice(start..end.min(input.len()), piece);
        }
        let outcome = std::panic::catch_unwind(|| target(&input));
        assert!(outcome.is_ok(), "the input was {:?}", bstr::BStr::new(&input));
    }
}
