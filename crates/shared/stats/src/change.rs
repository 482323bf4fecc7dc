//! How far figures have moved from a baseline, with intervals that hold for all of them at once.
//! The work is on logarithms, since noise and drift scale a figure.

use statrs::distribution::{ChiSquared, ContinuousCDF, StudentsT};

use crate::Estimate;

/// From this many baselines on, their means show how much a figure drifts from one to the next.
pub const BASELINES_FOR_DRIFT: usize = 4;
/// The chance that any interval of a comparison misses, and that spreads which are alike are taken
/// to differ.
const ERROR_RATE: f64 = 0.05;
/// A variance below this is floating-point rounding, and counts as none.
const ROUNDING: f64 = 1e-20;

/// The positive values of one figure over the repeats of one setting. No list is empty.
pub struct Samples {
    pub baselines: Vec<Vec<f64>>,
    pub new: Vec<f64>,
    pub draws: Draws,
}

/// How the baselines' repeats relate to the new ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draws {
    Independent,
    /// All lists are of the same repeats, in order. Each had the same leaders everywhere, so their
    /// effect cancels.
    Shared,
    /// The baselines had one order of leaders throughout, which is worth as much as one new repeat.
    FixedInBaselines,
}

pub struct Change {
    /// Geometric means.
    pub baseline: f64,
    pub new: f64,
    /// For `new / baseline`; `None` when the repeats are too few to show any spread.
    pub interval: Option<[f64; 2]>,
}

/// An estimate of a variance, with its degrees of freedom.
#[derive(Clone, Copy)]
struct Spread {
    variance: f64,
    freedom: f64,
    /// Whether it is the variance of the baselines' means, as opposed to that of repeats.
    between_baselines: bool,
}

/// A difference of two means. Its variance is `weight` times that of `spread`, and at least
/// `floor`.
struct Difference {
    baseline: f64,
    new: f64,
    spread: Option<Spread>,
    weight: f64,
    floor: f64,
}

/// Each family holds one figure over settings whose noise may be alike.
pub fn changes(families: &[Vec<Samples>]) -> Vec<Vec<Change>> {
    let families: Vec<Vec<_>> = families
        .iter()
        .map(|family| family.iter().map(difference).collect())
        .collect();
    // A figure that never varies, such as the throughput of a committee that keeps up, raises no
    // false alarm.
    let varies = |difference: &&Difference| {
        difference
            .spread
            .is_some_and(|spread| spread.variance.max(difference.floor) > ROUNDING)
    };
    let tests = families.iter().flatten().filter(varies).count().max(1);
    // Bonferroni's correction, which holds however the figures depend on each other.
    let tail = ERROR_RATE / 2.0 / tests as f64;
    families
        .iter()
        .map(|family| family.iter().map(|own| change(own, family, tail)).collect())
        .collect()
}

/// `tail` is the chance that each end of the interval may miss.
fn change(own: &Difference, family: &[Difference], tail: f64) -> Change {
    let interval = own.spread.and_then(|spread| {
        let spread = pooled_with_family(spread, family);
        let critical = StudentsT::new(0.0, 1.0, spread.freedom)
            .ok()?
            .inverse_cdf(1.0 - tail);
        let margin = critical * (spread.variance * own.weight).max(own.floor).sqrt();
        Some([-margin, margin].map(|side| (own.new - own.baseline + side).exp()))
    });
    Change {
        baseline: own.baseline.exp(),
        new: own.new.exp(),
        interval,
    }
}

