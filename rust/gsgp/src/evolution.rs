//! The generational loop.
//!
//! A generation is scored without storing its semantics. The next one's tournaments are then
//! drawn, and only their winners, about a quarter of the population, are computed again and kept.

use coresift_runtime::{Job, Matrix, filled, stream};

use crate::ancestry::Ancestry;
use crate::breeding::Breeder;
use crate::fitting::{Goal, Workshop, squared_error};
use crate::operators::LARGEST;
use crate::recipe::Recipe;
use crate::resampling::{median_errors, redraw};
use crate::table::Table;
use crate::tree::MOST_DEPTH;
use crate::{Error, Model};

/// Rows times individuals in one parallel task.
const TASK_CELLS: usize = 1 << 14;

/// Which operators a run uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// The paper's.
    Paper,
    /// Gates placed on the data, with least-squares steps and linear scaling.
    Scaled,
}

/// How a run goes.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The operators.
    pub variant: Variant,
    /// Individuals in a generation, the one elite included.
    pub population: usize,
    /// Entrants in a tournament.
    pub tournament: usize,
    /// The most levels in a random tree.
    pub depth: usize,
    /// The chance that a child comes from crossover rather than mutation.
    pub crossover_rate: f64,
    /// The mutation step. The scaled variant starts its fit from it.
    pub step: f64,
    /// Generations between two draws of the rows by their error (PSE), if any.
    pub resampling_period: Option<u64>,
    /// Decides every random choice.
    pub seed: u64,
}

/// Rows to learn from.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct TrainingSet<'a> {
    pub inputs: Matrix<'a>,
    pub targets: &'a [f64],
    pub weights: &'a [f64],
    /// This many rows at the end are not fitted. They decide which generation's best is the winner.
    pub validation_rows: usize,
}

/// One generation's best individual.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    /// Its weighted mean squared error on the fitted rows.
    pub training: f64,
    /// The same on the validation rows, or NaN without any.
    pub validation: f64,
}

/// An individual with its semantics.
#[derive(Default)]
struct Parent {
    node: u32,
    semantics: Vec<f64>,
}

