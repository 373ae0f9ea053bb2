//! How long to wait before trying a request again.

use std::time::Duration;

use backon::ExponentialBuilder;

/// For faults that may pass at any moment. Seven pauses from this one add up to about a minute.
pub const SHORT_PAUSE: Duration = Duration::from_millis(350);

/// The pauses between `attempts`. They double from `first`, and each is up to twice as long again at random, so that
/// concurrent requests do not return together.
pub fn pauses(attempts: usize, first: Duration) -> ExponentialBuilder {
    let first = if cfg!(test) { Duration::from_millis(1) } else { first };
    ExponentialBuilder::new().with_max_times(attempts - 1).with_min_delay(first).with_jitter()
}
