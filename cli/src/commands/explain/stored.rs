//! What only a live table tells of an item: which indexes have it, and why it is not repaired.

use std::collections::BTreeSet;

use serde::Serialize;
use typestamp_core::decide::{Decision, Finding, Membership, stored_entry};
use typestamp_core::item::Item;
use typestamp_core::process::routes_having;
use typestamp_core::rules::{Condition, Rules};
use typestamp_core::schema::IndexSchema;
use typestamp_core::words::{brief, key_text};
use typestamp_engine::table_checks::index_status_problem;

use crate::aws::{LiveTable, Processor};

#[derive(Serialize)]
pub struct Stored {
    indexes: Vec<InIndex>,
    /// Those whose `types` and `when` take it.
    routes: Vec<String>,
    /// Why its repair has not been made, if one is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    unrepaired: Option<String>,
}

#[derive(Serialize)]
struct InIndex {
    name: String,
    /// Whether the rules want it there.
    wanted: bool,
    /// Whether a Query finds it. `None` if none can be made.
    present: Option<bool>,
    why: String,
}

impl Stored {
    pub async fn examine<'r>(
        rules: &'r Rules,
        table: &LiveTable,
        item: &Item<'_>,
        decision: &Decision<'r, '_>,
    ) -> Self {
        let mut indexes = Vec::new();
        for index in &table.schema.indexes {
            indexes.push(InIndex::examine(rules, table, index, item, decision).await);
        }
        let ruled =
            BTreeSet::from_iter(rules.indexes.iter().filter(|rule| !rule.is_retired).map(|rule| rule.name.as_str()));
        for name in ruled.into_iter().filter(|name| table.schema.indexes.iter().all(|index| index.name != *name)) {
            let wanted = matches!(decision.membership(rules, item, name), Membership::Wanted(_));
            indexes.push(InIndex {
                name: name.to_owned(),
                wanted,
                present: Some(false),
                why: "the table has no such index".to_owned(),
            });
        }
        let routes =
            routes_having(rules, item, &decision.class).into_iter().map(|route| rules.routes[route].name.to_string());
        let unrepaired = if decision.repair.is_empty() { None } else { Some(why_unrepaired(rules, table).await) };
        Self { indexes, routes: routes.collect(), unrepaired }
    }

    pub fn in_words(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.unrepaired.iter().map(|why| format!("           not made, since {why}")));
        for InIndex { name, present, why, .. } in &self.indexes {
            let state = present.map_or("cannot tell", |present| if present { "in it" } else { "not in it" });
            lines.push(format!("  index    {name}: {state}; {why}"));
        }
        lines.extend((!self.routes.is_empty()).then(|| format!("  routes   {}", self.routes.join(", "))));
        lines
    }
}

impl InIndex {
    async fn examine<'r>(
        rules: &'r Rules,
        table: &LiveTable,
        index: &IndexSchema,
        item: &Item<'_>,
        decision: &Decision<'r, '_>,
    ) -> Self {
        let membership = decision.membership(rules, item, &index.name);
        let (wanted, stored) = (membership.entry(&index.keys, item), stored_entry(&index.keys, item));
        let mut why = reason(&membership, index, item, decision);
        let is_for_the_rules =
            !matches!(membership, Membership::Unlisted) || index.keys.iter().any(|key| decision.repair.touches(key));
        if wanted != stored && is_for_the_rules {
            why += &decision
                .blocked_by()
                .map_or(". That awaits the repair".to_owned(), |by| format!(". But {}", by.meaning()));
        }
        let asked = match (index_status_problem(&index.name, &table.description), &stored) {
            (Some(problem), _) => Err(problem.problem),
            (None, None) => Ok(false),
            (None, Some(entry)) => {
                let found = table.index_has(&index.name, entry, &table.key_of(item), &table.reads).await;
                found.map_err(|error| format!("{error:#}"))
            }
        };
        match &asked {
            Err(cause) => why += &format!(" ({cause})"),
            Ok(false) if stored.is_some() => {
                why += ". It has the keys, so the index is behind, or one has the wrong type or size for it"
            }
            Ok(_) => {}
        }
        Self { name: index.name.clone(), wanted: wanted.is_some(), present: asked.ok(), why }
    }
}

fn reason(membership: &Membership<'_>, index: &IndexSchema, item: &Item<'_>, decision: &Decision<'_, '_>) -> String {
    let lacking =
        |is_built: &dyn Fn(&str) -> bool| index.keys.iter().find(|key| !is_built(key) && item.get(key).is_none());
    match membership {
        Membership::Unlisted => {
            let its_type =
                decision.class.name().map_or("an item without a type".to_owned(), |name| format!("the type {name}"));
            let keys = lacking(&|_| false).map_or("it has its keys".to_owned(), |key| format!("it lacks `{key}`"));
            format!("no rule of the index lists {its_type}, and {keys}")
        }
        Membership::Retired => "its rule is retired".to_owned(),
        Membership::Unwanted(rule) => {
            let tested = BTreeSet::from_iter(rule.conditions().flat_map(Condition::reads).map(|name| name.as_str()));
            let value =
                |name: &str| item.read(name).map_or(format!("no {name}"), |value| format!("{name} = {}", brief(value)));
            format!("its rule's `when` does not hold with {}", Vec::from_iter(tested.into_iter().map(value)).join(", "))
        }
        Membership::AsItIs => "the rules leave its keys as they are".to_owned(),
        Membership::Unbuildable { unbuilt, .. } if unbuilt.finding == Finding::MissingInput => {
            format!("it lacks `{}`, which {} is built from", unbuilt.input, unbuilt.key)
        }
        Membership::Unbuildable { unbuilt, .. } => {
            format!("its `{}` would make {} empty, too long or of the wrong type", unbuilt.input, unbuilt.key)
        }
        Membership::Wanted(built) => match lacking(&|key| built.iter().any(|(name, _)| *name == key)) {
            Some(key) => format!("it lacks `{key}`, which the writers must set"),
            None => {
                let entry = membership.entry(&index.keys, item).unwrap_or_default();
                let keys = Item::parse(&entry).map(|entry| key_text(&entry, index.keys.iter().map(String::as_str)));
                format!("its rule wants it under {}", keys.unwrap_or_default())
            }
        },
    }
}

async fn why_unrepaired(rules: &Rules, table: &LiveTable) -> String {
    let processor = match Processor::of(&table.config, &table.description, None).await {
        Ok(Some(processor)) => processor,
        Ok(None) => return "no processor reads the table's stream".to_owned(),
        Err(error) => {
            return format!(
                "the item may not have changed under these rules. The processor cannot be asked: {error:#}"
            );
        }
    };
    let name = &processor.function.name;
    if !processor.reads_the_stream {
        format!("the stream's mapping to {name} is disabled")
    } else if !processor.description.repairs_like(rules) {
        format!("{name} runs other rules")
    } else if !processor.description.writes {
        format!("{name} has its writes off")
    } else if let Ok(Some(problem)) = table.problem_for_repairs(rules).await {
        format!("{name} withholds repairs: {problem}")
    } else {
        "it is on its way, was withheld or set aside (`typestamp doctor` tells), or the item has not changed under these rules. \
         `typestamp backfill --key` makes it".to_owned()
    }
}