/// A run in progress.
pub struct Evolution {
    settings: Settings,
    table: Table,
    targets: Vec<f64>,
    weights: Vec<f64>,
    /// The weights that the fitness uses, one for each fitted row.
    emphasis: Vec<f64>,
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
        let rows = data.inputs.rows();
        if data.targets.len() != rows || data.weights.len() != rows {
            return Err(Error::Lengths {
                rows,
                targets: data.targets.len(),
                weights: data.weights.len(),
            });
        }
        let checks = [
            ("the number of validation rows", data.validation_rows < rows),
            ("the population", (2..1 << 31).contains(&settings.population)),
            ("the tournament", settings.tournament >= 1),
            ("the depth", (1..=MOST_DEPTH).contains(&settings.depth)),
            ("the crossover rate", (0.0..=1.0).contains(&settings.crossover_rate)),
            ("the mutation step", settings.step.abs() <= LARGEST),
        ];
        if let Some((name, _)) = checks.into_iter().find(|(_, holds)| !holds) {
            return Err(Error::Setting(name));
        }
        let mut this = Self {
            settings,
            table: job.isa().run(
                #[inline(always)]
                || Table::new(data.inputs, 0..rows),
            ),
            targets: data.targets.to_vec(),
            weights: data.weights.to_vec(),
            emphasis: data.weights[..rows - data.validation_rows].to_vec(),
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
        let mut errors = self.score(self.settings.variant == Variant::Scaled, job)?;
        if self
            .settings
            .resampling_period
            .is_some_and(|period| self.generation > 0 && self.generation.is_multiple_of(period))
        {
            let semantics = Vec::from_iter(self.parents.iter().map(|parent| &parent.semantics[..]));
            let medians = median_errors(
                &self.brood,
                &semantics,
                &self.table,
                &self.targets[..self.emphasis.len()],
                job,
            )?;
            let rng = stream(self.settings.seed, self.generation, u64::MAX);
            redraw(
                &mut self.emphasis,
                medians.iter().zip(&self.weights).map(|(error, weight)| error * weight),
                rng,
            );
            errors = self.score(false, job)?;
        }
        // `None` is the elite, which wins a tie.
        let elite =
            self.parents.first().map(|elite| (self.error_of(elite, 0, &self.emphasis), None));
        let mut ranking = Vec::from_iter(errors.into_iter().zip((0..).map(Some)).chain(elite));
        ranking.sort_unstable_by_key(|&(error, member)| (error.abs().to_bits(), member));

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
    pub fn best_semantics(&self) -> &[f64] {
        self.parents.first().map_or(&[], |best| &best.semantics)
    }

    fn per_task(&self) -> usize {
        TASK_CELLS.div_ceil(self.table.rows() + 100)
    }

    fn breed(&mut self, job: &Job) -> Result<Vec<Recipe>, Error> {
        const SLOTS_PER_TASK: usize = 64;
        let Settings { population, seed, .. } = self.settings;
        let breeder = Breeder {
            settings: &self.settings,
            table: &self.table,
            fitted_rows: self.emphasis.len(),
        };
        let children = population - usize::from(self.generation > 0);
        let mut brood = std::mem::take(&mut self.spare_brood);
        if brood.len() != children {
 brood = filled(children, 1, Recipe::default())?;
}
        let tasks = brood.chunks_mut(SLOTS_PER_TASK).enumerate();
        job.for_each_with(tasks, Box::default, |stack, (task, recipes)| {
            for (slot, recipe) in (task * SLOTS_PER_TASK..).zip(recipes) {
                let rng = &mut stream(seed, self.generation, slot as u64);
                *recipe = if self.generation == 0 {
                    breeder.seed(slot, rng, stack)
                } else {
                    breeder.child(rng, stack)
                };
            }
        })?;
        Ok(brood)
    }

    fn score(&mut self, fit_first: bool, job: &Job) -> Result<Vec<f64>, Error> {
        let (per_task, isa) = (self.per_task(), job.isa());
        let tiles = self.table.tiles(0..self.emphasis.len()).collect();
        let goal = Goal { tiles, targets: &self.targets, weights: &self.emphasis };
        let semantics = |parent: u32| &self.parents[parent as usize].semantics[..];
        let mut errors = vec![0.0; self.brood.len()];
        let tasks = self.brood.chunks_mut(per_task).zip(errors.chunks_mut(per_task));
        job.for_each_with(tasks, Box::<Workshop>::default, |shop, (recipes, errors)| {
            isa.run(
                #[inline(always)]
                || {
                    for (recipe, error) in recipes.iter_mut().zip(errors) {
                        *error = if fit_first {
                            goal.fit(recipe, semantics, shop)
                        } else {
                            goal.error(recipe, semantics, shop)
                        };
                    }
                },
            );
        })?;
        Ok(errors)
    }

    /// Makes the chosen members of the brood, or the elite, the new parents.
    fn promote(&mut self, chosen: &[Option<usize>], job: &Job) -> Result<(), Error> {
        let (rows, per_task, isa) = (self.table.rows(), self.per_task(), job.isa());
        let mut promoted = std::mem::take(&mut self.spare_parents);
        promoted.truncate(chosen.len());
        while promoted.len() < chosen.len() {
            promoted.push(Parent { node: 0, semantics: filled(rows, 1, 0.0)? });
        }
        let tasks = chosen.chunks(per_task).zip(promoted.chunks_mut(per_task));
        job.for_each_with(tasks, Box::<Workshop>::default, |shop, (chosen, promoted)| {
            isa.run(
                #[inline(always)]
                || {
                    for (member, new) in chosen.iter().zip(promoted) {
                        let Some(member) = *member else {
                            new.semantics.copy_from_slice(&self.parents[0].semantics);
                            continue;
                        };
                        for tile in self.table.tiles(0..rows) {
                            let semantics =
                                |parent: u32| tile.of(&self.parents[parent as usize].semantics);
                            self.brood[member].express(
                                tile,
                                semantics,
                                &mut shop.scratch,
                                &mut new.semantics[tile.rows()],
                            );
                        }
                    }
                },
            );
        })?;
        for (member, new) in chosen.iter().zip(&mut promoted) {
            new.node = match *member {
                None => self.parents[0].node,
                Some(member) => {
                    let mut recipe = std::mem::take(&mut self.brood[member]);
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
        let (fitted, validating) = self.weights.split_at(self.emphasis.len());
        let best = &self.parents[0];
        let mean = |first: usize, weights: &[f64]| {
            self.error_of(best, first, weights) / weights.iter().sum::<f64>()
        };
        let record =
            Record { training: mean(0, fitted), validation: mean(fitted.len(), validating) };
        let error = if validating.is_empty() { record.training } else { record.validation };
        if error <= self.winner_error || self.winner_error.is_nan() {
            (self.winner, self.winner_error) = (best.node, error);
        }
        let nodes = self.parents.iter_mut().map(|parent| &mut parent.node);
        self.ancestry.prune(&mut Vec::from_iter(nodes.chain([&mut self.winner])));
        record
    }

    /// Summed tile by tile like a child's error, so that equal semantics tie.
    fn error_of(&self, parent: &Parent, first_row: usize, weights: &[f64]) -> f64 {
        let tiles = self.table.tiles(first_row..first_row + weights.len());
        let errors = tiles.map(|tile| {
            let weights = &weights[tile.rows().start - first_row..][..tile.len];
            squared_error(tile.of(&parent.semantics), tile.of(&self.targets), weights)
        });
        errors.sum()
    }
}
