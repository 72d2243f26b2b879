//! Points stored so that one vector holds one coordinate of many rows.

use aligned_vec::{AVec, avec};
use pulp::Simd;

use crate::Points;

/// Rows in a tile: a whole number of groups of vectors, at every width.
pub const TILE: usize = 64;

/// Tile after tile, each column after column. The last tile is padded with zeros.
pub struct Tiles {
    values: AVec<f32>,
    columns: usize,
}

impl Tiles {
    pub fn new(points: Points) -> Self {
        let Points { values: rows, columns } = points;
        let mut values = avec![0.0; points.len().next_multiple_of(TILE) * columns];
        for (tile, rows) in values.chunks_mut(TILE * columns).zip(rows.chunks(TILE * columns)) {
            for (lane, row) in rows.chunks(columns).enumerate() {
                tile[lane..].iter_mut().step_by(TILE).zip(row).for_each(|(to, from)| *to = *from);
            }
        }
        Self { values, columns }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(TILE * self.columns)
    }
}

/// From each row of `tile` to `point`. Differences keep near rows' distances accurate.
#[inline(always)]
pub fn distances<S: Simd>(simd: S, tile: &[f32], point: &[f32], out: &mut [f32]) {
    const GROUP: usize = 4;
    let (tile, out) = (S::as_simd_f32s(tile).0, S::as_mut_simd_f32s(out).0);
    for (nth, out) in out.chunks_exact_mut(GROUP).enumerate() {
        let mut squares = [simd.splat_f32s(0.0); GROUP];
        for (column, &value) in tile.chunks_exact(TILE / S::F32_LANES).zip(point) {
            let (own, value) = (&column[nth * GROUP..][..GROUP], simd.splat_f32s(value));
            for vector in 0..GROUP {
                let gap = simd.sub_f32s(own[vector], value);
                squares[vector] = simd.mul_add_f32s(gap, gap, squares[vector]);
            }
        }
        for vector in 0..GROUP {
            out[vector] = simd.sqrt_f32s(squares[vector]);
        }
    }
}
