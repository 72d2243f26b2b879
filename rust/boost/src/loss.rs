//! The losses: their domains, best constants, derivatives and values.

use crate::Error;

/// Keeps exponentials, their products and their squares within float32.
const LARGEST_EXPONENT: f32 = 25.0;
const LARGEST_TARGET: f64 = 1e15;
/// The share of a row that a class without any is given, so that its logarithm is finite.
const PRIOR_ROWS: f64 = 1e-3;

/// What a fit makes small.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// Half the squared error.
    Squared,
    /// Squared within this distance, and absolute beyond.
    Huber(f32),
    /// For this quantile. At a half it is the absolute error.
    Pinball(f32),
    /// The deviance with this power, under a log link: 1 is Poisson's, and 2 is gamma's.
    Tweedie(f32),
    /// Of targets from 0 to 1, with log odds as scores.
    Logistic,
    /// Of labels below this number of classes.
    Softmax(usize),
}

impl Loss {
    pub(crate) fn check(self, targets: &[f64]) -> Result<(), Error> {
        let (is_valid, domain) = match self {
            Self::Squared => (true, -LARGEST_TARGET..=LARGEST_TARGET),
            Self::Huber(reach) => (reach > 0.0, -LARGEST_TARGET..=LARGEST_TARGET),
            Self::Pinball(share) => (share > 0.0 && share < 1.0, -LARGEST_TARGET..=LARGEST_TARGET),
            Self::Tweedie(power) => ((1.0..=2.0).contains(&power), 0.0..=LARGEST_TARGET),
            Self::Logistic => (true, 0.0..=1.0),
            Self::Softmax(classes) => ((2..1 << 24).contains(&classes), 0.0..=classes as f64 - 1.0),
        };
        match targets.iter().find(|target| !domain.contains(target)) {
            _ if !is_valid => Err(Error::Setting("loss")),
            Some(&target) => Err(Error::Target(target)),
            None => Ok(()),
        }
    }

    /// The scores of the best constant. Huber's is approximated by the median.
    pub(crate) fn baseline(self, examples: impl Iterator<Item = (f32, f32)>) -> Vec<f32> {
        let mut sums = [0.0; 2];
        let add = |(target, weight): (f32, f32)| {
            sums = [sums[0] + f64::from(target) * f64::from(weight), sums[1] + f64::from(weight)];
        };
        let constant = match self {
            Self::Softmax(classes) => {
                let mut sizes = vec![0.0; classes];
                examples.for_each(|(label, weight)| sizes[label as usize] += f64::from(weight));
                let total: f64 = sizes.iter().sum();
                return sizes
                    .iter()
                    .map(|size| (size.max(PRIOR_ROWS) / total).ln() as f32)
                    .collect();
            }
            Self::Huber(_) => quantile(&mut examples.collect::<Vec<_>>(), 0.5).into(),
            Self::Pinball(share) => quantile(&mut examples.collect::<Vec<_>>(), share).into(),
            Self::Squared | Self::Tweedie(_) | Self::Logistic => {
                examples.for_each(add);
                let [sum, total] = sums;
                match self {
                    Self::Squared => sum / total,
                    Self::Logistic => (sum.max(PRIOR_ROWS) / (total - sum).max(PRIOR_ROWS)).ln(),
                    _ => (sum.max(PRIOR_ROWS) / total).ln(),
                }
            }
        };
        vec![constant as f32]
    }

    /// Under a logarithm, a Newton step from a poor start can be far too long.
    pub(crate) fn longest_step(self) -> f64 {
        match self {
            Self::Tweedie(_) => 2.0,
            Self::Logistic | Self::Softmax(_) => 6.0,
            _ => f64::INFINITY,
        }
    }

    /// Each row's first and second derivative, for the losses of one score.
    #[inline(always)]
    pub(crate) fn derivatives(
        self,
        targets: &[f32],
        scores: &[f32],
        gradients: &mut [f32],
        curvatures: &mut [f32],
    ) {
        let rows = gradients.iter_mut().zip(curvatures).zip(targets.iter().zip(scores));
        // A macro, since a closure would not reliably inherit the vector instructions.
        macro_rules! each {
            (|$target:ident, $score:ident| $both:expr) => {
                for ((gradient, curvature), (&$target, &$score)) in rows {
                    (*gradient, *curvature) = $both;
                }
            };
        }
        match self {
            Self::Squared => each!(|target, score| (score - target, 1.0)),
            // The true curvature is zero beyond the reach. This one is reweighted least squares'.
            Self::Huber(reach) => each!(|target, score| {
                let miss = score - target;
                let curvature = if miss.abs() > reach { reach / miss.abs() } else { 1.0 };
                (miss * curvature, curvature)
            }),
            // A row that is met exactly pulls neither way, or tied targets would hide every split.
            Self::Pinball(share) => each!(|target, score| {
                (f32::from(score > target) * (1.0 - share) - f32::from(score < target) * share, 1.0)
            }),
            Self::Tweedie(power) => each!(|target, score| {
                let (rising, falling) =
                    (exp((2.0 - power) * score), target * exp((1.0 - power) * score));
                // The expected curvature, which a target of zero does not take to zero.
                (rising - falling, rising)
            }),
            Self::Logistic => each!(|target, score| {
                let chance = 1.0 / (1.0 + exp(-score));
                (chance - target, chance * (1.0 - chance))
            }),
            Self::Softmax(_) => unreachable!("softmax has a score for each class"),
        }
    }

    /// One row's loss, up to a term that the score does not change. Under softmax, `score` is the
    /// label's chance.
    pub(crate) fn value(self, target: f32, score: f32) -> f32 {
        let miss = score - target;
        match self {
            Self::Squared => miss * miss / 2.0,
            Self::Huber(reach) => {
                miss.abs().min(reach) * (miss.abs() - miss.abs().min(reach) / 2.0)
            }
            Self::Pinball(share) => (miss * (1.0 - share)).max(-miss * share),
            Self::Tweedie(power) => {
                let integral =
                    |rate: f32| if rate == 0.0 { score } else { (exp(rate * score) - 1.0) / rate };
                integral(2.0 - power) - target * integral(1.0 - power)
            }
            Self::Logistic => score.max(0.0) + (1.0 + exp(-score.abs())).ln() - target * score,
            Self::Softmax(_) => -score.ln(),
        }
    }
}

/// eˣ to about 1e-6 of its value, in operations that vectorise and round alike everywhere.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this rounds to a whole number, and leaves the exponent of 2 to its power in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    let x = x.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let r = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0));
    f32::from_bits(rounded.to_bits() << 23)
        * (1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * tail))))
}

/// The least value at or below which lies `share` of the weight, in linear time.
pub(crate) fn quantile(mut weighted: &mut [(f32, f32)], share: f32) -> f32 {
    let weigh = |part: &[(f32, f32)]| part.iter().map(|pair| f64::from(pair.1)).sum::<f64>();
    let mut wanted = f64::from(share) * weigh(weighted);
    while weighted.len() > 1 {
        let middle = weighted.len() / 2;
        weighted.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (lower, upper) = weighted.split_at_mut(middle);
        let below = weigh(lower);
        (weighted, wanted) =
            if below >= wanted { (lower, wanted) } else { (upper, wanted - below) };
    }
    weighted.first().map_or(0.0, |pair| pair.0)
}
