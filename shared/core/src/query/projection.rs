//! An attribute that an index does not project looks absent on every item. No answer may rest on that.

use super::QueryError;
use super::conditions::InputTest;
use crate::decide::{By, Class, classify, stored_name};
use crate::item::{Item, Path};
use crate::rules::{Condition, Rules, TypeRule};
use crate::schema::IndexSchema;

pub(super) struct Projection<'p> {
    pub rules: &'p Rules,
    pub index: &'p IndexSchema,
}

impl<'p> Projection<'p> {
    fn has(&self, name: &str) -> bool {
        self.rules.table.is_key(name)
            || self.index.projects(name)
            || Path::nested(name).is_some_and(|path| self.index.projects(path.root))
    }

    fn require<'n>(&self, names: impl IntoIterator<Item = &'n str>, needs_it: &str) -> Result<(), QueryError> {
        let Some(name) = names.into_iter().find(|name| !self.has(name)) else { return Ok(()) };
        Err(QueryError::new(format!(
            "the index `{}` does not project `{name}`, which {needs_it}; project it, or query another index",
            self.index.name
        )))
    }

    /// Passes if what is projected decides the condition for this item.
    fn require_decided(&self, condition: &Condition, item: &Item<'_>, needs_it: &str) -> Result<(), QueryError> {
        match condition.given(item, &|name| self.has(name)) {
            Some(_) => Ok(()),
            None => self.require(condition.reads().map(|name| name.as_str()), needs_it),
        }
    }

    pub fn require_inputs(&self, entity: &TypeRule, tests: &[InputTest]) -> Result<(), QueryError> {
        tests.iter().try_for_each(|test| {
            let attribute = (!test.reading.is_capture).then_some(test.name.as_str());
            self.require(entity.sources_of(&test.name).chain(attribute), "`where` tests")
        })
    }

    /// The class of an entry of the index, if it is of this type.
    pub fn class_as<'a>(
        &self,
        entity: &str,
        entry: &Item<'a>,
        tests: &[InputTest],
    ) -> Result<Option<Class<'p, 'a>>, QueryError> {
        if self.index.projects_all() {
            return Ok(Some(classify(self.rules, entry)).filter(|class| class.name() == Some(entity)));
        }
        let Some(class) = self.class_of(entry)?.filter(|class| class.name() == Some(entity)) else { return Ok(None) };
        if let Some(matcher) = class.rule().and_then(|rule| rule.matcher.as_ref())
            && tests.iter().any(|test| test.reading.is_capture)
        {
            self.require_decided(matcher, entry, "the captures of `match` depend on")?;
        }
        Ok(Some(class))
    }

    fn class_of<'a>(&self, entry: &Item<'a>) -> Result<Option<Class<'p, 'a>>, QueryError> {
        const TELLS_THE_TYPE: &str = "tells the type";
        let (rules, table) = (self.rules, &self.rules.table);
        self.require_decided(&table.ignore, entry, "`ignore` tests")?;
        let class = classify(rules, entry);
        if table.ignore.holds(entry) || table.discriminators.iter().any(|name| entry.get(name).is_some()) {
            return Ok(Some(class));
        } else if let Some(stamp) = table.type_field.as_ref().and_then(|name| entry.get(name)) {
            let rule = stored_name(stamp).and_then(|name| rules.type_named(&name));
            return Ok(rule.map(|rule| Class::as_type(rule, entry)));
        }
        if class.entity.is_none() {
            self.require(table.discriminators.iter().map(|name| name.as_str()), TELLS_THE_TYPE)?;
        }
        let mut matchers = rules.types.iter().filter_map(|rule| rule.matcher.as_ref());
        matchers.try_for_each(|matcher| self.require_decided(matcher, entry, TELLS_THE_TYPE))?;
        if class.by != Some(By::Match) && rules.depth.is_some() {
            self.require(rules.shape_reads(), TELLS_THE_TYPE)?;
        }
        Ok(Some(class))
    }
}
