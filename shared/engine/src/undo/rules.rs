//! The rules that an undo goes by. They lie beside its worklist, so that it resumes under the same ones.

use serde::{Deserialize, Serialize};
use typestamp_core::rules::Rules;
use typestamp_core::undo::Scope;

use super::{WORKLIST_VERSION, damaged, read_file};
use crate::retry::Fault;
use crate::services::Folder;
use crate::versioned::json_line;

#[derive(Default)]
pub struct UndoRules {
    /// Without them, every repair is taken back.
    pub corrected: Option<Rules>,
    /// Those that made the repairs, as far as they are known.
    pub wrong: Vec<Rules>,
    /// Of `--type`. Empty for all.
    pub types: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Texts {
    version: u32,
    corrected: Option<String>,
    wrong: Vec<String>,
    #[serde(default)]
    types: Vec<String>,
}

impl UndoRules {
    pub const FILE: &str = "rules.json";

    pub fn text(&self) -> String {
        let text = |rules: &Rules| rules.source().to_owned();
        let (corrected, wrong) = (self.corrected.as_ref().map(text), self.wrong.iter().map(text).collect());
        json_line(&Texts { version: WORKLIST_VERSION, corrected, wrong, types: self.types.clone() })
    }

    pub async fn read(worklist: &dyn Folder) -> Result<Self, Fault> {
        let Texts { corrected, wrong, types, .. } = read_file(worklist, Self::FILE).await?;
        let parse = |text: &String| Rules::parse(text, Self::FILE).map_err(damaged);
        Ok(Self {
            corrected: corrected.as_ref().map(parse).transpose()?,
            wrong: wrong.iter().map(parse).collect::<Result<_, _>>()?,
            types,
        })
    }

    pub fn scope<'s>(&'s self, time_to_live: Option<&'s str>) -> Scope<'s> {
        Scope { time_to_live, corrected: self.corrected.as_ref(), wrong: &self.wrong, types: &self.types }
    }
}
