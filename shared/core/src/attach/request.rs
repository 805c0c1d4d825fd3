//! A caller's write, as DynamoDB's API has it.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::item::{Item, Malformed, Scanner};

/// Each placeholder with the name that it stands for.
pub(super) type Names<'a> = Vec<(Cow<'a, str>, Cow<'a, str>)>;

/// A put or an update, alone or in a batch or transaction. Any other action of those has no members.
///
/// A put's item needs only the [`Rules::decision_attributes`](crate::rules::Rules::decision_attributes).
#[derive(Default)]
pub struct WriteRequest<'a> {
    json: &'a str,
    /// Every member, with the JSON of its value.
    pub(super) members: Vec<(Cow<'a, str>, &'a str)>,
    pub(super) table_name: Cow<'a, str>,
    pub(super) item: Option<Item<'a>>,
    pub(super) key: Option<Item<'a>>,
    pub(super) update_expression: Option<Cow<'a, str>>,
    pub(super) condition_expression: Option<Cow<'a, str>>,
    pub(super) names: Option<Names<'a>>,
    pub(super) values: Option<Item<'a>>,
    return_values: Option<Cow<'a, str>>,
    return_values_on_failure: Option<Cow<'a, str>>,
    is_legacy: bool,
    has_a_bad_member: bool,
}

impl<'a> WriteRequest<'a> {
    /// Reads the JSON object that is next, in one pass. It fails only for what is no JSON object.
    pub fn scan(scanner: &mut Scanner<'a>) -> Result<Self, Malformed> {
        let mut write = Self { members: Vec::with_capacity(8), ..Self::default() };
        ((), write.json) = scanner.spanned(|scanner| scanner.entries(|scanner, name| write.add(scanner, name)))?;
        Ok(write)
    }

    fn add(&mut self, scanner: &mut Scanner<'a>, name: Cow<'a, str>) -> Result<(), Malformed> {
        let before = scanner.clone();
        let json = match scanner.spanned(|scanner| self.read_member(scanner, &name)) {
            Ok(((), json)) => json,
            // The other writes of its request can still be planned.
            Err(_) => {
                (*scanner, self.has_a_bad_member) = (before, true);
                scanner.any()?
            }
        };
        self.members.push((name, json));
        Ok(())
    }

    fn read_member(&mut self, scanner: &mut Scanner<'a>, name: &str) -> Result<(), Malformed> {
        if scanner.null() {
            return Ok(());
        }
        match name {
            "TableName" => self.table_name = text(scanner)?,
            "Item" => self.item = Some(scanner.item()?),
            "Key" => self.key = Some(scanner.item()?),
            "UpdateExpression" => self.update_expression = Some(text(scanner)?),
            "ConditionExpression" => self.condition_expression = Some(text(scanner)?),
            "ExpressionAttributeNames" => self.names = Some(names(scanner)?),
            "ExpressionAttributeValues" => self.values = Some(scanner.item()?),
            "ReturnValues" => self.return_values = Some(text(scanner)?),
            "ReturnValuesOnConditionCheckFailure" => self.return_values_on_failure = Some(text(scanner)?),
            other => {
                self.is_legacy |= matches!(other, "AttributeUpdates" | "Expected");
                scanner.any()?;
            }
        }
        Ok(())
    }

    /// The text that it was read from.
    pub fn json(&self) -> &'a str {
        self.json
    }

    /// A batch names the table once, and not in each put.
    pub fn to_table(self, table: &str) -> Self {
        Self { table_name: table.to_owned().into(), ..self }
    }

    /// Either may be a name or an ARN.
    pub(super) fn is_to(&self, table: &str) -> bool {
        let is_named_by = |arn: &str, name: &str| arn.split_once(":table/").is_some_and(|(_, own)| own == name);
        self.table_name == table || is_named_by(&self.table_name, table) || is_named_by(table, &self.table_name)
    }

    pub(super) fn is_legacy(&self) -> bool {
        self.is_legacy
    }

    pub(super) fn returns_what_it_updated(&self) -> bool {
        self.return_values.as_ref().is_some_and(|asked| asked.starts_with("UPDATED_"))
    }

    pub(super) fn asks_for_the_item_on_failure(&self) -> bool {
        self.return_values_on_failure.as_deref() == Some("ALL_OLD")
    }

    /// DynamoDB refuses such a request, and must go on refusing it.
    pub(super) fn is_malformed(&self) -> bool {
        self.has_a_bad_member
            || self.names.as_ref().is_some_and(Vec::is_empty)
            || self.values.as_ref().is_some_and(|values| values.attributes().is_empty())
            || !matches!(self.return_values_on_failure.as_deref(), None | Some("ALL_OLD" | "NONE"))
    }
}

#[inline(never)]
fn text<'a>(scanner: &mut Scanner<'a>) -> Result<Cow<'a, str>, Malformed> {
    scanner.string()
}

fn names<'a>(scanner: &mut Scanner<'a>) -> Result<Names<'a>, Malformed> {
    let mut names = Vec::with_capacity(8);
    scanner.entries(|scanner, placeholder| text(scanner).map(|name| names.push((placeholder, name))))?;
    Ok(names)
}

impl<'de: 'a, 'a> Deserialize<'de> for WriteRequest<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::scan(&mut Scanner::new(<&RawValue>::deserialize(deserializer)?.get())).map_err(D::Error::custom)
    }
}
