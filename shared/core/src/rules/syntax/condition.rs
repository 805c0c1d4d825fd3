//! Reads a condition.

use std::cmp::Ordering;

use toml::de::DeValue;

use super::document::{Node, Reader};
use crate::rules::model::{Condition, Pattern, Test};
use crate::rules::name::Name;

const OPERATORS: [&str; 8] = ["exists", "one_of", "not", "contains", "lt", "le", "gt", "ge"];

/// Evaluation recurses once per test.
const MAX_TESTS: usize = 200;

pub(super) fn read_condition(reader: &mut Reader<'_>, node: &Node<'_>, separator: char) -> Condition {
    reader.refuse_empty(node);
    let tables = node.get_ref().as_array().map_or(std::slice::from_ref(node), |tables| tables);
    Condition { alternatives: tables.iter().map(|table| read_alternative(reader, table, separator)).collect() }
}

fn read_alternative(reader: &mut Reader<'_>, table: &Node<'_>, separator: char) -> Vec<(Name, Test)> {
    reader.refuse_empty(table);
    let mut tests = Vec::new();
    for (attribute, node) in reader.entries(table) {
        reader.is_filled(&attribute);
        tests.extend(read_test(reader, node, separator).map(|test| (attribute, test)));
    }
    if tests.len() > MAX_TESTS {
        reader.refuse(
            table.span().start,
            format!("more than {MAX_TESTS} tests in one condition"),
            "test fewer attributes",
        );
        tests.clear();
    }
    // A `not` compares with what the other tests captured, so it goes after them.
    tests.sort_by_key(|(_, test)| match test {
        Test::Not(_) => 2,
        Test::OneOf(_) | Test::All(_) => 1,
        _ => 0,
    });
    tests
}

fn read_test(reader: &mut Reader<'_>, node: &Node<'_>, separator: char) -> Option<Test> {
    match node.get_ref() {
        DeValue::Boolean(wanted) => Some(Test::Boolean(*wanted)),
        DeValue::Integer(_) | DeValue::Float(_) => Some(Test::Number(&[Ordering::Equal], reader.number(node)?)),
        DeValue::Table(_) => read_operators(reader, node, separator),
        DeValue::Array(_) => {
            reader.refuse(node.span().start, "a list is not a test", "write { one_of = [ … ] }");
            None
        }
        _ => reader.parsed(node, |text, locate| Pattern::parse(text, separator, locate)).map(Test::Pattern),
    }
}

fn read_operators(reader: &mut Reader<'_>, table: &Node<'_>, separator: char) -> Option<Test> {
    use Ordering::{Equal, Greater, Less};
    reader.refuse_empty(table);
    let mut tests = Vec::new();
    for (operator, node) in reader.entries(table) {
        let mut compare = |relations| match node.get_ref() {
            DeValue::Integer(_) | DeValue::Float(_) => reader.number(node).map(|bound| Test::Number(relations, bound)),
            _ => reader.text(node).map(|bound| Test::Text(relations, bound.to_owned())),
        };
        tests.extend(match operator.as_str() {
            "lt" => compare(&[Less]),
            "le" => compare(&[Less, Equal]),
            "gt" => compare(&[Greater]),
            "ge" => compare(&[Greater, Equal]),
            "exists" => Some(Test::Exists(reader.flag(Some(node)))),
            "contains" => reader.scalar(node).map(Test::Contains),
            "not" => read_test(reader, node, separator).map(|inner| Test::Not(Box::new(inner))),
            "one_of" => {
                reader.refuse_empty(node);
                Some(Test::OneOf(reader.each(Some(node), |reader, option| read_test(reader, option, separator))))
            }
            _ => {
                let remedy =
                    format!("the tests are {}; a path needs quotes, as in \"buyer.id\" = \"b1\"", OPERATORS.join(", "));
                reader.refuse(operator.at, format!("unknown test `{operator}`"), remedy);
                None
            }
        });
    }
    tests.sort_by_key(|test| matches!(test, Test::Not(_)));
    if tests.len() > 1 { Some(Test::All(tests)) } else { tests.pop() }
}
