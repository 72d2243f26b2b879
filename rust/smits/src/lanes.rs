//! Sums that vectorise, yet do not depend on the instruction set.

/// One value from each of eight columns.
pub type Lanes = [f64; 8];

/// Eight columns' sums of `term(0..len)`, each in the order of [`dot`], and so equal to the last bit.
#[inline(always)]
pub fn column_sums(len: usize, mut term: impl FnMut(usize) -> Lanes) -> Lanes {
    let (mut total, mut rest) = ([0.0; 8], [0.0; 8]);
    for lane in 0..4 {
        let (mut low, mut high) = ([0.0; 8], [0.0; 8]);
        for chunk in 0..len / 8 {
            low = add(low, term(8 * chunk + lane));
            high = add(high, term(8 * chunk + lane + 4));
        }
        total = add(total, add(low, high));
    }
    for nth in len / 8 * 8..len {
        rest = add(rest, term(nth));
    }
    add(total, rest)
}

#[inline(always)]
fn add(mut a: Lanes, b: Lanes) -> Lanes {
    for lane in 0..8 {
        a[lane] += b[lane];
    }
    a
}

#[inline(always)]
pub fn times(mut a: Lanes, b: Lanes) -> Lanes {
    for lane in 0..8 {
        a[lane] *= b[lane];
    }
    a
}

/// The dot product, summed in eight fixed lanes.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_lanes, a_rest), (b_lanes, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_lanes.iter().zip(b_lanes) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    (0..4).map(|lane| sums[lane] + sums[lane + 4]).sum::<f64>() + rest
}
