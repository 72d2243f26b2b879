//! A formula as flat postfix code, in which every part is a slice.

use std::ops::{Add, Div, Mul, Range, Sub};

/// An operator or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Min,
    Max,
    Square,
    Sqrt,
    Exp,
    Log,
    Tanh,
    Sin,
    Cos,
    Abs,
}

impl Op {
    /// Each with its name.
    pub const ALL: [(Self, &str); 15] = [
        (Self::Add, "add"),
        (Self::Sub, "sub"),
        (Self::Mul, "mul"),
        (Self::Div, "div"),
        (Self::Pow, "pow"),
        (Self::Min, "min"),
        (Self::Max, "max"),
        (Self::Square, "square"),
        (Self::Sqrt, "sqrt"),
        (Self::Exp, "exp"),
        (Self::Log, "log"),
        (Self::Tanh, "tanh"),
        (Self::Sin, "sin"),
        (Self::Cos, "cos"),
        (Self::Abs, "abs"),
    ];

    /// Whether it takes two arguments rather than one.
    pub fn is_binary(self) -> bool {
        self as u8 <= Self::Max as u8
    }

    /// A function of one argument ignores `b`.
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => a.powf(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Square => a * a,
            Self::Sqrt => a.sqrt(),
            Self::Exp => a.exp(),
            Self::Log => a.ln(),
            Self::Tanh => a.tanh(),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Abs => a.abs(),
        }
    }
}

/// One step of a formula.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Node {
    Constant(f64),
    Feature(u32),
    Op(Op),
}

/// Arguments come before their operator.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Formula(pub Vec<Node>);

impl From<f64> for Formula {
    fn from(value: f64) -> Self {
        Self(vec![Node::Constant(value)])
    }
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<T: Into<Formula>> $name<T> for Formula {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.join(Op::$name, other)
            }
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl Formula {
    pub(crate) fn feature(feature: u32) -> Self {
        Self(vec![Node::Feature(feature)])
    }

    pub(crate) fn then(mut self, op: Op) -> Self {
        self.0.push(Node::Op(op));
        self
    }

    pub(crate) fn join(mut self, op: Op, other: impl Into<Self>) -> Self {
        self.0.extend(other.into().0);
        self.then(op)
    }

    /// The operators, variables and constants as printed, where a square shows its exponent.
    pub fn size(&self) -> usize {
        self.0.len() + self.0.iter().filter(|&&node| node == Node::Op(Op::Square)).count()
    }

    /// Computes a value for each node from its arguments' values, and returns the last. A function
    /// of one argument gets no second. The result is `None` if the code is not one whole formula.
    pub fn fold<T>(
        &self,
        mut leaf: impl FnMut(Node) -> Option<T>,
        mut apply: impl FnMut(Op, T, Option<T>) -> Option<T>,
    ) -> Option<T> {
        let mut stack = Vec::with_capacity(16);
        for &node in &self.0 {
            let value = match node {
                Node::Op(op) => {
                    let second = if op.is_binary() { Some(stack.pop()?) } else { None };
                    apply(op, stack.pop()?, second)?
                }
                _ => leaf(node)?,
            };
            stack.push(value);
        }
        stack.pop().filter(|_| stack.is_empty())
    }

    /// The nodes of the part that ends at `root`.
    pub(crate) fn span(&self, root: usize) -> Range<usize> {
        let (mut start, mut lacking) = (root + 1, 1);
        while lacking > 0 {
            start -= 1;
            match self.0[start] {
                Node::Op(op) => lacking += usize::from(op.is_binary()),
                _ => lacking -= 1,
            }
        }
        start..root + 1
    }

    /// Where the arguments of the operator at `root` end. One argument is given twice.
    pub(crate) fn arguments(&self, root: usize) -> [usize; 2] {
        let is_binary = matches!(self.0[root], Node::Op(op) if op.is_binary());
        [if is_binary { self.span(root - 1).start - 1 } else { root - 1 }, root - 1]
    }

    /// For each node, the operator that takes it, and whether the other argument is a constant.
    pub(crate) fn contexts(&self) -> Vec<(Option<Op>, bool)> {
        let mut contexts = vec![(None, false); self.0.len()];
        for (root, &node) in self.0.iter().enumerate() {
            if let Node::Op(op) = node {
                let [a, b] = self.arguments(root);
                contexts[a] = (Some(op), self.is_constant(b));
                contexts[b] = (Some(op), self.is_constant(a));
            }
        }
        contexts
    }

    pub(crate) fn is_constant(&self, at: usize) -> bool {
        matches!(self.0[at], Node::Constant(_))
    }

    pub(crate) fn part(&self, root: usize) -> Self {
        Self(self.0[self.span(root)].to_vec())
    }

    pub(crate) fn replaced(&self, root: usize, part: impl Into<Self>) -> Self {
        Self([&self.0[..self.span(root).start], &part.into().0, &self.0[root + 1..]].concat())
    }

    /// Where the constants are.
    pub(crate) fn constants(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|&at| self.is_constant(at)).collect()
    }

    /// With `share` of a step added to each constant.
    pub(crate) fn moved(&self, steps: &[f64], share: f64) -> Self {
        let (mut moved, mut steps) = (self.clone(), steps.iter());
        for node in &mut moved.0 {
            if let Node::Constant(value) = node {
                *value += share * steps.next().unwrap_or(&0.0);
            }
        }
        moved
    }
}
