//! Equality by meaning: maps and sets without order, numbers by value.

use std::borrow::Cow;

use foldhash::HashMap;

use super::{Attribute, Item, Kind, Value};

/// Above this many attributes, a map beats searching the list for each one.
const FEW: usize = 48;

impl<'a> Value<'a> {
    pub fn same_as(self, other: Value<'_>) -> bool {
        if self.kind != other.kind {
            return false;
        }
        if self.body == other.body {
            return true;
        }
        match self.kind {
            Kind::S | Kind::N | Kind::B => self.text() == other.text(),
            Kind::Null => true,
            Kind::Bool => false,
            Kind::M => self.map().zip(other.map()).is_some_and(|(one, other)| one.changed_from(&other).is_empty()),
            Kind::L => {
                let (one, other) = (self.members(), other.members());
                one.len() == other.len() && one.iter().zip(other).all(|(one, other)| one.same_as(other))
            }
            Kind::Ss | Kind::Ns | Kind::Bs => self.sorted_members() == other.sorted_members(),
        }
    }

    /// Two sets are equal if these are.
    pub(super) fn sorted_members(self) -> Vec<Cow<'a, str>> {
        let mut members: Vec<_> = self.members().into_iter().filter_map(Value::text).collect();
        members.sort_unstable();
        members
    }
}

impl<'a> Item<'a> {
    /// The top-level names whose values differ or that only one side has, sorted.
    pub fn changed_from(&self, old: &Item<'a>) -> Vec<Cow<'a, str>> {
        let (new, old) = (&self.attributes, &old.attributes);
        // The scanner gives both images of a record the very same text for an attribute that is repeated.
        let is_shared = |new: &Attribute<'_>, old: &Attribute<'_>| std::ptr::eq(new.json, old.json);
        let (mut changed, mut aligned) = (Vec::new(), 0);
        for (new, old) in new.iter().zip(old).take_while(|(new, old)| is_shared(new, old) || new.name == old.name) {
            if !is_shared(new, old) && !new.value.same_as(old.value) {
                changed.push(new.name.clone());
            }
            aligned += 1;
        }

        let (new, old) = (&new[aligned..], &old[aligned..]);
        let (in_new, in_old) = (lookup(new), lookup(old));
        let rewritten = new.iter().filter(|new| !in_old(&new.name).is_some_and(|old| old.same_as(new.value)));
        let dropped = old.iter().filter(|old| in_new(&old.name).is_none());
        changed.extend(rewritten.chain(dropped).map(|attribute| attribute.name.clone()));
        changed.sort_unstable();
        changed
    }
}

fn lookup<'a>(attributes: &[Attribute<'a>]) -> impl Fn(&str) -> Option<Value<'a>> {
    let by_name: Option<HashMap<&str, Value<'a>>> =
        (attributes.len() > FEW).then(|| attributes.iter().map(|each| (&*each.name, each.value)).collect());
    move |name| match &by_name {
        Some(by_name) => by_name.get(name).copied(),
        None => attributes.iter().find(|each| each.name == name).map(|found| found.value),
    }
}
