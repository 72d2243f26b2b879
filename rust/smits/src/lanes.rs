//! Sums that vectorise, yet do not depend on the instruction set.

/// One value from each of eight columns.
pub type Lanes = [f64; 8];

/// Eight columns' sums of `term(row, its factor)`, each in the order of [`dot`], and so equal to the
/// last bit.
#[inline(always)]
pub fn column_sums(
    rows: &mut [Lanes],
    factors: &[f64],
    term: impl Fn(&mut Lanes, Lanes) -> Lanes,
) -> Lanes {
    let (factors, last_factors) = factors[..rows.len()].as_chunks::<8>();
    let (rows, last_rows) = rows.as_chunks_mut::<8>();
    let (mut total, mut rest) = ([0.0; 8], [0.0; 8]);
    for lane in 0..4 {
        let (mut low, mut high) = ([0.0; 8], [0.0; 8]);
        for (rows, factors) in rows.iter_mut().zip(factors) {
            low = add(low, term(&mut rows[lane], [factors[lane]; 8]));
            high = add(high, term(&mut rows[lane + 4], [factors[lane + 4]; 8]));
        }
        total = add(total, add(low, high));
    }
    for (row, &factor) in last_rows.iter_mut().zip(last_factors) {
        rest = add(rest, term(row, [factor; 8]));
    }
    add(total, rest)
}

/// Eight columns' dot products with `vector`.
#[inline(always)]
pub fn column_dots(rows: &mut [Lanes], vector: &[f64]) -> Lanes {
    column_sums(
        rows,
        vector,
        #[inline(always)]
        |row, factor| times(*row, factor),
    )
}

/// Replaces each row by `change(row, its item)`.
#[inline(always)]
pub fn change_rows<T>(
    rows: &mut [Lanes],
    items: impl Iterator<Item = T>,
    change: impl Fn(Lanes, T) -> Lanes,
) {
    for (row, item) in rows.iter_mut().zip(items) {
        *row = change(*row, item);
        // Otherwise the compiler vectorises across rows, and spends its time transposing them.
        std::hint::black_box(());
    }
}

#[inline(always)]
pub fn add(mut a: Lanes, b: Lanes) -> Lanes {
    for lane in 0..8 {
        a[lane] += b[lane];
    }
    a
}

#[inline(always)]
pub fn minus(mut a: Lanes, b: Lanes) -> Lanes {
    for lane in 0..8 {
        a[lane] -= b[lane];
    }
    a
}

#[inline(always)]
pub fn over(mut a: Lanes, divisor: f64) -> Lanes {
    for value in &mut a {
        *value /= divisor;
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

#[inline(always)]
pub fn add_scaled(sum: &mut [f64], vector: &[f64], factor: f64) {
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += factor * value;
    }
}
