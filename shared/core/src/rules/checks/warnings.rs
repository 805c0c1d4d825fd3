//! Rules that load, but that probably do not do what was meant.

use std::collections::BTreeSet;

use super::overlap::{self, Overlap};
use crate::item::{Path, Step};
use crate::rules::model::{Condition, IndexKey, Rules, decision_reads, route_reads};
use crate::rules::name::Name;
use crate::rules::problem::{MAX_PROBLEMS, Mistake, Problem};

impl Rules {
    /// Too slow for a function's start: overlaps take a search.
    pub fn warnings(&self) -> Vec<Problem> {
        let mut warnings = Vec::new();
        self.warn_of_prefixed_labels(&mut warnings);
        self.warn_of_overlaps(&mut warnings);
        self.warn_of_changeable_matches(&mut warnings);
        self.warn_of_idle_shards(&mut warnings);
        self.warn_of_hot_partitions(&mut warnings);
        self.warn_of_unreachable_cases(&mut warnings);
        self.warn_of_misspelt_paths(&mut warnings);
        self.routes.iter().for_each(|route| self.warn_of_route(route, &mut warnings));
        warnings.sort_by_key(|warning| warning.offset);
        if let Some(next) = warnings.get(MAX_PROBLEMS) {
            let message = format!("{} more warnings follow from here", warnings.len() - MAX_PROBLEMS);
            warnings[MAX_PROBLEMS] = Mistake::new(next.offset, message, "they show once those above are dealt with");
            warnings.truncate(MAX_PROBLEMS + 1);
        }
        warnings.into_iter().map(|mistake| self.problem(mistake.offset, mistake.message, mistake.remedy)).collect()
    }

    fn warn_of_prefixed_labels(&self, warnings: &mut Vec<Mistake>) {
        let labels = self.depth.as_ref().map_or(&[][..], |depth| &depth.labels);
        for label in labels {
            if let Some(longer) = labels.iter().find(|other| *other != label && other.starts_with(label.as_str())) {
                let message = format!("the label `{label}` is a prefix of `{longer}`");
                warnings.push(Mistake::new(label.at, message, "begins_with would find both; rename one of them"));
            }
        }
    }

    fn warn_of_overlaps(&self, warnings: &mut Vec<Mistake>) {
        let overlaps = overlap::search(&self.types);
        for Overlap { earlier, later, shared_item } in overlaps.found {
            let shown: Vec<_> = shared_item.iter().map(|(attribute, text)| format!("{attribute} = {text:?}")).collect();
            let message = format!("`{earlier}` and `{later}` can match the same key, such as {}", shown.join(", "));
            warnings.push(Mistake::new(later.at, message, "such an item gets no type; narrow one of the patterns"));
        }
        if let Some(name) = overlaps.stopped_at {
            let message = format!("so many patterns are alike that those from `{name}` on were not compared");
            warnings.push(Mistake::new(
                name.at,
                message,
                "`typestamp audit` counts the items that several types match",
            ));
        }
    }

    fn warn_of_changeable_matches(&self, warnings: &mut Vec<Mistake>) {
        let reads = self.types.iter().flat_map(|rule| &rule.matcher).flat_map(Condition::reads);
        for attribute in reads.filter(|attribute| !self.table.is_key(attribute)) {
            let remedy = "a stamp is for good: make sure that this is set when the item is created and never changes";
            warnings.push(Mistake::new(
                attribute.at,
                format!("`match` reads `{attribute}`, which is not a key"),
                remedy,
            ));
        }
    }

    fn warn_of_idle_shards(&self, warnings: &mut Vec<Mistake>) {
        for index in self.indexes.iter().filter(|index| index.shards.is_some() && index.sharded_key().is_none()) {
            let message = format!("`{}` sets shards, but no key uses them", index.name);
            warnings.push(Mistake::new(index.name.at, message, "put {$shard} in its partition key"));
        }
    }

    fn warn_of_hot_partitions(&self, warnings: &mut Vec<Mistake>) {
        for index in self.indexes.iter().filter(|index| !index.is_retired) {
            for case in index.cases.iter().filter(|case| !case.keeps) {
                let partition_key = &case.keys[..index.partition_key_count()];
                if !partition_key.is_empty() && partition_key.iter().all(IndexKey::is_constant) {
                    let message = format!(
                        "all these items share one partition of `{}`, which takes 1,000 writes a second",
                        index.name
                    );
                    let remedy = "past that it throttles the table's writers: add #{$shard} here and set shards, or build this key from an attribute";
                    warnings.push(Mistake::new(partition_key[0].attribute.at, message, remedy));
                }
            }
        }
    }

    fn warn_of_unreachable_cases(&self, warnings: &mut Vec<Mistake>) {
        for index in &self.indexes {
            if let Some(case) = index.cases.iter().skip_while(|case| case.when.is_some()).nth(1) {
                let message = "no item gets to this case, because the one before it has no `when`";
                warnings.push(Mistake::new(
                    case.keys.first().map_or(case.at, |key| key.attribute.at),
                    message,
                    "put the case without `when` last",
                ));
            }
        }
    }

    fn warn_of_misspelt_paths(&self, warnings: &mut Vec<Mistake>) {
        let is_number =
            |step: &Step<'_>| matches!(step, Step::Member(name) if name.bytes().all(|byte| byte.is_ascii_digit()));
        let is_doubtful = |name: &&Name| match Path::nested(name) {
            Some(path) => path.steps.iter().any(is_number),
            None => name.contains(['.', '[', ']']),
        };
        // A rule that several types share is mentioned once for each.
        let names =
            decision_reads(self).chain(route_reads(self)).filter(is_doubtful).filter(|name| !self.table.is_key(name));
        for (at, name) in names.map(|name| (name.at, name.as_str())).collect::<BTreeSet<_>>() {
            let remedy = "a path has members and fixed list positions, as in lines[0].sku";
            warnings.push(Mistake::new(
                at,
                format!("`{name}` reaches into no list, so it is probably always absent"),
                remedy,
            ));
        }
    }
}
