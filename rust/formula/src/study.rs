//! A tuned formula, made linear: how each part moves its outputs, and what its constants can undo.

use coresift_wide::{Line, for_each_wide, vectorised};

use crate::cholesky::Cholesky;
use crate::columns::{Column, Columns, dot, dots};
use crate::formula::Formula;
use crate::sweep::Wanted;
use crate::table::Table;

/// An error under this, relative to the target's variance, is rounding.
pub const EXACT: f64 = 1e-14;
const DAMPING: f64 = 1e-9;

/// A formula as the search ranks it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scored {
    /// The formula.
    pub formula: Formula,
    /// The logarithm of its leave-one-out error, plus its prices.
    pub score: f64,
    /// Its squared error, relative to that of the mean.
    pub error: f64,
}

#[derive(Default)]
pub struct Study {
    pub scored: Scored,
    pub constants: Vec<usize>,
    /// Of the constants' normal equations.
    pub factor: Cholesky,
    parts: Columns,
    /// Orthonormal, and spanning the changes that the constants can make.
    basis: Columns,
}

impl Study {
    /// The formula must have bounds on the table's domain.
    pub fn examine(&mut self, formula: Formula, table: &Table) {
        table.sweep(&formula, Wanted::Parts(&mut self.parts));
        self.constants = formula.constants();
        let (jacobian, residuals) =
            (self.parts.pick(self.constants.clone()), &self.parts[2 * formula.0.len()]);
        (self.scored, self.factor) = table.score(formula, &jacobian, residuals, &mut self.basis);
    }

    pub fn formula(&self) -> &Formula {
        &self.scored.formula
    }

    /// How the outputs move when something is added to the part that ends at `node`.
    pub fn slopes(&self, node: usize) -> &Column {
        &self.parts[node]
    }

    /// How they move when that part grows by a share of itself.
    pub fn shares(&self, node: usize) -> &Column {
        &self.parts[self.formula().0.len() + node]
    }

    pub fn residuals(&self) -> &Column {
        &self.parts[2 * self.formula().0.len()]
    }

    /// For each change, its coordinates in the basis, and then its inner product with the residuals.
    pub fn project(&self, changes: &[&Column], table: &Table) -> Vec<f64> {
        let mut onto = self.basis.pick(0..self.constants.len());
        onto.push(self.residuals());
        dots(table.vectors, changes, Some(&onto))
    }
}

impl Table {
    /// Also gives the factor of the constants' normal equations, and fills `basis`.
    pub(crate) fn score(
        &self,
        formula: Formula,
        jacobian: &[&Column],
        residuals: &Column,
        basis: &mut Columns,
    ) -> (Scored, Cholesky) {
        let count = jacobian.len();
        let factor = Cholesky::new(&dots(self.vectors, jacobian, None), count, count, DAMPING);
        basis.reserve(count, self.lines());
        let left_out = vectorised!(self.vectors, simd, (
            jacobian: &'a [&'a Column] = jacobian,
            factor: &'a Cholesky = &factor,
            basis: &'a mut Columns = basis,
            residuals: &'a Column = residuals,
        ) -> f64 {
            let (mut sums, mut solved) = (Line::default(), vec![Line::default(); jacobian.len()]);
            for_each_wide!(at in simd, residuals.len() => {
                let mut leverage = at.constant(0.0);
                for (nth, column) in jacobian.iter().enumerate() {
                    let (row, mut known) = (factor.row(nth), at.constant(0.0));
                    for (earlier, &cell) in row[..nth].iter().enumerate() {
                        known = at.on(earlier).get(&solved).mul_add(at.constant(cell), known);
                    }
                    let value = (at.get(column) - known) * at.constant(row[nth]);
                    at.on(nth).set(&mut solved, value);
                    at.set(&mut basis[nth], value);
                    leverage = value.mul_add(value, leverage);
                }
                // A row that alone decides a constant says nothing of that constant's worth.
                let miss = at.get(residuals) / (at.constant(1.0) - leverage).hold(0.01, 1.0);
                at.accumulate(&mut sums, miss, miss);
            });
            S::PRECISION.sum(sums)
        });
        let score = (left_out + EXACT).ln()
            + self.price(&formula).unwrap_or(f64::INFINITY)
            + self.node_price() * formula.size() as f64;
        let score = if score.is_nan() { f64::INFINITY } else { score };
        (Scored { formula, score, error: dot(self.vectors, residuals, residuals) }, factor)
    }
}
