//! Checks of the table itself.

use aws_sdk_dynamodb::types::{StreamViewType, TableDescription};
use typestamp_core::rules::Rules;
use typestamp_core::stream::Op;
use typestamp_engine::table_checks::{
    SharedKey, index_problem, index_status_problem, key_problem, replica_problem, shared_keys, time_to_live,
    time_to_live_problem, written_key_problems,
};
use typestamp_engine::table_facts::{Replication, TableFacts, schema_of};

use super::Check;

pub fn checks(rules: &Rules, table: &TableDescription, facts: &TableFacts) -> Vec<Check> {
    let schema = schema_of(table);
    let mut checks =
        vec![Check::unless("keys", key_problem(rules, table), schema.keys.join(", ")), stream(rules, table)];
    checks.extend(replicas(rules, facts));
    checks.push(match time_to_live(facts) {
        Ok(None) => Check::ok("ttl", "no item expires"),
        Ok(Some(name)) => Check::unless("ttl", time_to_live_problem(rules, name), format!("no rule writes {name}")),
        Err(unknown) => Check::fail("ttl", unknown.problem, unknown.remedy),
    });
    for SharedKey { problem, is_certain } in shared_keys(rules, table) {
        checks.push(if is_certain { Check::fail } else { Check::warn }("index", problem.problem, problem.remedy));
    }
    checks.extend(
        written_key_problems(rules, table)
            .into_iter()
            .map(|problem| Check::fail("index", problem.problem, problem.remedy)),
    );
    // A retired index may be gone already.
    for rule in rules.indexes.iter().filter(|rule| !rule.is_retired) {
        let types = rule.types.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
        checks.push(Check::unless(
            "index",
            index_problem(rule, table).or_else(|| index_status_problem(&rule.name, table)),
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
            "with NEW_IMAGE, each replaced key needs a copy in the bucket, and a retyped item keeps its former keys",
            remedy,
        ),
        Some(view) => Check::fail("stream", format!("the stream's view is {view}"), remedy),
    }
}

fn replicas(rules: &Rules, facts: &TableFacts) -> Vec<Check> {
    let mut checks = vec![match (&facts.replication, replica_problem(rules, facts)) {
        (_, Some(problem)) => Check::fail("replicas", problem.problem, problem.remedy),
        (Ok(Replication::SingleRegion), _) => return vec![Check::ok("replicas", "not a global table")],
        (Err(fault), _) => {
            let detail = format!("cannot tell whether this is a global table: {}", fault.detail);
            return vec![Check::warn("replicas", detail, "allow dynamodb:DescribeGlobalTable")];
        }
        _ => {
            Check::warn("replicas", "each replica's stream carries every write", "deploy typestamp in one region only")
        }
    }];
    for route in rules.routes.iter().filter(|route| route.on.contains(&Op::Expire)) {
        let detail = format!("{}: only the region that deleted an item sees `expire`", route.name);
        checks.push(Check::warn("replicas", detail, "have the route and its subscribers take `remove` as well"));
    }
    checks
}

#[cfg(test)]
mod tests {
    use super::super::Level::{self, Fail, Warn};
    use super::*;

    #[test]
    fn an_eventually_consistent_global_table_fails_unless_one_region_writes() {
        let levels = |more: &str, replication| -> Vec<Level> {
            let rules =
                Rules::parse(&format!("[table]\npartition_key = 'PK'\ntype_field = 'T'\n{more}"), "rules").unwrap();
            replicas(&rules, &TableFacts { replication: Ok(replication), ..TableFacts::default() })
                .iter()
                .map(|check| check.status)
                .collect()
        };
        let route = "[[routes]]\nname = 'r'\non = ['expire']\nto = { lambda = 'f' }";
        assert_eq!(levels("", Replication::Eventual), [Fail]);
        assert_eq!(levels("", Replication::Strong), [Warn]);
        assert_eq!(levels("single_writer_region = true", Replication::Eventual), [Warn]);
        assert_eq!(levels(route, Replication::Strong), [Warn, Warn]);
        assert_eq!(levels(route, Replication::SingleRegion), [Level::Ok]);
    }
}
