//! Notices that the rules file was saved.

use std::fs;

use typestamp_core::rules::Rules;
use typestamp_engine::rules_file::LoadError;

use crate::commands::Common;

pub struct RulesFile<'c> {
    common: &'c Common,
    followed: Option<Vec<u8>>,
    last_seen: Option<Vec<u8>>,
}

impl<'c> RulesFile<'c> {
    pub fn new(common: &'c Common) -> Self {
        Self { common, followed: fs::read(common.rules_path()).ok(), last_seen: None }
    }

    /// Gives new contents once, and only when two looks agree, so that a file is not read while it is written.
    pub fn changed(&mut self) -> Option<Result<Rules, LoadError>> {
        let seen = fs::read(self.common.rules_path()).ok().filter(|bytes| !bytes.is_empty());
        let is_settled = std::mem::replace(&mut self.last_seen, seen) == self.last_seen;
        (is_settled && self.last_seen.is_some() && self.last_seen != self.followed).then(|| {
            self.followed = self.last_seen.clone();
            self.common.rules()
        })
    }

    /// For a test suite's call, which comes after any save of its own.
    pub fn changed_by_now(&mut self) -> Option<Result<Rules, LoadError>> {
        self.changed().or_else(|| self.changed())
    }
}
