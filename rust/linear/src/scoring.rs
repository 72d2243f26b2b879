//! Score, argmax and count in one float32 pass, for many linear models at once.
//!
//! No score matrix is stored: a panel of rows stays in cache while the models pass over it.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use aligned_vec::{AVec, avec};
use coresift_runtime::{Isa, Job, Matrix, filled};
use pulp::bytemuck::cast_slice;
use pulp::{Simd, WithSimd};

use crate::{Error, check_labels, score_columns};

/// Vectors of rows in a panel, and score columns computed at once: twelve sums in registers.
const HEIGHT: usize = 3;
const WIDTH: usize = 4;
/// The coefficients of one task's models fit in the second-level cache.
const TASK_COEFFICIENTS: usize = 1 << 16;
/// Multiplications in one task.
const TASK_COST: usize = 1 << 21;
/// Rows that pass through the first-level cache together.
const TILE_VALUES: usize = 1 << 12;
const SAMPLE_ROWS: usize = 128;
/// Keeps a sum of products finite.
const LARGEST: f64 = 1e17;

type Line<S> = [<S as Simd>::f32s; HEIGHT];

/// Rows and their classes, packed for scoring.
pub struct LabelledRows {
    isa: Isa,
    /// Each panel is a line of ones, for the intercept, and then one line for each column.
    /// Padding is NaN, which is above nothing.
    panels: AVec<f32>,
    /// Padded with zeros to whole panels.
    labels: AVec<u32>,
    rows: usize,
    classes: usize,
    /// Columns are centred and scaled, so that float32 spends its digits on their differences.
    centres: Vec<f64>,
    spreads: Vec<f64>,
}

impl LabelledRows {
    /// Labels run from 0 to below `classes`.
    pub fn new(inputs: Matrix, labels: &[u32], classes: usize, job: &Job) -> Result<Self, Error> {
        check_labels(labels, classes, inputs.rows())?;
        let rows = Vec::from_iter(0..inputs.rows() as u32);
        let (centres, spreads): (Vec<f64>, Vec<f64>) = (0..inputs.columns())
            .map(|column| {
                let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE_ROWS));
                let mut values = Vec::from_iter(sample.map(|&row| inputs.row(row)[column]));
                values.sort_unstable_by(f64::total_cmp);
                let range = values[values.len() - 1] - values[0];
                (values[values.len() / 2], if range.is_normal() { range } else { 1.0 })
            })
            .unzip();
        let panel_rows = HEIGHT * job.isa().f32_lanes();
        let (padded, lines) = (rows.len().next_multiple_of(panel_rows), inputs.columns() + 1);
        let mut panels = avec![f32::NAN; padded * lines];
        job.for_each(
            rows.chunks(panel_rows).zip(panels.chunks_mut(panel_rows * lines)),
            |(rows, panel)| {
                for (lane, &row) in rows.iter().enumerate() {
                    panel[lane] = 1.0;
                    for (column, value) in inputs.row(row).iter().enumerate() {
                        let scaled = (value - centres[column]) / spreads[column];
                        panel[(column + 1) * panel_rows + lane] =
                            scaled.clamp(-LARGEST, LARGEST) as f32;
                    }
                }
            },
        )?;
        let mut packed_labels = avec![0; padded];
        packed_labels[..labels.len()].copy_from_slice(labels);
        Ok(Self {
            isa: job.isa(),
            panels,
            labels: packed_labels,
            rows: rows.len(),
            classes,
            centres,
            spreads,
        })
    }

    /// For each model and class, how many rows were predicted as that class: wrongly, then rightly.
    ///
    /// `models` is laid out like the result of [`crate::Ridge::fit`]. The lowest class wins a tie.
    pub fn count(&self, models: &[f64], job: &Job) -> Result<Vec<[u32; 2]>, Error> {
        let (lines, outputs) = (self.centres.len() + 1, score_columns(self.classes));
        if !models.len().is_multiple_of(lines * outputs) {
            return Err(Error::Coefficients { values: models.len(), each: lines * outputs });
        }
        let count = models.len() / (lines * outputs);
        let panel_rows = HEIGHT * self.isa.f32_lanes();
        let panels = self.labels.len() / panel_rows;

        // Split by models first, and by rows only as far as it takes to keep tasks short.
        let by_cache = TASK_COEFFICIENTS / (lines * outputs);
        let by_cost = TASK_COST.div_ceil(self.rows * lines * outputs).max(4).max(32 / outputs);
        let step = if outputs == 1 { WIDTH } else { 1 };
        let group = by_cache.min(by_cost).max(1).next_multiple_of(step);
        let span = (16 * TASK_COST).div_ceil(group * lines * outputs * panel_rows);
        let spans = panels.div_ceil(span);

        let totals = Mutex::new(filled(count, self.classes, [0; 2])?);
        job.for_each(0..count.div_ceil(group) * spans, |task| {
            let (first, start) = (task / spans * group, task % spans * span);
            let models =
                &models[first * lines * outputs..(first + group).min(count) * lines * outputs];
            let counts = self.isa.dispatch(Task {
                table: self,
                models,
                panels: start..panels.min(start + span),
            });
            let mut totals = totals.lock().unwrap_or_else(PoisonError::into_inner);
            let totals = totals[first * self.classes..].as_flattened_mut();
            totals.iter_mut().zip(counts.as_flattened()).for_each(|(total, count)| *total += count);
        })?;
        Ok(totals.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Interleaves score columns `WIDTH` at a time, rewritten for the packed rows.
    #[inline(always)]
    fn pack(&self, outputs: &[f64], packed: &mut Vec<[f32; WIDTH]>) {
        let columns = self.centres.len();
        for outputs in outputs.chunks(WIDTH * (columns + 1)) {
            let start = packed.len();
            packed.resize(start + columns + 1, [0.0; WIDTH]);
            let (intercepts, slopes) = packed[start..].split_at_mut(1);
            intercepts[0] = [f32::NEG_INFINITY; WIDTH];
            for (nth, output) in outputs.chunks(columns + 1).enumerate() {
                let mut intercept = output[columns];
                for (column, slope) in slopes.iter_mut().enumerate() {
                    intercept += output[column] * self.centres[column];
                    slope[nth] = (output[column] * self.spreads[column]) as f32;
                }
                intercepts[0][nth] = intercept as f32;
            }
        }
    }
}

/// Some models over some panels.
struct Task<'a> {
    table: &'a LabelledRows,
    models: &'a [f64],
    panels: Range<usize>,
}

