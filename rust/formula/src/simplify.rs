//! Algebra that shortens a formula and keeps its values.
//!
//! Every part becomes a sum of products. Scales and offsets move outward, where they merge with
//! others, and a factor that two terms share is written once.

use std::f64::consts::FRAC_PI_2;

use coresift_runtime::Stream;
use rand::seq::SliceRandom;

use crate::formula::{Formula, Node, Op};

/// A part, and whether it divides.
type Factor = (Formula, bool);

struct Term {
    scale: f64,
    factors: Vec<Factor>,
}

#[derive(Default)]
struct Sum {
    offset: f64,
    terms: Vec<Term>,
}

struct Writer<'a> {
    functions: &'a [Op],
    shuffle: Option<&'a mut Stream>,
}

impl Formula {
    /// The same function, to rounding and wherever this one is defined. It may bring in any of
    /// the `functions`. With a stream, terms and factors come in a random order, which decides the
    /// parts that a later move can see.
    pub fn simplified(&self, functions: &[Op], shuffle: Option<&mut Stream>) -> Self {
        let writer = &mut Writer { functions, shuffle };
        let simple = writer.read(self).map(|sum| writer.sum(sum));
        simple.filter(|simple| simple.size() <= self.size()).unwrap_or_else(|| self.clone())
    }
}

impl Term {
    fn of(scale: f64, part: Formula) -> Self {
        Self { scale, factors: vec![(part, false)] }
    }

    /// Whether it is written without a constant.
    fn is_bare(&self) -> bool {
        self.scale.abs() == 1.0 && self.factors.iter().any(|factor| !factor.1)
    }

    fn times(mut self, other: Self, divides: bool) -> Self {
        self.scale = if divides { self.scale / other.scale } else { self.scale * other.scale };
        for (part, is_below) in other.factors {
            let is_below = is_below != divides;
            match self.factors.iter().position(|own| own.1 != is_below && own.0 == part) {
                Some(cancelled) => drop(self.factors.remove(cancelled)),
                None => self.factors.push((part, is_below)),
            }
        }
        self
    }
}

impl From<Term> for Sum {
    fn from(term: Term) -> Self {
        if term.factors.is_empty() || term.scale == 0.0 {
            Self { offset: term.scale, terms: Vec::new() }
        } else {
            Self { offset: 0.0, terms: vec![term] }
        }
    }
}

impl Sum {
    fn constant(&self) -> Option<f64> {
        self.terms.is_empty().then_some(self.offset)
    }

    /// Whether it is a multiple of one factor, whose square can cancel or be shared as two factors.
    fn is_one_factor(&self) -> bool {
        self.offset == 0.0 && matches!(&self.terms[..], [term] if term.factors.len() == 1)
    }

    fn map(mut self, change: impl Fn(f64) -> f64) -> Self {
        self.offset = change(self.offset);
        self.terms.iter_mut().for_each(|term| term.scale = change(term.scale));
        self
    }
}

