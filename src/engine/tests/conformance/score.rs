//! The figures over many scenarios.

use std::collections::BTreeMap;
use std::fmt;

use super::facts::Kind;
use super::verdict::{Class, Verdict};

#[derive(Default)]
pub struct Score {
    pub scenarios: usize,
    pub alike: usize,
    /// Scenarios with a difference of no known cause.
    pub unexplained: usize,
    compared: BTreeMap<Kind, usize>,
    differing: BTreeMap<(Kind, Class), usize>,
    /// The first difference of each kind and class in each scenario, but for capacities' rounding.
    examples: Vec<String>,
}

impl Score {
    pub fn add(&mut self, seed: u64, verdict: &Verdict) {
        self.scenarios += 1;
        self.unexplained += usize::from(!verdict.is_explained());
        self.alike += usize::from(verdict.settles_alike());
        for (&kind, count) in &verdict.compared {
            *self.compared.entry(kind).or_default() += count;
        }
        let mut shown = vec![(Kind::Capacity, Class::FloatRounding)];
        for difference in &verdict.differences {
            let sort = (difference.kind(), difference.class);
            *self.differing.entry(sort).or_default() += 1;
            if !shown.contains(&sort) {
                shown.push(sort);
                self.examples.push(format!("seed {seed}, {difference}"));
            }
        }
    }

    /// How many facts of the kind were not exactly equal.
    pub fn inexact(&self, kind: Kind) -> usize {
        let of_kind = self.differing.iter().filter(|((k, _), _)| *k == kind);
        of_kind.map(|(_, count)| count).sum()
    }

    /// Every difference has a known cause, and at most one in each hundred scenarios settles otherwise.
    pub fn passes(&self) -> bool {
        self.unexplained == 0 && self.scenarios - self.alike <= self.scenarios.div_ceil(100)
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for example in &self.examples {
            writeln!(f, "{example}")?;
        }
        for (kind, count) in &self.compared {
            write!(
                f,
                "{kind:?}: {count} compared, {} differ",
                self.inexact(*kind)
            )?;
            for ((_, class), count) in self.differing.iter().filter(|((k, _), _)| k == kind) {
                write!(f, "; {count} {class:?}")?;
            }
            writeln!(f)?;
        }
        let (alike, all) = (self.alike, self.scenarios);
        write!(
            f,
            "{alike} of {all} scenarios settle alike after every step"
        )
    }
}