impl WithSimd for Task<'_> {
    type Output = Vec<[u32; 2]>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { table, models, panels } = self;
        let (lines, panel_rows) = (table.centres.len() + 1, HEIGHT * S::F32_LANES);
        let values: &[Line<S>] =
            &cast_slice(&table.panels)[panels.start * lines..panels.end * lines];
        let padded_labels = &table.labels[panels.start * panel_rows..panels.end * panel_rows];
        let labels =
            &table.labels[panels.start * panel_rows..table.rows.min(panels.end * panel_rows)];
        let model_len = lines * score_columns(table.classes);
        let mut counts = vec![[0; 2]; models.len() / model_len * table.classes];
        let mut packed = Vec::new();
        let tile = TILE_VALUES.div_ceil(lines * panel_rows);
        if table.classes > 2 {
            models.chunks(model_len).for_each(|model| table.pack(model, &mut packed));
            for (values, labels) in
                values.chunks(tile * lines).zip(labels.chunks(tile * panel_rows))
            {
                let models = packed.chunks(lines * table.classes.div_ceil(WIDTH));
                for (model, counts) in models.zip(counts.chunks_mut(table.classes)) {
                    count_winners(simd, values, labels, model, counts);
                }
            }
            return counts;
        }
        table.pack(models, &mut packed);
        let mut positives = vec![[[0; 2]; WIDTH]; packed.len() / lines];
        for (values, labels) in
            values.chunks(tile * lines).zip(padded_labels.chunks(tile * panel_rows))
        {
            for (models, positives) in packed.chunks(lines).zip(&mut positives) {
                count_positives(simd, values, cast_slice(labels), models, positives);
            }
        }
        let ones: u32 = labels.iter().sum();
        let zeros = labels.len() as u32 - ones;
        for (counts, &[wrong, right]) in
            counts.chunks_mut(table.classes).zip(positives.as_flattened())
        {
            let both = [[ones - right, zeros - wrong], [wrong, right]];
            counts.copy_from_slice(&both[..counts.len()]);
        }
        counts
    }
}

