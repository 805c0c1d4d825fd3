//! `make test-packages` runs the queries of docs/cookbook.md.

use std::fs;

use typestamp_tests::repository;

fn between<'t>(text: &'t str, start: &str, end: &str) -> &'t str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

#[test]
fn each_recipe_shows_a_part_of_its_file() {
    let page = fs::read_to_string(repository().join("docs/cookbook.md")).unwrap();
    let recipes = Vec::from_iter(page.split("\n## ").filter(|section| section.contains("rules.query(")));
    assert_eq!(recipes.len(), 8);
    for recipe in recipes {
        let source = fs::read_to_string(repository().join(between(recipe, "](../", ")"))).unwrap();
        assert!(source.contains(between(recipe, "```toml\n", "```")), "the page and the file differ: {recipe}");
    }
}
