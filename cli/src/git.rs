//! Keeps the files that hold item keys or values out of the user's repository.

use std::fs::{self, OpenOptions};
use std::io::{self, Write as _};
use std::path::Path;
use std::process::Command;

pub const IGNORE_FILE: &str = ".gitignore";
const IGNORE_ALL: &str = "# typestamp keeps item values in this folder.\n*\n";

/// For a folder that holds only our files. This also holds in a repository that is made later.
pub fn ignore_folder(folder: &Path) -> io::Result<()> {
    fs::write(folder.join(IGNORE_FILE), IGNORE_ALL)
}

/// Lists the file in `.git/info/exclude`, which is never committed. Outside a repository it does nothing.
pub fn ignore_file(path: &Path) -> io::Result<()> {
    ignore(path, "")
}

/// The same for every file whose path starts so.
pub fn ignore_files_from(start: &Path) -> io::Result<()> {
    ignore(start, "*")
}

fn ignore(path: &Path, wildcard: &str) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let asked = Command::new("git")
        .args(["rev-parse", "--git-path", "info/exclude", "--show-prefix"])
        .current_dir(folder)
        .output();
    let Some(answer) = asked.ok().filter(|answer| answer.status.success()) else { return Ok(()) };
    let answer = String::from_utf8_lossy(&answer.stdout);
    let Some((list, prefix)) = answer.strip_suffix('\n').and_then(|lines| lines.split_once('\n')) else {
        return Ok(());
    };
    let (list, line) =
        (folder.join(list), pattern(&format!("{prefix}{}", path.file_name().unwrap_or_default().display())) + wildcard);
    if fs::read_to_string(&list).is_ok_and(|text| text.lines().any(|listed| listed == line)) {
        return Ok(());
    }
    list.parent().map_or(Ok(()), fs::create_dir_all)?;
    write!(OpenOptions::new().create(true).append(true).open(list)?, "\n{line}\n")
}

/// Matches this path from the repository's root, and no other.
fn pattern(path: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '*' | '?' | '[' | ' ' => format!("\\{letter}"),
        '\n' | '\r' => "?".to_owned(),
        _ => letter.to_string(),
    };
    format!("/{}", String::from_iter(path.chars().map(escape)))
}
