//! The generational loop.
//!
//! A generation is scored without storing its semantics. The next one's tournaments are then
//! drawn, and only their winners, about a quarter of the population, are computed again and kept.

use coresift_runtime::{Job, filled, stream};
use coresift_wide::{Line, Vectors, vectorised};

use crate::ancestry::Ancestry;
use crate::breeding::Breeder;
use crate::fitting::{Goal, Workshop};
use crate::recipe::{Recipe, Scratch};
use crate::resampling::{median_errors, redraw};
use crate::table::{Table, Tile};
use crate::{Error, Model, Settings, TrainingSet, Variant};

/// Lines times individuals in one parallel task.
const TASK_LINES: usize = 2048;
const BRED_PER_TASK: usize = 125;

/// One generation's best individual.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    /// Its weighted mean squared error on the fitted rows.
    pub training: f64,
    /// The same on the validation rows, or NaN without any.
    pub validation: f64,
}

/// An individual with its semantics.
struct Parent {
    node: u32,
    semantics: Vec<Line>,
}

/// A run in progress.
pub struct Evolution {
    settings: Settings,
    table: Table,
    rows: usize,
    fitted_rows: usize,
    targets: Vec<Line>,
    /// Each is zero on the other's rows, and on the padding.
    training_weights: Vec<Line>,
    validation_weights: Vec<Line>,
    /// The weights that the fitness uses: the training weights, unless PSE has redrawn them.
    emphasis: Vec<Line>,
    generation: u64,
    /// The next generation, not yet scored. Its parents are positions in `parents`.
    brood: Vec<Recipe>,
    /// The last generation's tournament winners. The first is its best, the elite.
    parents: Vec<Parent>,
    /// Earlier generations' memory, to be used again.
    spare_parents: Vec<Parent>,
    spare_brood: Vec<Recipe>,
    ancestry: Ancestry,
    winner: u32,
    winner_error: f64,
}

impl Evolution {
    /// A run whose first population is drawn but not scored.
    pub fn new(data: TrainingSet, settings: Settings, job: &Job) -> Result<Self, Error> {
        settings.check(data)?;
        let (rows, precision) = (data.inputs.rows(), settings.precision);
        let table =
            Table::new(data.inputs, 0..rows, Vectors(job.isa(), precision), &|| job.poll())?;
        let fitted_rows = rows - data.validation_rows;
        let training_weights = precision
            .to_lines(&data.weights[..fitted_rows], fitted_rows.div_ceil(precision.rows()));
        let mut validation_weights = precision.to_lines(data.weights, table.lines());
        (0..fitted_rows).for_each(|row| precision.set(&mut validation_weights, row, 0.0));
        let mut this = Self {
            settings,
            rows,
            fitted_rows,
            targets: precision.to_lines(data.targets, table.lines()),
            table,
            emphasis: training_weights.clone(),
            training_weights,
            validation_weights,
            generation: 0,
            brood: Vec::new(),
            parents: Vec::new(),
            spare_parents: Vec::new(),
            spare_brood: Vec::new(),
            ancestry: Ancestry::default(),
            winner: 0,
            winner_error: f64::NAN,
        };
        this.brood = this.breed(job)?;
        Ok(this)
    }

    /// Scores one generation, the first population first, and breeds the next.
    pub fn advance(&mut self, job: &Job) -> Result<Record, Error> {
        let mut errors = match self.settings.variant {
            Variant::Paper => self.score(job)?,
            Variant::Scaled => self.fit(job)?,
        };
        let period = self.settings.resampling_period;
        if period
            .is_some_and(|period| self.generation > 0 && self.generation.is_multiple_of(period))
        {
            self.resample(job)?;
            errors = self.score(job)?;
        }
        // `None` is the elite, which wins a tie.
        let elite = self.parents.first().map(|elite| (self.error_of(elite, &self.emphasis), None));
        let members = errors.into_iter().zip((0u32..).map(Some)).chain(elite);
        let mut ranking =
            Vec::from_iter(members.map(|(error, member)| (error.abs().to_bits(), member)));
        ranking.sort_unstable();

        self.generation += 1;
        let mut next = self.breed(job)?;
        let (mut places, mut chosen) = (vec![None; ranking.len()], vec![ranking[0].1]);
        places[0] = Some(0);
        for child in &mut next {
            child.renumber(|rank| {
                *places[rank as usize].get_or_insert_with(|| {
                    chosen.push(ranking[rank as usize].1);
                    chosen.len() as u32 - 1
                })
            });
        }
        self.promote(&chosen, job)?;
        self.spare_brood = std::mem::replace(&mut self.brood, next);
        Ok(self.judge())
    }

