//! Each kind of CloudFormation resource, as the AWS provider's resources and their arguments.

use anyhow::{Context as _, Result};
use heck::ToSnakeCase as _;

use super::super::template::Template;

/// Where an argument's value comes from. A path is a JSON pointer into the resource's properties.
pub enum Source {
    Property(&'static str),
    /// As JSON text.
    Document(&'static str),
    /// A list of names and values, as a map.
    Dimensions(&'static str),
    /// The zip file of this name, or its hash.
    File(&'static str),
    FileHash(&'static str),
    /// The resource that this one is a part of.
    Owner,
    Expression(&'static str),
    /// A property that the provider has no argument for. docs/deploy.md says what that means for users.
    Lacking(&'static str),
}

use Source::{Dimensions, Document, Expression, File, FileHash, Lacking, Owner, Property};

/// A Terraform resource's type, and its arguments.
type Resource = (&'static str, &'static [(&'static str, Source)]);

pub struct Kind {
    cloudformation: &'static str,
    /// The attribute that `Ref` gives.
    reference: &'static str,
    /// The resource itself comes first.
    pub parts: &'static [Resource],
}

const TAGS: (&str, Source) = ("tags", Expression("var.tags"));

#[rustfmt::skip]
const KINDS: [Kind; 8] = [
    Kind { cloudformation: "AWS::S3::Bucket", reference: "id", parts: &[
        ("aws_s3_bucket", &[("bucket_prefix", Expression("\"${substr(lower(var.name), 0, 36)}-\"")), TAGS]),
        ("aws_s3_bucket_public_access_block", &[
            ("bucket", Owner),
            ("block_public_acls", Property("/PublicAccessBlockConfiguration/BlockPublicAcls")),
            ("block_public_policy", Property("/PublicAccessBlockConfiguration/BlockPublicPolicy")),
            ("ignore_public_acls", Property("/PublicAccessBlockConfiguration/IgnorePublicAcls")),
            ("restrict_public_buckets", Property("/PublicAccessBlockConfiguration/RestrictPublicBuckets")),
        ]),
        ("aws_s3_bucket_server_side_encryption_configuration", &[
            ("bucket", Owner),
            ("rule.bucket_key_enabled", Property("/BucketEncryption/ServerSideEncryptionConfiguration/0/BucketKeyEnabled")),
            ("rule.apply_server_side_encryption_by_default.sse_algorithm",
                Property("/BucketEncryption/ServerSideEncryptionConfiguration/0/ServerSideEncryptionByDefault/SSEAlgorithm")),
            ("rule.apply_server_side_encryption_by_default.kms_master_key_id",
                Property("/BucketEncryption/ServerSideEncryptionConfiguration/0/ServerSideEncryptionByDefault/KMSMasterKeyID")),
        ]),
        ("aws_s3_bucket_lifecycle_configuration", &[
            ("bucket", Owner),
            ("rule.0.id", Property("/LifecycleConfiguration/Rules/0/Id")),
            ("rule.0.status", Property("/LifecycleConfiguration/Rules/0/Status")),
            ("rule.0.filter.prefix", Property("/LifecycleConfiguration/Rules/0/Prefix")),
            ("rule.0.expiration.days", Property("/LifecycleConfiguration/Rules/0/ExpirationInDays")),
            ("rule.1.id", Property("/LifecycleConfiguration/Rules/1/Id")),
            ("rule.1.status", Property("/LifecycleConfiguration/Rules/1/Status")),
            ("rule.1.filter.prefix", Property("/LifecycleConfiguration/Rules/1/Prefix")),
            ("rule.1.expiration.days", Property("/LifecycleConfiguration/Rules/1/ExpirationInDays")),
        ]),
    ] },
    Kind { cloudformation: "AWS::Lambda::Function", reference: "function_name", parts: &[
        ("aws_lambda_function", &[
            ("function_name", Property("/FunctionName")),
            ("role", Property("/Role")),
            ("source_code_hash", FileHash("/Code")),
            ("filename", File("/Code")),
            ("runtime", Property("/Runtime")),
            ("handler", Property("/Handler")),
            ("architectures", Property("/Architectures")),
            ("memory_size", Property("/MemorySize")),
            ("timeout", Property("/Timeout")),
            TAGS,
            ("environment.variables", Property("/Environment/Variables")),
            ("logging_config.log_format", Property("/LoggingConfig/LogFormat")),
            ("logging_config.log_group", Property("/LoggingConfig/LogGroup")),
            ("logging_config.application_log_level", Property("/LoggingConfig/ApplicationLogLevel")),
            ("logging_config.system_log_level", Property("/LoggingConfig/SystemLogLevel")),
        ]),
    ] },
    Kind { cloudformation: "AWS::Logs::LogGroup", reference: "name", parts: &[
        ("aws_cloudwatch_log_group", &[
            ("name", Property("/LogGroupName")),
            ("retention_in_days", Property("/RetentionInDays")),
            ("kms_key_id", Property("/KmsKeyId")),
            TAGS,
        ]),
    ] },
    Kind { cloudformation: "AWS::IAM::Role", reference: "name", parts: &[
        ("aws_iam_role", &[
            ("name_prefix", Expression("\"${substr(var.name, 0, 16)}-RESOURCE-\"")),
            ("permissions_boundary", Property("/PermissionsBoundary")),
            TAGS,
            ("assume_role_policy", Document("/AssumeRolePolicyDocument")),
        ]),
        ("aws_iam_role_policy", &[
            ("role", Owner),
            ("name", Property("/Policies/0/PolicyName")),
            ("policy", Document("/Policies/0/PolicyDocument")),
        ]),
    ] },
    Kind { cloudformation: "AWS::Lambda::EventSourceMapping", reference: "uuid", parts: &[
        ("aws_lambda_event_source_mapping", &[
            ("function_name", Property("/FunctionName")),
            ("event_source_arn", Property("/EventSourceArn")),
            ("starting_position", Property("/StartingPosition")),
            ("batch_size", Property("/BatchSize")),
            ("maximum_batching_window_in_seconds", Property("/MaximumBatchingWindowInSeconds")),
            ("parallelization_factor", Property("/ParallelizationFactor")),
            ("function_response_types", Property("/FunctionResponseTypes")),
            ("bisect_batch_on_function_error", Property("/BisectBatchOnFunctionError")),
            ("maximum_retry_attempts", Property("/MaximumRetryAttempts")),
            ("maximum_record_age_in_seconds", Property("/MaximumRecordAgeInSeconds")),
            TAGS,
            ("destination_config.on_failure.destination_arn", Property("/DestinationConfig/OnFailure/Destination")),
            ("metrics_config.metrics", Property("/MetricsConfig/Metrics")),
        ]),
    ] },
    Kind { cloudformation: "AWS::StepFunctions::StateMachine", reference: "arn", parts: &[
        ("aws_sfn_state_machine", &[
            ("name", Property("/StateMachineName")),
            ("role_arn", Property("/RoleArn")),
            TAGS,
            ("definition", Property("/DefinitionString")),
        ]),
    ] },
    Kind { cloudformation: "AWS::CloudWatch::Alarm", reference: "alarm_name", parts: &[
        ("aws_cloudwatch_metric_alarm", &[
            ("alarm_name", Expression("\"${var.name}-RESOURCE\"")),
            ("alarm_description", Property("/AlarmDescription")),
            ("namespace", Property("/Namespace")),
            ("metric_name", Property("/MetricName")),
            ("statistic", Property("/Statistic")),
            ("period", Property("/Period")),
            ("evaluation_periods", Property("/EvaluationPeriods")),
            ("comparison_operator", Property("/ComparisonOperator")),
            ("threshold", Property("/Threshold")),
            ("treat_missing_data", Property("/TreatMissingData")),
            ("alarm_actions", Property("/AlarmActions")),
            TAGS,
            ("", Lacking("/WarmUpConfiguration")),
            ("dimensions", Dimensions("/Dimensions")),
        ]),
    ] },
    Kind { cloudformation: "AWS::CloudWatch::Dashboard", reference: "dashboard_name", parts: &[
        ("aws_cloudwatch_dashboard", &[
            ("dashboard_name", Property("/DashboardName")),
            ("dashboard_body", Property("/DashboardBody")),
        ]),
    ] },
];

pub fn kind_of(template: &Template, name: &str) -> Result<&'static Kind> {
    let found = KINDS.iter().find(|kind| template.0["Resources"][name]["Type"] == kind.cloudformation);
    found.with_context(|| format!("{name} has no form in Terraform"))
}

/// `Bucket` or `Bucket.Arn`.
pub fn attribute(template: &Template, reference: &str) -> Result<String> {
    let name = reference.strip_suffix(".Arn").unwrap_or(reference);
    let kind = kind_of(template, name)?;
    let address = format!("{}.{}", kind.parts[0].0, name.to_snake_case());
    Ok(match kind.cloudformation {
        _ if name == reference => format!("{address}.{}", kind.reference),
        // CloudFormation's ARN of a log group covers its streams, and the provider's does not.
        "AWS::Logs::LogGroup" => format!("\"${{{address}.arn}}:*\""),
        _ => format!("{address}.arn"),
    })
}
