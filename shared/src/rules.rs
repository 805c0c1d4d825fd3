//! The rules, for a program that writes to the table.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use aws_sdk_dynamodb::types::AttributeValue;
use typestamp_core::decide::{Decision, Finding, classify, decide};
use typestamp_core::item::Item;
use typestamp_engine::aws::{from_sdk, scalar_to_sdk};
use typestamp_engine::rules_file::load_rules;

use crate::facts::KeptFacts;
use crate::{ItemError, SetupError, SetupErrorKind};

/// A rules file, checked and compiled. It is cheap to clone, and threads can share it.
///
/// ```
/// use std::collections::HashMap;
///
/// use aws_sdk_dynamodb::types::AttributeValue::S;
///
/// let rules: typestamp::Rules = r#"
///     table = { partition_key = "PK", type_field = "EntityType" }
///     types.User.match = { PK = "USER#{id}" }
/// "#
/// .parse()?;
/// let mut item = HashMap::from([("PK".to_owned(), S("USER#1".to_owned()))]);
/// rules.repair(&mut item)?;
/// assert_eq!(item["EntityType"], S("User".to_owned()));
/// # Ok::<(), typestamp::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Rules(pub(crate) Arc<typestamp_core::rules::Rules>, pub(crate) KeptFacts);

/// What [`Rules::repair`] did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Repaired {
    /// Whether the item changed.
    pub changed: bool,
    /// What is odd about the item, as `typestamp explain` names it: `unknown`, `missing_input`, `too_large` and so on.
    pub findings: Vec<&'static str>,
}

impl Rules {
    /// Reads a rules file.
    ///
    /// # Errors
    /// When the file cannot be read, or the rules have mistakes.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, SetupError> {
        Ok(Self(Arc::new(load_rules(path.as_ref()).map_err(SetupError::of_loading)?), KeptFacts::default()))
    }

    /// The item's type, stored or not. `None` if no type fits it, several do, or the rules ignore it.
    /// A stored name is returned even if the rules do not declare it.
    ///
    /// # Errors
    /// When a value is malformed, such as a number that is no number. DynamoDB's other limits are not checked.
    pub fn classify(&self, item: &HashMap<String, AttributeValue>) -> Result<Option<String>, ItemError> {
        let json = from_sdk(item.clone());
        Ok(classify(&self.0, &Item::parse(&json).map_err(ItemError::new)?).name().map(str::to_owned))
    }

    /// Makes the very change that the processor would make after a `PutItem` of this item: it stamps the type,
    /// and sets or removes index keys. The function then has nothing to write, and readers never see the item
    /// without its keys.
    ///
    /// Give it the whole item. With a part of one, it would remove the keys whose inputs it does not see.
    ///
    /// # Errors
    /// When a value is malformed. The item is then left as it was.
    pub fn repair(&self, item: &mut HashMap<String, AttributeValue>) -> Result<Repaired, ItemError> {
        let json = from_sdk(item.clone());
        let Decision { class, repair, .. } = decide(&self.0, &Item::parse(&json).map_err(ItemError::new)?);
        let mut set = Vec::new();
        for (name, value) in &repair.set {
            set.push((name.to_string(), scalar_to_sdk(value).map_err(ItemError::new)?));
        }
        item.extend(set);
        item.retain(|name, _| !repair.remove.contains(&name.as_str()));
        Ok(Repaired { changed: !repair.is_empty(), findings: class.findings.iter().map(Finding::name).collect() })
    }
}

impl FromStr for Rules {
    type Err = SetupError;

    /// Takes the text of a rules file, as from `include_str!`.
    fn from_str(text: &str) -> Result<Self, SetupError> {
        let rules = typestamp_core::rules::Rules::parse(text, "rules")
            .map_err(|error| SetupError::new(SetupErrorKind::InvalidRules, error))?;
        Ok(Self(Arc::new(rules), KeptFacts::default()))
    }
}
