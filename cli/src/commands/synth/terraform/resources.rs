//! CloudFormation's resources as the AWS provider's.
//!
//! # Guarantee
//! A property that is not listed here is an error. So the module cannot silently lack what `template.yaml` gains.

use anyhow::{Context as _, Result, bail, ensure};
use heck::ToSnakeCase as _;
use serde_json::{Map, Value, json};

use super::super::template::Template;
use super::expression::{Translator, interpolated};
use super::kinds::Source::{self, Dimensions, Document, Expression, File, FileHash, Lacking, Owner, Property};
use super::kinds::{attribute, kind_of};

/// Adds to `resources`, which are by type and name.
pub fn translate(translator: &Translator<'_>, name: &str, resource: &Value, resources: &mut Value) -> Result<()> {
    let (mut properties, is_retained) = (resource["Properties"].clone(), is_retained(name, resource)?);
    let parts = kind_of(translator.template, name)?.parts;
    for (kind, arguments) in parts {
        let block = &mut resources[kind][name.to_snake_case()];
        for (path, source) in *arguments {
            if let Some(expression) = take(translator, name, source, &mut properties)? {
                *path.split('.').fold(&mut *block, nested) = interpolated(&expression);
            }
        }
        if is_retained {
            block["lifecycle"] = json!({ "prevent_destroy": true });
        }
    }
    ensure!(is_empty(&properties), "these properties of {name} have no form in Terraform: {properties}");
    resources[parts[0].0][name.to_snake_case()]["depends_on"] = awaited(translator.template, resource)?.into();
    Ok(())
}

/// A step of an argument's path: a nested block's name, or the position of one that is repeated.
fn nested<'b>(block: &'b mut Value, step: &str) -> &'b mut Value {
    let Ok(position) = step.parse::<usize>() else { return &mut block[step] };
    let mut repeated = block.as_array().cloned().unwrap_or_default();
    repeated.resize(repeated.len().max(position + 1), Value::Null);
    *block = repeated.into();
    &mut block[position]
}

/// Whether it must outlive the stack. Terraform cannot leave a resource behind, but it can refuse to destroy one.
fn is_retained(name: &str, resource: &Value) -> Result<bool> {
    let mut is_retained = false;
    for (attribute, value) in resource.as_object().into_iter().flatten() {
        match (attribute.as_str(), value.as_str()) {
            ("Type" | "Properties" | "DependsOn", _) => {}
            ("DeletionPolicy" | "UpdateReplacePolicy", Some("Retain" | "RetainExceptOnCreate")) => is_retained = true,
            _ => bail!("{attribute} of {name} has no form in Terraform"),
        }
    }
    Ok(is_retained)
}

/// Leaves a null where the property was. `None` if the resource does not have it.
fn take(translator: &Translator<'_>, name: &str, source: &Source, properties: &mut Value) -> Result<Option<String>> {
    let path = match source {
        Owner => return attribute(translator.template, name).map(Some),
        Expression(text) => return Ok(Some(text.replace("RESOURCE", name))),
        Property(path) | Document(path) | Dimensions(path) | File(path) | FileHash(path) | Lacking(path) => path,
    };
    let Some(value) = properties.pointer_mut(path) else { return Ok(None) };
    let file = format!("\"${{path.module}}/{}\"", value.as_str().unwrap_or_default());
    Ok(Some(match source {
        Lacking(_) => {
            value.take();
            return Ok(None);
        }
        FileHash(_) => format!("filebase64sha256({file})"),
        File(_) => {
            value.take();
            file
        }
        Document(_) => format!("jsonencode({})", translator.expression(&value.take())?),
        Dimensions(_) => {
            let listed = value.take();
            let pairs = listed.as_array().into_iter().flatten();
            let pairs = pairs.map(|pair| (pair["Name"].as_str().unwrap_or_default().to_owned(), pair["Value"].clone()));
            translator.expression(&Value::Object(Map::from_iter(pairs)))?
        }
        _ => translator.expression(&value.take())?,
    }))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(members) => members.iter().all(is_empty),
        Value::Object(members) => members.values().all(is_empty),
        other => other.is_null(),
    }
}

/// In CloudFormation a role comes with its policy and a bucket with its settings. Here each is a resource to wait for.
fn awaited(template: &Template, resource: &Value) -> Result<Vec<String>> {
    let properties = &resource["Properties"];
    let used =
        [&properties["Role"], &properties["RoleArn"], &properties["DestinationConfig"]["OnFailure"]["Destination"]];
    let declared = resource["DependsOn"].as_array().map_or(std::slice::from_ref(&resource["DependsOn"]), |names| names);
    let mut addresses = Vec::new();
    for name in used.into_iter().map(|value| &value["Fn::GetAtt"][0]).chain(declared).filter_map(Value::as_str) {
        let parts = kind_of(template, name).context("cannot wait for it")?.parts.iter();
        addresses.extend(parts.map(|(kind, _)| format!("{kind}.{}", name.to_snake_case())));
    }
    Ok(addresses)
}

#[cfg(test)]
mod tests {
    use super::super::super::cloudformation::from_sam;
    use super::super::super::packages::Architecture;
    use super::super::render;
    use super::*;

    #[test]
    fn a_property_that_the_template_gains_is_never_dropped() {
        let mut template = from_sam(Template::beside_an_existing_table(Architecture::Arm64).unwrap()).unwrap();
        let module: Value = serde_json::from_str(&render(&template).unwrap()).unwrap();
        let awaited = &module["resource"]["aws_lambda_event_source_mapping"]["stream_mapping"]["depends_on"];
        assert!(awaited.as_array().unwrap().contains(&json!("aws_cloudwatch_dashboard.dashboard")));
        assert_eq!(module["resource"]["aws_s3_bucket"]["bucket"]["lifecycle"]["prevent_destroy"], true);
        template.0["Resources"]["StreamMapping"]["Properties"]["TumblingWindowInSeconds"] = json!(1);
        assert!(render(&template).unwrap_err().to_string().contains("TumblingWindowInSeconds"));
    }
}
