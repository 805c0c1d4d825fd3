//! Runs the commands of docs/tutorial.md, and looks for the output that the page shows.

use std::fs;

use serde_json::{Value, json};
use typestamp_tests::{Aws, Running, Sandbox, Table, repository};

const ENDPOINT_ON_THE_PAGE: &str = "http://127.0.0.1:8000";

/// Without a command, `shown` is what the first terminal prints.
#[derive(Default)]
struct Step<'p> {
    command: String,
    shown: Vec<&'p str>,
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for (language, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if language == "log" {
            steps.push(Step::default());
        }
        for line in block.lines().filter(|&line| language != "sh" && line != "…") {
            if let Some(command) = line.strip_prefix("$ ") {
                steps.push(Step { command: command.to_owned(), ..Step::default() });
            } else if let Some(more) = line.strip_prefix("> ") {
                steps.last_mut().unwrap().command.extend(["\n", more]);
            } else {
                steps.last_mut().unwrap().shown.push(line);
            }
        }
    }
    steps
}

/// In this order, with any lines between them, and whatever the columns' widths.
fn shows(output: &str, lines: &[&str]) -> bool {
    let mut rest = output.lines();
    lines.iter().all(|line| rest.any(|printed| printed.split_whitespace().eq(line.split_whitespace())))
}

#[test]
fn the_tutorial_prints_what_the_page_shows() {
    let (page, sandbox) = (fs::read_to_string(repository().join("docs/tutorial.md")).unwrap(), Sandbox::new(""));
    for file in ["shop.json", "deployed.toml"] {
        sandbox.write(file, fs::read(repository().join("examples/tutorial").join(file)).unwrap());
    }
    let steps = steps(&page);
    let [start, export, rest @ ..] = &steps[..] else { panic!("the page has no commands") };
    let local =
        Running::start(sandbox.command("typestamp").args(start.command.split(' ').skip(1)).args(["--port", "0"]));
    local.wait_until(|log| log.matches("  write  ").count() == 48);
    let url = local.log().split_whitespace().find(|word| word.starts_with("http://127.0.0.1:")).unwrap().to_owned();
    assert!(shows(&local.log().replace(&url, ENDPOINT_ON_THE_PAGE), &start.shown));

    let program = sandbox.command("typestamp").get_program().to_owned();
    let set_up = format!("{}\ntypestamp() {{ \"$0\" \"$@\"; }}", export.command.replace(ENDPOINT_ON_THE_PAGE, &url));
    for Step { command, shown } in rest {
        if command.is_empty() {
            local.wait_until(|log| shown.iter().all(|line| shows(log, &[line])));
        } else if command.starts_with("aws dynamodb put-item") {
            let item: Value = serde_json::from_str(command.split('\'').nth(1).unwrap()).unwrap();
            Table { aws: Aws::at(&url), name: "shop" }.call("PutItem", json!({ "Item": item }));
        } else {
            let done = sandbox
                .command("/bin/sh")
                .args(["-c", &format!("{set_up}\n{command}")])
                .arg(&program)
                .output()
                .unwrap();
            let [printed, warned] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
            let has_a_verdict = done.status.success() || (done.status.code() == Some(1) && !shown.is_empty());
            assert!(has_a_verdict && shows(&printed, shown), "{command}\n{printed}\n{warned}");
        }
    }
    assert!(rest.len() > 15, "the page's commands were not found");
}
