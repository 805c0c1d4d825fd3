//! The demo's last part: a wrong rule, and the way back. It runs this very program, as a user would.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use typestamp_core::item::from_plain;
use typestamp_core::rules::Rules;
use typestamp_engine::aws::{DynamoDb, SdkItem};

use super::embedded::Embedded;
use super::options::{Options, loopback};
use super::show::{heading, show_items};
use crate::output::say;

const RULES: &str = include_str!("users.toml");
const COLUMNS: [&str; 5] = ["PK", "SK", "EntityType", "GSI1PK", "GSI1SK"];

pub async fn show() -> Result<()> {
    let table = Embedded::start(&Rules::parse(RULES, "users")?, &Options::of_demo("users")).await?;
    for user in ["ada", "bo"] {
        let key = format!("USER#{user}");
        let profile = json!({ "PK": key, "SK": "PROFILE", "email": format!("{user}@example.com") });
        let token = json!({ "PK": key, "SK": "TOKEN#1", "GSI1PK": format!("TOKEN#{user}1"), "GSI1SK": "LOGIN" });
        [profile, token].iter().try_for_each(|item| table.put(&from_plain(&item.to_string())?))?;
    }
    let (folder, client) = (tempfile::tempdir()?, DynamoDb::new(&loopback(&table.url)));
    std::fs::write(folder.path().join("typestamp.toml"), RULES)?;
    let items = async || {
        anyhow::Ok::<Vec<SdkItem>>(client.0.scan().table_name("users").send().await?.items.unwrap_or_default())
    };
    let typestamp = |arguments, status| run(arguments, status, folder.path(), &table.url);
    let before = items().await?;

    heading(
        "6. A wrong rule. `User` matches on the partition key alone, so it takes login tokens too. The plan warns.",
    )?;
    typestamp("plan --table users", 1)?;
    heading("7. Run it anyway. The tokens are now users, and have lost the keys by which logins find them.")?;
    typestamp("backfill --table users --allow-removals --journal journal", 0)?;
    show_items(items().await?, &COLUMNS)?;
    heading("8. Take it all back.")?;
    typestamp("undo --table users --journal journal", 0)?;
    let after = items().await?;
    ensure!(after == before, "the undo did not restore the table");
    show_items(after, &COLUMNS)?;
    Ok(say!("Every item is as it was before the backfill.")?)
}

/// With an environment of its own, so that it cannot reach an account.
fn run(arguments: &str, status: i32, folder: &Path, endpoint: &str) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments.split(' ')).current_dir(folder).env_clear().envs([
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "local"),
        ("AWS_SECRET_ACCESS_KEY", "local"),
        ("AWS_CONFIG_FILE", "none"),
        ("AWS_SHARED_CREDENTIALS_FILE", "none"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    let output = command.output()?;
    ensure!(
        output.status.code() == Some(status),
        "`typestamp {arguments}` failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    say!("  $ typestamp {arguments}")?;
    Ok(String::from_utf8_lossy(&output.stdout)
        .lines()
        .try_for_each(|line| say!("{}", format!("  {line}").trim_end()))?)
}