fn difference(samples: &Samples) -> Difference {
    let effects = effects_of_repeats(samples);
    let effect = |repeat: usize| effects.get(repeat).copied().unwrap_or(0.0);
    let of_logs = |values: &Vec<f64>| {
        Vec::from_iter(
            values
                .iter()
                .enumerate()
                .map(|(at, value)| value.ln() - effect(at)),
        )
    };
    let baselines: Vec<_> = samples
        .baselines
        .iter()
        .map(of_logs)
        .filter_map(Estimate::of)
        .collect();
    let all = Estimate::of(samples.baselines.iter().flat_map(of_logs));
    let new = Estimate::of(of_logs(&samples.new));
    let means = Estimate::of(baselines.iter().map(|baseline| baseline.mean));
    let (Some(all), Some(new), Some(means)) = (all, new, means) else {
        return Difference {
            baseline: f64::NAN,
            new: f64::NAN,
            spread: None,
            weight: 0.0,
            floor: 0.0,
        };
    };
    let repeats_weight = 1.0 / all.count as f64 + 1.0 / new.count as f64;
    // The repeats' effects have used up some degrees of freedom.
    let used = (0.0, -(effects.len().saturating_sub(1) as f64));
    let within = |parts: &[Estimate]| {
        let variances = parts
            .iter()
            .map(|part| (part.variance, part.count as f64 - 1.0));
        pool(variances.chain([used]), false)
    };
    if samples.draws == Draws::FixedInBaselines {
        let weight = 1.0 + 1.0 / new.count as f64;
        return Difference {
            baseline: all.mean,
            new: new.mean,
            spread: within(&[new]),
            weight,
            floor: 0.0,
        };
    }
    if means.count < BASELINES_FOR_DRIFT {
        let spread = if all.count > 1 && new.count > 1 {
            within(&[all, new])
        } else {
            None
        };
        return Difference {
            baseline: all.mean,
            new: new.mean,
            spread,
            weight: repeats_weight,
            floor: 0.0,
        };
    }
    // The new mean is one more draw from the baselines' means, and noisier by as much as it has
    // fewer repeats.
    let count = means.count as f64;
    let fewer_repeats = (all.count as f64 / count / new.count as f64).max(1.0);
    Difference {
        baseline: means.mean,
        new: new.mean,
        spread: pool([(means.variance, count - 1.0)], true),
        weight: fewer_repeats + 1.0 / count,
        floor: within(&[&baselines[..], &[new]].concat())
            .map_or(0.0, |spread| spread.variance * repeats_weight),
    }
}

/// How far each repeat lies from the mean of all, in logarithms. Empty unless the repeats are
/// shared.
fn effects_of_repeats(samples: &Samples) -> Vec<f64> {
    if samples.draws != Draws::Shared {
        return Vec::new();
    }
    let lists = || samples.baselines.iter().chain([&samples.new]);
    let mean_of = |repeat: usize| {
        lists().map(|values| values[repeat].ln()).sum::<f64>() / lists().count() as f64
    };
    let means: Vec<f64> = (0..samples.new.len()).map(mean_of).collect();
    let overall = means.iter().sum::<f64>() / means.len() as f64;
    means.into_iter().map(|mean| mean - overall).collect()
}

/// Pools variances, each with its degrees of freedom. Negative degrees take a part out.
fn pool(parts: impl IntoIterator<Item = (f64, f64)>, between_baselines: bool) -> Option<Spread> {
    let mut squares = 0.0;
    let mut freedom = 0.0;
    for (variance, degrees) in parts {
        squares += variance * degrees;
        freedom += degrees;
    }
    (freedom > 0.0).then(|| Spread {
        variance: squares / freedom,
        freedom,
        between_baselines,
    })
}

/// A few repeats give a poor variance, so a setting borrows from the others where theirs are alike.
/// It borrows no more degrees of freedom than it has, since drift is often common to all settings.
fn pooled_with_family(own: Spread, family: &[Difference]) -> Spread {
    if own.variance <= ROUNDING {
        return own;
    }
    let spreads = family
        .iter()
        .filter_map(|difference| difference.spread)
        .filter(|it| it.variance > ROUNDING);
    let peers: Vec<_> = spreads
        .filter(|peer| peer.between_baselines == own.between_baselines)
        .collect();
    borrow_from(&peers, own).unwrap_or(own)
}

/// `peers` include `own`. `None` when there is no other, or their variances differ.
fn borrow_from(peers: &[Spread], own: Spread) -> Option<Spread> {
    let between_baselines = own.between_baselines;
    let all = pool(
        peers.iter().map(|peer| (peer.variance, peer.freedom)),
        between_baselines,
    )?;
    let others = pool(
        [(all.variance, all.freedom), (own.variance, -own.freedom)],
        between_baselines,
    )?;
    if !are_alike(peers, all) {
        return None;
    }
    let borrowed = (others.variance, others.freedom.min(own.freedom));
    pool([(own.variance, own.freedom), borrowed], between_baselines)
}

/// Bartlett's test of equal variances. `all` is the pool of `spreads`.
fn are_alike(spreads: &[Spread], all: Spread) -> bool {
    let freedom = spreads.len() as f64 - 1.0;
    let statistic: f64 = spreads
        .iter()
        .map(|it| it.freedom * (all.variance / it.variance).ln())
        .sum();
    let reciprocals = spreads.iter().map(|it| 1.0 / it.freedom).sum::<f64>() - 1.0 / all.freedom;
    let corrected = statistic / (1.0 + reciprocals / (3.0 * freedom));
    corrected.is_finite()
        && ChiSquared::new(freedom)
            .is_ok_and(|distribution| distribution.sf(corrected) > ERROR_RATE)
}