/// One panel's scores in the first `N` of `WIDTH` interleaved columns.
#[inline(always)]
fn scores<S: Simd, const N: usize>(
    simd: S,
    panel: &[Line<S>],
    columns: &[[f32; WIDTH]],
) -> [Line<S>; N] {
    let mut sums = [[simd.splat_f32s(0.0); HEIGHT]; N];
    for (line, coefficients) in panel.iter().zip(columns) {
        for (sum, &coefficient) in sums.iter_mut().zip(coefficients) {
            let coefficient = simd.splat_f32s(coefficient);
            for part in 0..HEIGHT {
                sum[part] = simd.mul_add_e_f32s(coefficient, line[part], sum[part]);
            }
        }
    }
    sums
}

/// Adds, for `WIDTH` two-class models, the rows of class 0 and of class 1 that score above zero.
#[inline(always)]
fn count_positives<S: Simd>(
    simd: S,
    values: &[Line<S>],
    labels: &[[S::u32s; HEIGHT]],
    models: &[[f32; WIDTH]],
    positives: &mut [[u32; 2]; WIDTH],
) {
    // Class 0 is counted in a lane's low half and class 1 in its high half. A tile is short
    // enough for neither to overflow.
    let (zero, one) = (simd.splat_u32s(0), simd.splat_u32s(1));
    let mut tallies = [zero; WIDTH];
    for (panel, labels) in values.chunks_exact(models.len()).zip(labels) {
        let sums = scores::<S, WIDTH>(simd, panel, models);
        for part in 0..HEIGHT {
            let unit =
                simd.select_u32s(simd.equal_u32s(labels[part], one), simd.splat_u32s(1 << 16), one);
            for (tally, sum) in tallies.iter_mut().zip(&sums) {
                let positive = simd.greater_than_f32s(sum[part], simd.splat_f32s(0.0));
                *tally = simd.add_u32s(*tally, simd.select_u32s(positive, unit, zero));
            }
        }
    }
    for (positives, lanes) in
        positives.iter_mut().zip(cast_slice::<_, u32>(&tallies).chunks(S::U32_LANES))
    {
        let tally: u32 = lanes.iter().sum();
        *positives = [positives[0] + (tally & 0xffff), positives[1] + (tally >> 16)];
    }
}

/// Adds one model's wrong and right predictions of each class.
#[inline(always)]
fn count_winners<S: Simd>(
    simd: S,
    values: &[Line<S>],
    labels: &[u32],
    model: &[[f32; WIDTH]],
    counts: &mut [[u32; 2]],
) {
    let classes = counts.len();
    let lines = model.len() / classes.div_ceil(WIDTH);
    for (panel, labels) in values.chunks_exact(lines).zip(labels.chunks(HEIGHT * S::F32_LANES)) {
        let mut leaders = Leaders::<S> {
            scores: [simd.splat_f32s(f32::NEG_INFINITY); HEIGHT],
            classes: [simd.splat_u32s(0); HEIGHT],
        };
        for (first, columns) in (0..).step_by(WIDTH).zip(model.chunks_exact(lines)) {
            match classes - first {
                1 => leaders.challenge(simd, first, scores::<S, 1>(simd, panel, columns)),
                2 => leaders.challenge(simd, first, scores::<S, 2>(simd, panel, columns)),
                3 => leaders.challenge(simd, first, scores::<S, 3>(simd, panel, columns)),
                _ => leaders.challenge(simd, first, scores::<S, WIDTH>(simd, panel, columns)),
            }
        }
        for (&winner, &label) in cast_slice::<_, u32>(&leaders.classes).iter().zip(labels) {
            counts[winner as usize][usize::from(winner == label)] += 1;
        }
    }
}

/// The best class so far for each row of a panel.
struct Leaders<S: Simd> {
    scores: Line<S>,
    classes: [S::u32s; HEIGHT],
}

impl<S: Simd> Leaders<S> {
    #[inline(always)]
    fn challenge<const N: usize>(&mut self, simd: S, first_class: usize, scores: [Line<S>; N]) {
        for (class, scores) in (first_class as u32..).zip(scores) {
            let class = simd.splat_u32s(class);
            for (part, score) in scores.into_iter().enumerate() {
                let wins = simd.greater_than_f32s(score, self.scores[part]);
                self.classes[part] = simd.select_u32s(wins, class, self.classes[part]);
                self.scores[part] = simd.max_f32s(score, self.scores[part]);
            }
        }
    }
}
