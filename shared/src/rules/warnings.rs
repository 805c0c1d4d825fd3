//! Rules that load, but that probably do not do what was meant.

use super::condition::Condition;
use super::problem::Problem;
use super::{Name, Rules, overlap};

impl Rules {
    /// Too slow for a function's start: overlaps take a search per pair of types.
    pub fn warnings(&self) -> Vec<Problem> {
        let mut warnings = Vec::new();
        self.warn_of_prefixed_labels(&mut warnings);
        self.warn_of_overlaps(&mut warnings);
        self.warn_of_changeable_matches(&mut warnings);
        self.warn_of_idle_settings(&mut warnings);
        warnings.sort_by_key(|warning| (warning.line, warning.column));
        warnings
    }

    fn warn_of_prefixed_labels(&self, warnings: &mut Vec<Problem>) {
        let labels = self.depth.as_ref().map_or(&[][..], |depth| &depth.labels);
        for label in labels {
            if let Some(longer) = labels.iter().find(|other| *other != label && other.starts_with(label.as_str())) {
                let message = format!("the label `{label}` is a prefix of `{longer}`");
                warnings.push(self.problem(label.at, message, "begins_with would find both; rename one of them"));
            }
        }
    }

    fn warn_of_overlaps(&self, warnings: &mut Vec<Problem>) {
        let matchers: Vec<_> =
            self.types.iter().filter_map(|rule| Some((&rule.name, rule.matcher.as_ref()?))).collect();
        for (position, (name, matcher)) in matchers.iter().enumerate() {
            for (earlier_name, earlier) in &matchers[..position] {
                let Some(witness) = overlap::witness(earlier, matcher) else { continue };
                let shown: Vec<_> = witness.iter().map(|(attribute, text)| format!("{attribute} = {text:?}")).collect();
                let message =
                    format!("`{earlier_name}` and `{name}` can match the same key, such as {}", shown.join(", "));
                warnings.push(self.problem(name.at, message, "such an item gets no type; narrow one of the patterns"));
            }
        }
    }

    fn warn_of_changeable_matches(&self, warnings: &mut Vec<Problem>) {
        let reads = self.types.iter().flat_map(|rule| &rule.matcher).flat_map(Condition::reads);
        for attribute in reads.filter(|attribute| !self.table.is_key(attribute)) {
            let remedy = "a stamp is for good: make sure that this is set when the item is created and never changes";
            warnings.push(self.problem(
                attribute.at,
                format!("`match` reads `{attribute}`, which is not a key"),
                remedy,
            ));
        }
    }

    fn warn_of_idle_settings(&self, warnings: &mut Vec<Problem>) {
        for index in self.indexes.iter().filter(|index| index.shards.is_some() && index.sharded_key().is_none()) {
            let message = format!("`{}` sets shards, but no key uses them", index.name);
            warnings.push(self.problem(index.name.at, message, "put {$shard} in its partition key"));
        }
        for route in &self.routes {
            let routed = || self.types.iter().filter(|rule| route.takes[rule.position]);
            let is_stamp = |name: &Name| {
                self.table.type_field.as_ref() == Some(name)
                    || routed().any(|rule| rule.also_stamp.iter().any(|(stamp, _)| stamp == name))
            };
            let is_managed = |name: &&Name| is_stamp(name) || routed().any(|rule| rule.index_keys.contains(name));
            for name in route.when.iter().flat_map(Condition::reads).filter(is_managed) {
                let message = format!(
                    "a write can lack `{name}` until its repair, which is never routed, so this can miss events"
                );
                warnings.push(self.problem(
                    name.at,
                    message,
                    "use `types`, or test the attributes that it is built from",
                ));
            }
            let is_silent = |name| routed().next().is_some() && routed().all(|rule| rule.index_keys.contains(name));
            for name in route.changed.iter().filter(|name| is_silent(*name)) {
                let message = format!("changes of `{name}` are repairs, which are never routed");
                warnings.push(self.problem(name.at, message, "list the attributes that it is built from"));
            }
        }
    }
}
