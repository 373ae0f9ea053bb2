//! The limit on one run of the tests, as the user states it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::base::Result;

/// Roughly how fast real test suites tick in the sandbox, for estimates only.
pub const TICKS_PER_SECOND: u64 = 1_500_000;
/// A multiple of a very short run would punish a patch for importing one more module.
const FLOOR_TICKS: u64 = 10 * TICKS_PER_SECOND;
const AUTO_FACTOR: f64 = 20.0;
const AUTO_FLOOR_TICKS: u64 = 180_000_000;
/// Time varies where ticks do not, so the backstop keeps well clear of a small multiple.
const LEAST_BACKSTOP_FACTOR: f64 = 10.0;
const LEAST_BACKSTOP: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum TimeLimit {
    /// Time on the official harness. A run that fits in it there fits here.
    Official(Duration),
    /// So much work, counted in Python calls and loop iterations.
    Ticks(u64),
}

impl TimeLimit {
    pub const OFFICIAL: Self = Self::Official(Duration::from_secs(Timeout::OFFICIAL_SECONDS as u64));

    /// The limit as time, for where work is not counted.
    pub fn duration(self) -> Duration {
        match self {
            Self::Official(time) => time,
            Self::Ticks(ticks) => Duration::from_secs(ticks.div_ceil(TICKS_PER_SECOND)),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Timeout {
    /// A generous multiple of gold's work where work is counted, and the official limit elsewhere.
    #[default]
    Auto,
    /// Seconds on the official harness.
    Seconds(u32),
    /// So many times the work that the gold patch's run takes.
    TimesGold(f64),
}

impl Timeout {
    pub const OFFICIAL_SECONDS: u32 = 1800;
    pub const OFFICIAL: Self = Self::Seconds(Self::OFFICIAL_SECONDS);

    pub fn limit(self, gold_ticks: u64) -> TimeLimit {
        match self {
            Self::Seconds(seconds) => TimeLimit::Official(Duration::from_secs(seconds.into())),
            Self::TimesGold(factor) => TimeLimit::Ticks(((gold_ticks as f64 * factor) as u64).max(FLOOR_TICKS)),
            Self::Auto => TimeLimit::Ticks(((gold_ticks as f64 * AUTO_FACTOR) as u64).max(AUTO_FLOOR_TICKS)),
        }
    }

    /// For a multiple, the processor time at which to stop work that counts no ticks. `gold_time` may not be known yet.
    pub fn backstop(self, gold_ticks: u64, gold_time: Option<Duration>) -> Option<Duration> {
        let factor = match self {
            Self::Seconds(_) => return None,
            Self::TimesGold(factor) => factor.max(LEAST_BACKSTOP_FACTOR),
            Self::Auto => AUTO_FACTOR,
        };
        let gold_time = gold_time.unwrap_or_default().max(TimeLimit::Ticks(gold_ticks).duration());
        Some(gold_time.mul_f64(factor).max(self.limit(0).duration()).max(LEAST_BACKSTOP))
    }
}

impl FromStr for Timeout {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let timeout = match text.strip_suffix('x') {
            None if text == "auto" => Some(Self::Auto),
            Some(factor) => factor.parse().ok().filter(|factor| (1.0..=1e6).contains(factor)).map(Self::TimesGold),
            None => text.strip_suffix('s').unwrap_or(text).parse().ok().filter(|&count| count > 0).map(Self::Seconds),
        };
        timeout.ok_or(
            "give auto, whole seconds above 0 such as 1800, or a multiple of gold's cost from 1x up, such as 10x",
        )
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => formatter.write_str("auto"),
            Self::Seconds(seconds) => write!(formatter, "{seconds}"),
            Self::TimesGold(factor) => write!(formatter, "{factor}x"),
        }
    }
}

impl serde::Serialize for Timeout {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Timeout {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_and_multiples_are_read_and_nonsense_is_not() {
        assert_eq!("90".parse(), Ok(Timeout::Seconds(90)));
        assert_eq!("90s".parse(), Ok(Timeout::Seconds(90)));
        assert_eq!("2.5x".parse(), Ok(Timeout::TimesGold(2.5)));
        for text in ["", "0", "-1", "x", "0.5x", "nanx", "infx", "1.5", "5m", "99999999999"] {
            assert!(text.parse::<Timeout>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_default_is_twenty_times_golds_work_or_time_above_a_floor() {
        let (auto, seconds) = ("auto".parse::<Timeout>().unwrap(), |count| Some(Duration::from_secs(count)));
        assert_eq!([1, 10_000_000].map(|ticks| auto.limit(ticks)), [180_000_000, 200_000_000].map(TimeLimit::Ticks));
        assert_eq!([None, seconds(1), seconds(50)].map(|time| auto.backstop(1, time)), [120, 120, 1000].map(seconds));
    }

    #[test]
    fn a_multiple_has_a_floor() {
        assert_eq!(Timeout::TimesGold(10.0).limit(1), TimeLimit::Ticks(FLOOR_TICKS));
        assert_eq!(Timeout::TimesGold(10.0).limit(FLOOR_TICKS), TimeLimit::Ticks(10 * FLOOR_TICKS));
    }
}
