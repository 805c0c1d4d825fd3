//! Checks of the table itself.

use aws_sdk_dynamodb::types::{StreamViewType, TableDescription};
use typestamp::internal::{Rules, unfit_indexes, unfit_keys, unfit_replicas};

use super::Check;
use crate::source::Schema;

pub fn checks(rules: &Rules, table: &TableDescription) -> Vec<Check> {
    let schema = Schema::of_table(table);
    let mut checks = vec![
        Check::unless("keys", unfit_keys(rules, table), schema.keys.join(", ")),
        stream(rules, table),
        replicas(rules, table),
    ];
    for rule in &rules.indexes {
        let types = rule.types.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
        checks.push(Check::unless(
            "index",
            unfit_indexes(rule, table),
            format!("{} has the keys of the rule for {types}", rule.name),
        ));
    }
    let ruled = schema.indexes.iter().filter(|index| rules.indexes.iter().any(|rule| rule.name.as_str() == index.name));
    for (index, type_field) in ruled.filter_map(|index| Some((index, rules.table.type_field.as_ref()?))) {
        checks.push(if index.projects(type_field) {
            Check::ok("projection", format!("{} projects {type_field}", index.name))
        } else {
            let detail =
                format!("{} does not project {type_field}, so its readers cannot see an item's type", index.name);
            Check::warn(
                "projection",
                detail,
                format!("if they need it, create the index anew with {type_field} in its projection"),
            )
        });
    }
    checks
}

fn stream(rules: &Rules, table: &TableDescription) -> Check {
    let remedy = "enable the table's stream with the view NEW_AND_OLD_IMAGES; a change of view makes a new stream ARN";
    match table
        .stream_specification()
        .filter(|stream| stream.stream_enabled)
        .and_then(|stream| stream.stream_view_type())
    {
        None => Check::fail("stream", "the table has no stream", remedy),
        Some(view @ StreamViewType::NewAndOldImages) => Check::ok("stream", view.as_str()),
        Some(StreamViewType::NewImage) if rules.routes.is_empty() => Check::warn(
            "stream",
            "NEW_IMAGE is enough for repairs, but routes and the brake on contested items need both images",
            remedy,
        ),
        Some(view) => Check::fail("stream", format!("the stream's view is {view}"), remedy),
    }
}

fn replicas(rules: &Rules, table: &TableDescription) -> Check {
    match unfit_replicas(rules, table) {
        None if !table.replicas().is_empty() => {
            Check::warn("replicas", "each replica's stream carries every write", "deploy typestamp in one region only")
        }
        unfit => Check::unless("replicas", unfit, "not a global table"),
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_dynamodb::types::{MultiRegionConsistency, ReplicaDescription};

    use super::super::Level;
    use super::*;

    #[test]
    fn an_eventually_consistent_global_table_fails_unless_one_region_writes() {
        let status = |setting: &str, consistency| {
            let rules = Rules::parse(&format!("[table]\npartition_key = 'PK'\n{setting}"), "rules").unwrap();
            let table =
                TableDescription::builder().replicas(ReplicaDescription::builder().region_name("eu-west-1").build());
            replicas(&rules, &table.set_multi_region_consistency(consistency).build()).status
        };
        assert_eq!(status("", None), Level::Fail);
        assert_eq!(status("", Some(MultiRegionConsistency::Eventual)), Level::Fail);
        assert_eq!(status("", Some(MultiRegionConsistency::Strong)), Level::Warn);
        assert_eq!(status("single_writer_region = true", None), Level::Warn);
    }
}
