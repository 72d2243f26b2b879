//! How values for each row are stored.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

/// Four of the widest vectors: 32 rows in float64, or the bytes of 64 rows in float32.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f64; 32]);

/// The type of the values in a [`Line`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// float64.
    Double,
    /// float32.
    Single,
}

impl Precision {
    /// The rows in a line.
    #[inline(always)]
    pub const fn rows(self) -> usize {
        match self {
            Self::Double => 32,
            Self::Single => 64,
        }
    }

    /// The logistic function is held constant beyond this, so that no product with it goes
    /// subnormal, which is slow.
    #[inline(always)]
    pub const fn logistic_reach(self) -> f64 {
        match self {
            Self::Double => 60.0,
            Self::Single => 20.0,
        }
    }

    /// One row's value.
    #[inline(always)]
    pub fn get(self, lines: &[Line], row: usize) -> f64 {
        match self {
            Self::Double => cast_slice(lines)[row],
            Self::Single => cast_slice::<_, f32>(lines)[row].into(),
        }
    }

    /// Stores one row's value, as the nearest finite one.
    #[inline(always)]
    pub fn set(self, lines: &mut [Line], row: usize, value: f64) {
        match self {
            Self::Double => cast_slice_mut(lines)[row] = value,
            Self::Single => cast_slice_mut(lines)[row] = (value as f32).clamp(f32::MIN, f32::MAX),
        }
    }

    /// `values` padded with zeros to `count` lines.
    pub fn to_lines(self, values: &[f64], count: usize) -> Vec<Line> {
        let mut lines = vec![Line::default(); count];
        values.iter().enumerate().for_each(|(row, &value)| self.set(&mut lines, row, value));
        lines
    }

    /// Every row's value.
    #[inline(always)]
    pub fn values(self, lines: &[Line]) -> impl Iterator<Item = f64> + Clone {
        (0..lines.len() * self.rows()).map(move |row| self.get(lines, row))
    }

    /// The sum of a line's values.
    #[inline(always)]
    pub fn sum(self, mut line: Line) -> f64 {
        macro_rules! fold {
            ($cells:expr, $($half:literal),+) => {{
                $(for lane in 0..$half {
                    $cells[lane] += $cells[lane + $half];
                })+
                $cells[0]
            }};
        }
        match self {
            Self::Double => fold!(line.0, 16, 8, 4, 2, 1),
            Self::Single => {
                let cells: &mut [f32; 64] = bytemuck::cast_mut(&mut line);
                fold!(cells, 32, 16, 8, 4, 2, 1).into()
            }
        }
    }
}