    /// The best individual so far, on the validation rows if there are any.
    pub fn model(&self) -> Option<Model> {
        (self.generation > 0)
            .then(|| Model::new(self.table.features(), self.ancestry.lineage(self.winner)))
    }

    /// The outputs of the latest generation's best on all rows.
    pub fn best_semantics(&self) -> Vec<f64> {
        let best = self.parents.first().map_or(&[][..], |best| &best.semantics);
        self.table.precision().values(best).take(self.rows).collect()
    }

    fn per_task(&self) -> usize {
        TASK_LINES.div_ceil(self.table.lines() + 3)
    }

    fn breed(&mut self, job: &Job) -> Result<Vec<Recipe>, Error> {
        let Self { ref settings, ref table, fitted_rows, generation, .. } = *self;
        let breeder = Breeder { settings, table, fitted_rows };
        let children = settings.population - usize::from(generation > 0);
        let mut brood = std::mem::take(&mut self.spare_brood);
        if brood.len() != children {
            brood = filled(children, 1, Recipe::default())?;
        }
        let tasks = brood.chunks_mut(BRED_PER_TASK).enumerate();
        job.for_each_with(tasks, Box::default, |scratch, (task, recipes)| {
            for (slot, recipe) in (task * BRED_PER_TASK..).zip(recipes) {
                let rng = &mut stream(settings.seed, generation, slot as u64);
                *recipe = if generation == 0 {
                    breeder.seed(slot, rng, scratch)
                } else {
                    breeder.child(rng, scratch)
                };
            }
        })?;
        Ok(brood)
    }

