//! Sorting a node's rows into those that stay and those that move.

use coresift_runtime::{Interrupted, Isa, Job};

use crate::rule::Rule;
use crate::sample::Sample;
use crate::splitting::Candidate;

/// The fewest rows that are worth a call to another thread.
const TASK_ROWS: usize = 1 << 12;

/// Puts the rows that stay first, keeping their order, and returns where the others start.
/// `room` is scratch of the same length.
pub fn partition(
    sample: &Sample,
    rows: &mut [u32],
    room: &mut [u32],
    split: &Candidate,
    job: &Job,
) -> Result<usize, Interrupted> {
    let isa = job.isa();
    let size = rows.len().div_ceil(job.threads()).max(TASK_ROWS);
    if rows.len() <= size {
        let stayed = separate(isa, sample, rows, room, split);
        let moved = &mut rows[stayed..];
        moved.copy_from_slice(&room[..moved.len()]);
        return Ok(stayed);
    }
    let mut counts = vec![(0, 0); rows.len().div_ceil(size)];
    let tasks = rows.chunks_mut(size).zip(room.chunks_mut(size)).zip(&mut counts);
    job.for_each(tasks, |((rows, room), counts)| {
        let stayed = separate(isa, sample, rows, room, split);
        *counts = (stayed, rows.len() - stayed);
    })?;
    let mut end = 0;
    for (nth, &(stayed, _)) in counts.iter().enumerate() {
        rows.copy_within(nth * size..nth * size + stayed, end);
        end += stayed;
    }
    let middle = end;
    for (room, &(_, moved)) in room.chunks(size).zip(&counts) {
        rows[end..end + moved].copy_from_slice(&room[..moved]);
        end += moved;
    }
    Ok(middle)
}

/// Puts the rows that stay at the start of `rows`, and counts them. The others go to `moved`.
fn separate(
    isa: Isa,
    sample: &Sample,
    rows: &mut [u32],
    moved: &mut [u32],
    split: &Candidate,
) -> usize {
    let (plane, byte) = (&sample.planes[split.column / 8][..], split.column % 8);
    match split.rule {
        Rule::Above { first, moves_missing: false } => {
            separate_by(isa, rows, moved, move |row| plane[row as usize][byte] >= first)
        }
        rule => {
            let set = &rule.bins();
            separate_by(isa, rows, moved, move |row| set.contains(plane[row as usize][byte]))
        }
    }
}

#[inline(always)]
fn separate_by(
    isa: Isa,
    rows: &mut [u32],
    moved: &mut [u32],
    moves: impl Fn(u32) -> bool + Copy,
) -> usize {
    let (done, mut stayed) = match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Native(pulp::Arch::V4(simd)) => x86::separate_eights(*simd, rows, moved, moves),
        #[cfg(target_arch = "x86_64")]
        Isa::Native(pulp::Arch::V3(simd)) => x86::separate_eights(simd, rows, moved, moves),
        _ => (0, 0),
    };
    // Each row is written to both sides, since a branch would be mispredicted.
    for nth in done..rows.len() {
        let row = rows[nth];
        (rows[stayed], moved[nth - stayed]) = (row, row);
        stayed += usize::from(!moves(row));
    }
    stayed
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use bytemuck::cast;
    use pulp::x86::V3;

    /// For each byte, the places of its bits that are set.
    static PLACES: [[u8; 8]; 256] = {
        let (mut places, mut nth) = ([[0; 8]; 256], 0usize);
        while nth < 256 * 8 {
            let (byte, bit) = (nth / 8, nth % 8);
            if byte >> bit & 1 == 1 {
                places[byte][(byte % (1 << bit)).count_ones() as usize] = bit as u8;
            }
            nth += 1;
        }
        places
    };

    /// Separates all but the last few rows. Returns how many, and how many of them stay.
    #[inline(always)]
    pub fn separate_eights(
        simd: V3,
        rows: &mut [u32],
        moved: &mut [u32],
        moves: impl Fn(u32) -> bool,
    ) -> (usize, usize) {
        let v = simd.avx2;
        simd.vectorize(
            #[inline(always)]
            move || {
                let (mut done, mut stayed) = (0, 0);
                while let Some(eight) = rows[done..].first_chunk::<8>() {
                    let mut moving = 0u8;
                    for &row in eight.iter().rev() {
                        moving = moving << 1 | u8::from(moves(row));
                    }
                    let eight = cast(*eight);
                    for (side, chosen) in
                        [(&mut rows[stayed..], !moving), (&mut moved[done - stayed..], moving)]
                    {
                        let places =
                            v._mm256_cvtepu8_epi32(cast([PLACES[usize::from(chosen)], [0; 8]]));
                        let packed: [u32; 8] = cast(v._mm256_permutevar8x32_epi32(eight, places));
                        side[..8].copy_from_slice(&packed);
                    }
                    (done, stayed) = (done + 8, stayed + moving.count_zeros() as usize);
                }
                (done, stayed)
            },
        )
    }
}
