//! Intervals and tests. The task is always the unit: several answers to one task are not independent.

use serde::Serialize;

/// The standard normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;

/// A share between 0 and 1, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

/// The mean of each task's share of resolving answers, with Wilson's interval.
///
/// A share varies no more than a yes or no with the same mean, so with several answers the interval errs on the wide side.
pub fn mean_share(shares: impl IntoIterator<Item = f64>) -> Option<Estimate> {
    let (sum, tasks) = shares.into_iter().fold((0.0, 0.0), |(sum, tasks), share| (sum + share, tasks + 1.0));
    if tasks == 0.0 {
        return None;
    }
    let rate: f64 = sum / tasks;
    let pull = Z * Z / tasks;
    let centre = (rate + pull / 2.0) / (1.0 + pull);
    let reach = Z * ((rate * (1.0 - rate) + pull / 4.0) / tasks).sqrt() / (1.0 + pull);
    // Rounding must not leave a rate of 0 or 1 outside its own interval.
    let low = if rate == 0.0 { 0.0 } else { centre - reach };
    let high = if rate == 1.0 { 1.0 } else { centre + reach };
    Some(Estimate { rate, low, high })
}

/// The plain mean of independent estimates. Their distances to each bound add in quadrature (the MOVER method).
pub fn equally_weighted(parts: &[Estimate]) -> Option<Estimate> {
    if parts.is_empty() {
        return None;
    }
    let count = parts.len() as f64;
    let rate = parts.iter().map(|part| part.rate).sum::<f64>() / count;
    let reach = |bound: fn(&Estimate) -> f64| {
        parts.iter().map(|part| (bound(part) - part.rate).powi(2)).sum::<f64>().sqrt() / count
    };
    Some(Estimate {
        rate,
        low: (rate - reach(|part| part.low)).max(0.0),
        high: (rate + reach(|part| part.high)).min(1.0),
    })
}

/// The chance that `k` of a task's answers, drawn without replacement, include one that resolves it.
pub fn pass_at(k: usize, resolved: usize, answers: usize) -> f64 {
    let failed = answers - resolved;
    if failed < k {
        return 1.0;
    }
    1.0 - (0..k).map(|drawn| (failed - drawn) as f64 / (answers - drawn) as f64).product::<f64>()
}

/// The two-sided p-value of the exact sign test, which for yes-or-no verdicts is McNemar's exact test.
pub fn sign_test(won: usize, lost: usize) -> f64 {
    if won.abs_diff(lost) <= 1 {
        return 1.0;
    }
    let trials = won + lost;
    // In logarithms, because 2^-trials underflows from about a thousand trials on.
    let mut log_term = -(trials as f64) * std::f64::consts::LN_2;
    let mut tail = log_term.exp();
    for successes in 1..=won.min(lost) {
        log_term += ((trials - successes + 1) as f64 / successes as f64).ln();
        tail += log_term.exp();
    }
    (2.0 * tail).min(1.0)
}

/// Holm's adjustment for making several tests at once, in the order given.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![0.0; p_values.len()];
    let mut highest: f64 = 0.0;
    for (rank, &index) in order.iter().enumerate() {
        highest = highest.max(p_values[index] * (p_values.len() - rank) as f64);
        adjusted[index] = highest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wilson(resolved: usize, tasks: usize) -> Estimate {
        mean_share((0..tasks).map(|task| f64::from(task < resolved))).unwrap()
    }

    #[track_caller]
    fn assert_near(actual: f64, expected: f64, tolerance: f64) {
        assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
    }

    /// The expected values are SciPy's `binomtest(k, n).proportion_ci(method="wilson")`.
    #[test]
    fn intervals_equal_known_values() {
        for (resolved, tasks, low, high) in [
            (81, 263, 0.2553, 0.3662),
            (15, 148, 0.0624, 0.1605),
            (0, 20, 0.0, 0.1611),
            (1, 29, 0.0061, 0.1718),
            (20, 20, 0.8389, 1.0),
        ] {
            let estimate = wilson(resolved, tasks);
            assert_near(estimate.low, low, 5e-5);
            assert_near(estimate.high, high, 5e-5);
        }
        assert_eq!((wilson(0, 7).low, wilson(7, 7).high), (0.0, 1.0));
        assert_eq!(mean_share([]), None);
    }

    /// The mean of p and 1 - q is (1 + p - q) / 2, so its interval follows from Newcombe's for a difference:
    /// 56/70 - 48/80 lies between 0.0524 and 0.3339.
    #[test]
    fn equal_weights_reproduce_the_interval_for_a_difference() {
        let mean = equally_weighted(&[wilson(56, 70), wilson(80 - 48, 80)]).unwrap();
        assert_near(mean.rate, 0.6, 1e-12);
        assert_near(2.0 * mean.low - 1.0, 0.0524, 5e-5);
        assert_near(2.0 * mean.high - 1.0, 0.3339, 5e-5);
        assert_eq!(equally_weighted(&[]), None);
    }

    #[test]
    fn pass_at_k_equals_counting_the_draws() {
        assert_near(pass_at(1, 3, 10), 0.3, 1e-12);
        assert_near(pass_at(5, 3, 10), 1.0 - 21.0 / 252.0, 1e-12);
        assert_eq!((pass_at(8, 3, 10), pass_at(10, 0, 10)), (1.0, 0.0));
    }

    /// The expected values are SciPy's `binomtest(won, won + lost).pvalue`.
    #[test]
    fn sign_test_equals_known_values() {
        assert_near(sign_test(0, 5), 2.0 / 32.0, 1e-15);
        assert_near(sign_test(9, 1), 22.0 / 1024.0, 1e-15);
        assert_near(sign_test(6, 16), 0.052_478_790_283, 1e-11);
        assert_near(sign_test(2600, 2400), 0.004_883_649_737, 1e-11);
        assert_eq!((sign_test(0, 0), sign_test(40, 40), sign_test(3, 4)), (1.0, 1.0, 1.0));
    }

    #[test]
    fn holm_scales_by_rank_and_never_reorders() {
        for (actual, expected) in holm(&[0.01, 0.04, 0.03, 0.005]).into_iter().zip([0.03, 0.06, 0.06, 0.02]) {
            assert_near(actual, expected, 1e-12);
        }
        assert_eq!(holm(&[0.7, 0.6]), [1.0, 1.0]);
    }
}