impl Writer<'_> {
    fn read(&mut self, formula: &Formula) -> Option<Sum> {
        let leaf = |node| match node {
            Node::Constant(offset) => Some(Sum { offset, terms: Vec::new() }),
            _ => Some(Term::of(1.0, Formula(vec![node])).into()),
        };
        formula.fold(leaf, |op, a, b| Some(self.apply(op, a, b.unwrap_or_default())))
    }

    fn allows(&self, ops: &[Op]) -> bool {
        ops.iter().all(|op| self.functions.contains(op))
    }

    fn apply(&mut self, op: Op, mut a: Sum, b: Sum) -> Sum {
        match (op, a.constant(), b.constant()) {
            (_, Some(a), Some(b)) => Sum { offset: op.apply(a, b), terms: Vec::new() },
            (Op::Add, ..) => self.add(a, b),
            (Op::Sub, ..) => self.add(a, b.map(|value| -value)),
            (Op::Mul, Some(scale), _) => self.scaled(b, scale),
            (Op::Mul, _, Some(scale)) => self.scaled(a, scale),
            (Op::Div, _, Some(scale)) => self.scaled(a, scale.recip()),
            (Op::Mul | Op::Div, ..) => self.term(a).times(self.term(b), op == Op::Div).into(),
            (Op::Pow, _, Some(1.0)) => a,
            (Op::Pow, _, Some(2.0)) if self.allows(&[Op::Square]) => self.apply(Op::Square, a, b),
            (Op::Square, ..) if a.is_one_factor() => {
                let Term { scale, factors } = self.term(a);
                Term { scale: scale * scale, factors: [factors.clone(), factors].concat() }.into()
            }
            (Op::Sin | Op::Cos, ..)
                if a.offset != 0.0
                    && self.allows(&[Op::Sin, Op::Cos])
                    && (a.offset / FRAC_PI_2 - (a.offset / FRAC_PI_2).round()).abs() < 1e-9 =>
            {
                let quarters = (std::mem::take(&mut a.offset) / FRAC_PI_2).round() as i64
                    + i64::from(op == Op::Cos);
                let wave = self.sum(a).then(if quarters % 2 == 0 { Op::Sin } else { Op::Cos });
                Term::of(if quarters.rem_euclid(4) < 2 { 1.0 } else { -1.0 }, wave).into()
            }
            (Op::Min | Op::Max, Some(_), _) => self.apply(op, b, a),
            (Op::Min | Op::Max, _, Some(limit)) => {
                let offset = std::mem::take(&mut a.offset);
                let Term { scale, factors } = self.term(a);
                let sign = if self.allows(&[Op::Min, Op::Max]) { 1.0 } else { scale.signum() };
                let scale = sign * scale;
                let op = if (scale > 0.0) == (op == Op::Min) { Op::Min } else { Op::Max };
                let inner = self.product(sign, factors).join(op, (limit - offset) / scale);
                Sum { offset, terms: vec![Term::of(scale, inner)] }
            }
            (Op::Exp, ..) if a.offset.abs() < 30.0 => {
                let scale = std::mem::take(&mut a.offset).exp();
                Term::of(scale, self.sum(a).then(op)).into()
            }
            (Op::Square | Op::Abs | Op::Sqrt | Op::Log | Op::Pow, _, Some(exponent)) => {
                let Term { scale, factors } = self.term(a);
                let sign = if matches!(op, Op::Square | Op::Abs) { 1.0 } else { scale.signum() };
                let (inner, outer) = (self.product(sign, factors), op.apply(scale.abs(), exponent));
                match op {
                    Op::Log => Sum { offset: outer, terms: vec![Term::of(1.0, inner.then(op))] },
                    Op::Pow => Term::of(outer, inner.join(op, exponent)).into(),
                    _ => Term::of(outer, inner.then(op)).into(),
                }
            }
            _ if op.is_binary() => Term::of(1.0, self.sum(a).join(op, self.sum(b))).into(),
            _ => Term::of(1.0, self.sum(a).then(op)).into(),
        }
    }

    fn add(&mut self, mut sum: Sum, other: Sum) -> Sum {
        sum.offset += other.offset;
        for mut term in other.terms {
            let shares =
                |own: &Term| own.factors.iter().any(|factor| term.factors.contains(factor));
            let Some(partner) = sum.terms.iter().position(shares) else {
                sum.terms.push(term);
                continue;
            };
            let mut partner = sum.terms.remove(partner);
            let shared = partner.factors.extract_if(.., |factor| {
                let at = term.factors.iter().position(|own| own == factor);
                at.map(|at| term.factors.remove(at)).is_some()
            });
            let shared = Term { scale: 1.0, factors: shared.collect() };
            let [partner, term] = [partner, term].map(|rest| self.opened(rest));
            let rest = self.add(partner, term);
            let merged = Sum::from(shared.times(self.term(rest), false));
            sum.offset += merged.offset;
            sum.terms.extend(merged.terms);
        }
        sum
    }

    /// A term that is one bracket, as the sum in that bracket.
    fn opened(&mut self, term: Term) -> Sum {
        let [(part, false)] = &term.factors[..] else { return term.into() };
        if !matches!(part.0.last(), Some(Node::Op(Op::Add | Op::Sub))) {
            return term.into();
        }
        let inner = self.read(part);
        self.scaled(inner.unwrap_or_default(), term.scale)
    }

    fn scaled(&mut self, mut sum: Sum, scale: f64) -> Sum {
        if scale == 0.0 {
            return Sum::default();
        }
        if scale.abs() != 1.0 && sum.terms.iter().filter(|term| term.is_bare()).count() > 1 {
            let terms = std::mem::take(&mut sum.terms);
            sum.terms.push(Term::of(1.0, self.sum(Sum { offset: 0.0, terms })));
        }
        sum.map(|value| value * scale)
    }

    /// The sum as one term, with a constant taken out of its bracket if that spares one inside.
    fn term(&mut self, mut sum: Sum) -> Term {
        if sum.terms.is_empty() {
            return Term { scale: sum.offset, factors: Vec::new() };
        }
        if sum.terms.len() == 1 && sum.offset == 0.0 {
            return sum.terms.remove(0);
        }
        let spared = sum.terms.iter().find(|term| term.factors.iter().any(|factor| !factor.1));
        let scale = match spared {
            Some(term) if !sum.terms.iter().any(Term::is_bare) => term.scale.abs(),
            _ => 1.0,
        };
        Term::of(scale, self.sum(sum.map(|value| value / scale)))
    }

    fn sum(&mut self, Sum { offset, mut terms }: Sum) -> Formula {
        if offset != 0.0 {
            terms.push(Term { scale: offset, factors: Vec::new() });
        }
        if let Some(rng) = &mut self.shuffle {
            terms.shuffle(rng);
        }
        // A leading minus sign is free only on a constant.
        let lead = (0..terms.len()).min_by_key(|&at| {
            (terms[at].scale < 0.0, terms[at].scale < 0.0 && terms[at].is_bare())
        });
        let Some(Term { scale, factors }) = lead.map(|at| terms.remove(at)) else {
            return 0.0.into();
        };
        let first = self.product(scale, factors);
        terms.into_iter().fold(first, |sum, Term { scale, factors }| {
            sum.join(
                if scale < 0.0 { Op::Sub } else { Op::Add },
                self.product(scale.abs(), factors),
            )
        })
    }

    fn product(&mut self, scale: f64, mut factors: Vec<Factor>) -> Formula {
        match &mut self.shuffle {
            Some(rng) => factors.shuffle(rng),
            None => factors.sort_by_key(|(part, _)| match part.0[..] {
                [Node::Feature(feature)] => (1, feature),
                _ => (part.0.len(), 0),
            }),
        }
        let mut at = 0;
        while at < factors.len() && self.allows(&[Op::Square]) {
            if let Some(twin) = (at + 1..factors.len()).find(|&twin| factors[twin] == factors[at]) {
                let mut part = factors.remove(twin).0;
                part.0.pop_if(|last| *last == Node::Op(Op::Abs));
                let is_root = part.0.pop_if(|last| *last == Node::Op(Op::Sqrt)).is_some();
                factors[at].0 = if is_root { part } else { part.then(Op::Square) };
            }
            at += 1;
        }
        let mut sides = [(scale != 1.0).then(|| Formula::from(scale)), None];
        for (part, is_below) in factors {
            let side = &mut sides[usize::from(is_below)];
            *side = Some(match side.take() {
                Some(product) => product * part,
                None => part,
            });
        }
        let [above, below] = sides;
        below.into_iter().fold(above.unwrap_or_else(|| 1.0.into()), |above, below| above / below)
    }
}
