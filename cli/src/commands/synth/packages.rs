//! The functions' zip files: each a bootstrap with the rules beside it. The same inputs give the same bytes.

use std::fs;
use std::io::{Cursor, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use typestamp_core::rules::Rules;
use zip::write::SimpleFileOptions;
use zip::{DateTime, System, ZipWriter};

/// Each function's name in the template, and its name as cargo-lambda builds it.
pub const FUNCTIONS: [(&str, &str); 2] = [("Processor", "processor"), ("Backfill", "backfill")];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Architecture {
    #[value(name = "x86_64")]
    X86_64,
    Arm64,
}

impl Architecture {
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Arm64 => "arm64",
        }
    }

    /// By the `e_machine` of an ELF header.
    fn of_program(program: &[u8]) -> Option<Self> {
        match program.strip_prefix(b"\x7fELF")?.get(14..16)? {
            [62, 0] => Some(Self::X86_64),
            [183, 0] => Some(Self::Arm64),
            _ => None,
        }
    }
}

/// Each file's name and bytes.
pub fn build(bootstraps: Option<&Path>, architecture: Architecture, rules: &Rules) -> Result<Vec<(String, Vec<u8>)>> {
    let folder = bootstraps.map_or_else(|| installed(architecture), |given| Ok(given.to_owned()))?;
    let mut packages = Vec::new();
    for (_, name) in FUNCTIONS {
        let program = read_bootstrap(&folder.join(name).join("bootstrap"), architecture)?;
        packages.push((format!("{name}.zip"), zipped(&program, rules)?));
    }
    Ok(packages)
}

/// An archive and a wheel have `bin/typestamp` and `lib/typestamp/ARCHITECTURE/`. npm keeps the two in packages of
/// their own, so its launcher names the folder.
fn installed(architecture: Architecture) -> Result<PathBuf> {
    let command = std::env::current_exe()?.canonicalize()?;
    let beside = || command.ancestors().nth(2).unwrap_or(&command).join("lib/typestamp");
    let folder = std::env::var_os("TYPESTAMP_FUNCTIONS").map_or_else(beside, PathBuf::from).join(architecture.name());
    ensure!(
        folder.is_dir(),
        "no functions are installed with this command for {}, in {}; install typestamp-cli from `make dist`, \
         or run `make functions` in a checkout and give its target/lambda as --bootstraps",
        architecture.name(),
        folder.display()
    );
    Ok(folder)
}

fn read_bootstrap(path: &Path, wanted: Architecture) -> Result<Vec<u8>> {
    let remedy = "--bootstraps is a folder with processor/bootstrap and backfill/bootstrap";
    let program = fs::read(path).with_context(|| format!("cannot read {}; {remedy}", path.display()))?;
    match Architecture::of_program(&program) {
        Some(found) if found != wanted => {
            bail!("{} is built for {1}; give --architecture {1}", path.display(), found.name())
        }
        None if !program.starts_with(b"#!") && !program.starts_with(b"\x7fELF") => {
            bail!("{} is no program for Linux; build it with `cargo lambda build --release`", path.display())
        }
        _ => Ok(program),
    }
}

fn zipped(program: &[u8], rules: &Rules) -> Result<Vec<u8>> {
    let options = SimpleFileOptions::default().last_modified_time(DateTime::default()).system(System::Unix);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, mode, bytes) in [("bootstrap", 0o755, program), ("typestamp.toml", 0o644, rules.source().as_bytes())] {
        zip.start_file(name, options.unix_permissions(mode))?;
        zip.write_all(bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}
