//! The stack in plain CloudFormation, which the CDK construct and the Terraform module are made from.

use anyhow::Result;
use serde_json::{Value, json};

use super::packages::FUNCTIONS;
use super::template::Template;

/// The parameter that stands for the stack's name, since a construct or a module is not a stack of its own.
pub const NAME: &str = "Name";

/// Does what SAM's transform does. A function's `Code` is its zip file's name.
pub fn from_sam(mut template: Template) -> Result<Template> {
    template.take(&["Transform"]);
    template.take(&["AWSTemplateFormatVersion"]);
    template.take(&["Description"]);
    for (function, _) in FUNCTIONS {
        template.take(&["Resources", function, "Metadata"]);
        let file = template.take(&["Resources", function, "Properties", "CodeUri"]);
        template.0["Resources"][function]["Type"] = json!("AWS::Lambda::Function");
        template.0["Resources"][function]["Properties"]["Code"] = file;
    }

    let [name, role, definition, substitutions] = ["Name", "Role", "Definition", "DefinitionSubstitutions"]
        .map(|property| template.take(&["Resources", "BackfillMachine", "Properties", property]));
    let machine = &mut template.0["Resources"]["BackfillMachine"];
    machine["Type"] = json!("AWS::StepFunctions::StateMachine");
    machine["Properties"]["StateMachineName"] = name;
    machine["Properties"]["RoleArn"] = role;
    machine["Properties"]["DefinitionString"] = json!({ "Fn::Sub": [format!("{definition:#}\n"), substitutions] });

    template.0["Parameters"][NAME] = json!({
        "Type": "String",
        "AllowedPattern": "^[A-Za-z][A-Za-z0-9-]{0,47}$",
        "Description": "What the resources' names start with.",
    });
    let renamed = template.0.to_string().replace("${AWS::StackName}", &format!("${{{NAME}}}"));
    Ok(Template(serde_json::from_str::<Value>(&renamed)?))
}
