//! The root `template.yaml` as data, without what is only for a checkout: the example table, queues and handler.

use anyhow::{Context as _, Result};
use serde_json::{Map, Value, json};
use serde_norway::Value as Yaml;

use super::packages::{Architecture, FUNCTIONS};

/// A link to the root's, so that a package of this crate has it.
const SOURCE: &str = include_str!("../../../template.yaml");

/// Conditions that never hold in a generated stack.
const NEVER: [&str; 3] = ["CreatesTable", "HasExamples", "IsArm64"];

/// A CloudFormation template, with its functions in their long form, such as `{"Ref": "Bucket"}`.
pub struct Template(pub Value);

impl Template {
    pub fn beside_an_existing_table(architecture: Architecture) -> Result<Self> {
        let whole = long_form(serde_norway::from_str(SOURCE)?)?;
        let mut template = Self(without_examples(whole).context("the template is empty")?);
        let globals = template.take(&["Globals"])["Function"].take();
        for section in ["Rules", "Metadata"] {
            template.take(&[section]);
        }
        for condition in NEVER {
            template.take(&["Conditions", condition]);
        }
        template.settle_parameters();
        for (resource, name) in FUNCTIONS {
            let function = &mut template.0["Resources"][resource];
            function["Metadata"] = json!({ "SkipBuild": true });
            for (property, value) in globals.as_object().into_iter().flatten() {
                function["Properties"][property] = value.clone();
            }
            function["Properties"]["CodeUri"] = json!(format!("{name}.zip"));
            function["Properties"]["Architectures"] = json!([architecture.name()]);
        }
        template.0["Description"] =
            json!("typestamp keeps the types, sparse index keys and events of a DynamoDB table.");
        Ok(template)
    }

    fn settle_parameters(&mut self) {
        for name in ["Examples", "Architecture"] {
            self.take(&["Parameters", name]);
        }
        for (name, description) in [
            ("TableName", "The table, which the stack never owns."),
            ("StreamArn", "Its stream, with the view NEW_AND_OLD_IMAGES."),
        ] {
            // The pattern is `^(…)?$`, which lets the value be empty.
            let pattern =
                self.take(&["Parameters", name])["AllowedPattern"].as_str().unwrap_or_default().replace(")?$", ")$");
            self.0["Parameters"][name] =
                json!({ "Type": "String", "AllowedPattern": pattern, "Description": description });
        }
    }

    /// Removes a member. Null if there is none.
    pub fn take(&mut self, path: &[&str]) -> Value {
        let Some((name, parents)) = path.split_last() else { return Value::Null };
        let parent = parents.iter().try_fold(&mut self.0, |value, name| value.get_mut(name));
        parent.and_then(|parent| parent.as_object_mut()?.remove(*name)).unwrap_or_default()
    }

    pub fn section(&self, name: &str) -> impl Iterator<Item = (&str, &Value)> {
        self.0[name].as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
    }
}

/// A call of one of CloudFormation's functions: its name and its argument.
pub fn as_call(value: &Value) -> Option<(&str, &Value)> {
    let (name, argument) = value.as_object().filter(|members| members.len() == 1)?.iter().next()?;
    (name == "Ref" || name.starts_with("Fn::")).then_some((name, argument))
}

pub fn is_no_value(value: &Value) -> bool {
    value["Ref"] == "AWS::NoValue"
}

fn long_form(yaml: Yaml) -> Result<Value> {
    Ok(match yaml {
        Yaml::Tagged(tagged) => match (tagged.tag.to_string().trim_start_matches('!'), long_form(tagged.value)?) {
            ("Ref", name) => json!({ "Ref": name }),
            ("GetAtt", Value::String(path)) => json!({ "Fn::GetAtt": Vec::from_iter(path.split('.')) }),
            (function, argument) => json!({ format!("Fn::{function}"): argument }),
        },
        Yaml::Sequence(members) => members.into_iter().map(long_form).collect::<Result<_>>()?,
        Yaml::Mapping(members) => {
            let member = |(name, value): (Yaml, Yaml)| {
                Ok((name.as_str().context("a key is no string")?.to_owned(), long_form(value)?))
            };
            Value::Object(members.into_iter().map(member).collect::<Result<_>>()?)
        }
        scalar => serde_json::to_value(scalar)?,
    })
}

/// `None` for what exists only under a condition of `NEVER`.
fn without_examples(mut value: Value) -> Option<Value> {
    let never_holds = |condition: &Value| NEVER.iter().any(|name| condition == name);
    if never_holds(&value["Condition"]) {
        return None;
    }
    if never_holds(&value["Fn::If"][0]) {
        return without_examples(value["Fn::If"][2].take()).filter(|otherwise| !is_no_value(otherwise));
    }
    Some(match value {
        Value::Array(members) => members.into_iter().filter_map(without_examples).collect(),
        Value::Object(members) => {
            let kept = members.into_iter().filter_map(|(name, value)| Some((name, without_examples(value)?)));
            Value::Object(Map::from_iter(kept))
        }
        scalar => scalar,
    })
}
