//! The rules, for a program that writes to the table.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use aws_sdk_dynamodb::types::AttributeValue;
use typestamp_core::decide::{classify, decide};
use typestamp_core::item::Item;
use typestamp_engine::aws::{from_sdk, scalar_to_sdk};
use typestamp_engine::rules_file::{load_rules, parse_rules};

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
pub struct Rules(pub(crate) Arc<typestamp_core::rules::Rules>);

impl Rules {
    /// Reads a rules file.
    ///
    /// # Errors
    /// When the file cannot be read, or the rules have mistakes.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, SetupError> {
        Ok(Self(Arc::new(load_rules(path.as_ref()).map_err(SetupError::of_loading)?)))
    }

    /// The item's type, stored or not. `None` if no type fits it, several do, or the rules ignore it.
    ///
    /// # Errors
    /// When DynamoDB would not store the item.
    pub fn classify(&self, item: &HashMap<String, AttributeValue>) -> Result<Option<String>, ItemError> {
        let json = from_sdk(item.clone());
        Ok(classify(&self.0, &Item::parse(&json).map_err(ItemError::new)?).name().map(str::to_owned))
    }

    /// Makes the very change that the stream function would make after a `PutItem` of this item: it stamps the type,
    /// and sets or removes index keys. The function then has nothing to write, and readers never see the item
    /// without its keys. Returns whether the item changed.
    ///
    /// Give it the whole item. With a part of one, it would remove the keys whose inputs it does not see.
    ///
    /// # Errors
    /// When DynamoDB would not store the item. It is then left as it was.
    pub fn repair(&self, item: &mut HashMap<String, AttributeValue>) -> Result<bool, ItemError> {
        let json = from_sdk(item.clone());
        let repair = decide(&self.0, &Item::parse(&json).map_err(ItemError::new)?).repair;
        let mut set = Vec::new();
        for (name, value) in &repair.set {
            set.push((name.to_string(), scalar_to_sdk(value).map_err(ItemError::new)?));
        }
        item.extend(set);
        item.retain(|name, _| !repair.remove.contains(&name.as_str()));
        Ok(!repair.is_empty())
    }
}

impl FromStr for Rules {
    type Err = SetupError;

    /// Takes the text of a rules file, as from `include_str!`.
    fn from_str(text: &str) -> Result<Self, SetupError> {
        let rules = parse_rules(text, "rules").map_err(|error| SetupError::new(SetupErrorKind::InvalidRules, error))?;
        Ok(Self(Arc::new(rules)))
    }
}
