//! CloudFormation's values and functions as Terraform expressions.

use anyhow::{Context as _, Result, bail};
use heck::ToSnakeCase as _;
use serde_json::Value;

use super::super::template::{Template, as_call, is_no_value};
use super::kinds::attribute;

pub struct Translator<'t> {
    pub template: &'t Template,
}

pub fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace("${", "$${").replace("%{", "%%{")
}

/// In Terraform's JSON, a string is a template. A plain quoted one stands for itself.
pub fn interpolated(expression: &str) -> Value {
    let plain = serde_json::from_str::<Value>(expression).ok().filter(|_| !expression.contains("${"));
    plain.filter(|value| !value.is_null()).unwrap_or_else(|| format!("${{{expression}}}").into())
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("{value} is no string"))
}

impl Translator<'_> {
    pub fn expression(&self, value: &Value) -> Result<String> {
        if let Some((function, argument)) = as_call(value) {
            return self.call(function, argument);
        }
        Ok(match value {
            Value::String(text) => quoted(text),
            Value::Array(members) => self.list(members)?,
            Value::Object(members) => {
                let member =
                    |(name, value): (&String, _)| Ok(format!("{} = {}", quoted(name), self.expression(value)?));
                format!("{{ {} }}", members.iter().map(member).collect::<Result<Vec<_>>>()?.join(", "))
            }
            scalar => scalar.to_string(),
        })
    }

    /// CloudFormation drops a member that is `AWS::NoValue`, and Terraform keeps a null.
    fn list(&self, members: &[Value]) -> Result<String> {
        let whole = format!(
            "[{}]",
            members.iter().map(|member| self.expression(member)).collect::<Result<Vec<_>>>()?.join(", ")
        );
        let may_have_nulls = members.iter().any(|member| is_no_value(&member["Fn::If"][2]));
        Ok(if may_have_nulls { format!("[for member in {whole} : member if member != null]") } else { whole })
    }

    fn call(&self, function: &str, argument: &Value) -> Result<String> {
        let nth = |position: usize| self.expression(&argument[position]);
        Ok(match function {
            "Ref" => self.reference(text(argument)?)?,
            "Fn::GetAtt" => self.reference(&format!("{}.{}", text(&argument[0])?, text(&argument[1])?))?,
            "Fn::Sub" if argument.is_string() => self.substitute(text(argument)?, &Value::Null)?,
            "Fn::Sub" => self.substitute(text(&argument[0])?, &argument[1])?,
            "Fn::If" => format!("(local.{} ? {} : {})", text(&argument[0])?.to_snake_case(), nth(1)?, nth(2)?),
            "Fn::Equals" => format!("{} == {}", nth(0)?, nth(1)?),
            "Fn::Not" => format!("!({})", nth(0)?),
            "Fn::Split" => format!("split({}, {})", nth(0)?, nth(1)?),
            "Fn::Select" => format!("{}[{}]", nth(1)?, nth(0)?),
            _ => bail!("{function} has no form in Terraform"),
        })
    }

    /// A parameter, a resource, or a resource's `.Arn`.
    fn reference(&self, name: &str) -> Result<String> {
        Ok(match name {
            "AWS::NoValue" => "null".to_owned(),
            "AWS::AccountId" => "data.aws_caller_identity.current.account_id".to_owned(),
            "AWS::Partition" => "data.aws_partition.current.partition".to_owned(),
            "AWS::Region" => "data.aws_region.current.region".to_owned(),
            _ if self.template.0["Parameters"].get(name).is_some() => format!("var.{}", name.to_snake_case()),
            _ => attribute(self.template, name)?,
        })
    }

    /// Both write a variable as `${…}`.
    fn substitute(&self, pattern: &str, own_variables: &Value) -> Result<String> {
        let escaped = Value::from(pattern).to_string();
        let mut pieces = escaped.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').context("a variable is not closed")?;
            let value = own_variables.get(name).map_or_else(|| self.reference(name), |value| self.expression(value))?;
            filled += &format!("${{{value}}}{rest}");
        }
        Ok(filled)
    }
}