    /// The brood's errors. Tasks go tile by tile, so that a tile's columns stay in cache.
    fn score(&self, job: &Job) -> Result<Vec<f64>, Error> {
        let (vectors, parents, count) =
            (self.table.vectors, semantics(&self.parents), self.brood.len());
        let goal = Goal { table: &self.table, targets: &self.targets, weights: &self.emphasis };
        let tiles = Vec::from_iter(goal.tiles());
        let mut parts = filled(tiles.len(), count, 0.0)?;
        let mut tasks = Vec::new();
        for (&tile, parts) in tiles.iter().zip(parts.chunks_mut(count)) {
            let per_task = TASK_LINES.div_ceil(tile.len + 3);
            tasks.extend(
                self.brood
                    .chunks(per_task)
                    .zip(parts.chunks_mut(per_task))
                    .map(|task| (tile, task)),
            );
        }
        job.for_each_with(
            tasks.into_iter(),
            Box::<Scratch>::default,
            |scratch, (tile, (recipes, parts))| {
                vectorised!(vectors, simd, (
                    goal: Goal<'a> = goal,
                    tile: Tile<'a> = tile,
                    recipes: &'a [Recipe] = recipes,
                    parents: &'a [&'a [Line]] = &parents,
                    scratch: &'a mut Scratch = scratch,
                    parts: &'a mut [f64] = parts,
                ) -> () {
                    for (recipe, part) in recipes.iter().zip(parts) {
                        *part = goal.error(simd, tile, recipe, parents, scratch);
                    }
                });
            },
        )?;
        Ok((0..count).map(|member| parts[member..].iter().step_by(count).sum()).collect())
    }

    /// Fits the brood's coefficients, and returns its errors.
    fn fit(&mut self, job: &Job) -> Result<Vec<f64>, Error> {
        let (per_task, vectors, parents) =
            (self.per_task(), self.table.vectors, semantics(&self.parents));
        let goal = Goal { table: &self.table, targets: &self.targets, weights: &self.emphasis };
        let mut errors = vec![0.0; self.brood.len()];
        let tasks = self.brood.chunks_mut(per_task).zip(errors.chunks_mut(per_task));
        job.for_each_with(tasks, Box::<Workshop>::default, |shop, (recipes, errors)| {
            for (recipe, error) in recipes.iter_mut().zip(errors) {
                *error = vectorised!(vectors, simd, (
                    goal: Goal<'a> = goal,
                    recipe: &'a mut Recipe = recipe,
                    parents: &'a [&'a [Line]] = &parents,
                    shop: &'a mut Workshop = shop,
                ) -> f64 {
                    goal.fit(simd, recipe, parents, shop)
                });
            }
        })?;
        Ok(errors)
    }

    fn resample(&mut self, job: &Job) -> Result<(), Error> {
        let goal = Goal { table: &self.table, targets: &self.targets, weights: &self.emphasis };
        let medians = median_errors(&self.brood, &semantics(&self.parents), goal, job)?;
        let (precision, rows) = (self.table.precision(), self.fitted_rows);
        let weights = precision.values(&self.training_weights).take(rows);
        let chances = medians.iter().zip(weights).map(|(error, weight)| error * weight);
        let mut counts = Vec::from_iter(precision.values(&self.emphasis).take(rows));
        redraw(&mut counts, chances, stream(self.settings.seed, self.generation, u64::MAX));
        self.emphasis = precision.to_lines(&counts, self.emphasis.len());
        Ok(())
    }

    /// Makes the chosen members of the brood, or the elite, the new parents.
    fn promote(&mut self, chosen: &[Option<u32>], job: &Job) -> Result<(), Error> {
        let (per_task, vectors, parents) =
            (self.per_task(), self.table.vectors, semantics(&self.parents));
        let mut promoted = std::mem::take(&mut self.spare_parents);
        promoted.truncate(chosen.len());
        while promoted.len() < chosen.len() {
            promoted.push(Parent {
                node: 0,
                semantics: filled(self.table.lines(), 1, Line::default())?,
            });
            job.poll()?;
        }
        let tasks = chosen.chunks(per_task).zip(promoted.chunks_mut(per_task));
        job.for_each_with(tasks, Box::<Workshop>::default, |shop, (chosen, promoted)| {
            for (member, new) in chosen.iter().zip(promoted) {
                let Some(member) = *member else {
                    new.semantics.copy_from_slice(parents[0]);
                    continue;
                };
                vectorised!(vectors, simd, (
                    table: &'a Table = &self.table,
                    recipe: &'a Recipe = &self.brood[member as usize],
                    parents: &'a [&'a [Line]] = &parents,
                    shop: &'a mut Workshop = shop,
                    out: &'a mut [Line] = &mut new.semantics,
                ) -> () {
                    for tile in table.tiles(table.lines()) {
                        let semantics = |parent: u32| tile.of(parents[parent as usize]);
                        recipe.express(simd, tile, semantics, &mut shop.scratch, &mut out[tile.start..]);
                    }
                });
            }
        })?;
        for (member, new) in chosen.iter().zip(&mut promoted) {
            new.node = match *member {
                None => self.parents[0].node,
                Some(member) => {
                    let mut recipe = std::mem::take(&mut self.brood[member as usize]);
                    recipe.renumber(|parent| self.parents[parent as usize].node);
                    self.ancestry.push(recipe)
                }
            };
        }
        self.spare_parents = std::mem::replace(&mut self.parents, promoted);
        Ok(())
    }

    /// Records the new best, and forgets the lines that died out.
    fn judge(&mut self) -> Record {
        let best = &self.parents[0];
        let mean = |weights: &[Line]| {
            self.error_of(best, weights) / self.table.precision().values(weights).sum::<f64>()
        };
        let record = Record {
            training: mean(&self.training_weights),
            validation: mean(&self.validation_weights),
        };
        let error = if self.fitted_rows == self.rows { record.training } else { record.validation };
        if error <= self.winner_error || self.winner_error.is_nan() {
            (self.winner, self.winner_error) = (best.node, error);
        }
        let nodes = self.parents.iter_mut().map(|parent| &mut parent.node);
        self.ancestry.prune(&mut Vec::from_iter(nodes.chain([&mut self.winner])));
        record
    }

    fn error_of(&self, parent: &Parent, weights: &[Line]) -> f64 {
        let goal = Goal { table: &self.table, targets: &self.targets, weights };
        vectorised!(self.table.vectors, simd, (goal: Goal<'a> = goal, semantics: &'a [Line] = &parent.semantics) -> f64 {
            goal.error_of(simd, semantics)
        })
    }
}

fn semantics(parents: &[Parent]) -> Vec<&[Line]> {
    parents.iter().map(|parent| &parent.semantics[..]).collect()
}
