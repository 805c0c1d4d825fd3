//! `typestamp --help`, with the commands grouped by job. clap can only list them under one heading.

use clap::Command;

const JOBS: [(&str, &[&str]); 6] = [
    ("Try it, with no AWS account", &["demo", "local"]),
    ("Write the rules", &["infer", "check", "explain", "schema"]),
    ("Read a table", &["audit", "plan", "list", "split"]),
    ("Change a table", &["backfill", "undo"]),
    ("Deploy and operate", &["synth", "policy", "doctor", "replay", "seed"]),
    ("Work with your tools", &["types", "completions"]),
];

const EXAMPLES: &str = "\
Examples:
  typestamp demo                                  see it work, with no AWS account
  typestamp infer --table app > typestamp.toml    draft rules from a table
  typestamp plan --table app                      see what the rules would do to it
  typestamp synth --stack sam --out stack         write a stack that keeps it right
  typestamp backfill --table app                  repair the items that are already there

`typestamp COMMAND --help` has each command's flags and examples.
Exit status: 0 fine, 1 it found problems or left work undone, 2 it could not run.";

pub fn grouped(typestamp: Command) -> Command {
    let mut jobs = String::new();
    for (job, names) in JOBS {
        jobs += &format!("{job}:\n");
        for command in names.iter().filter_map(|name| typestamp.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let first_sentence = about.split(". ").next().unwrap_or_default();
            jobs += &format!("  {:<13}{first_sentence}\n", command.get_name());
        }
        jobs.push('\n');
    }
    typestamp
        .help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{jobs}Options:\n{{options}}\n\n{EXAMPLES}"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory as _;

    use super::*;

    #[test]
    fn every_command_has_a_job() {
        let typestamp = crate::Cli::command();
        let listed = JOBS.iter().flat_map(|(_, names)| names.iter().copied());
        assert_eq!(BTreeSet::from_iter(listed), typestamp.get_subcommands().map(Command::get_name).collect());
    }
}
