//! Runs programs in a folder of their own, with an environment that cannot reach an account.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// On standard output.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(!text.is_empty() && self.stdout.contains(text), "no `{text}` in\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// On standard error.
    #[track_caller]
    pub fn notes(self, text: &str) -> Self {
        assert!(!text.is_empty() && self.stderr.contains(text), "no `{text}` in\n{}\n{}", self.stderr, self.stdout);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Sandbox {
    pub fn new(rules: &str) -> Self {
        let sandbox = Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() };
        sandbox.write("typestamp.toml", rules);
        sandbox
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn at(self, endpoint: &str) -> Self {
        self.with("AWS_ENDPOINT_URL", endpoint)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `program` is one that the workspace builds, or an absolute path.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(program);
        assert!(path.exists(), "{} is missing: run the tests with `make test`", path.display());
        let mut command = Command::new(path);
        command.current_dir(self.folder.path()).env_clear().envs([
            ("PATH", "/usr/bin:/bin"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn typestamp(&self, arguments: &str) -> Output {
        let output = self.command("typestamp").args(arguments.split(' ')).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

/// A child process, killed when this is dropped.
pub struct Running {
    pub child: Child,
    log: tempfile::NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let append = || File::options().append(true).open(log.path()).unwrap();
        Self { child: command.stdout(append()).stderr(append()).spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// The limit only ends a test that would hang.
    #[track_caller]
    pub fn wait_until(&self, holds: impl Fn(&str) -> bool) {
        let started = Instant::now();
        while !holds(&self.log()) {
            assert!(started.elapsed() < Duration::from_secs(180), "it never happened:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
