//! Where events can go. Each module holds all that typestamp knows of one service.

mod entries;
pub mod eventbridge;
pub mod firehose;
pub mod handler;
pub mod in_template;
pub mod kinesis;
pub mod lambda;
pub mod sns;
pub mod sqs;

use aws_config::SdkConfig;
use serde_json::Value;
use typestamp_core::rules::{Route, Service};

use crate::aws::{Account, Location, config_for};
use crate::services::{Call, Target};

/// The one list of targets. `None` is a Rust handler, which is not on AWS. A macro, so that it gives either trait.
macro_rules! module_of {
    ($service:expr) => {
        match $service {
            Service::Sqs => Some(&sqs::Sqs),
            Service::Sns => Some(&sns::Sns),
            Service::EventBridge => Some(&eventbridge::EventBridge),
            Service::Lambda => Some(&lambda::Lambda),
            Service::Kinesis => Some(&kinesis::Kinesis),
            Service::Firehose => Some(&firehose::Firehose),
            Service::Handler => None,
        }
    };
}

fn aws_service(service: Service) -> Option<&'static dyn AwsService> {
    module_of!(service)
}

pub fn tooling(service: Service) -> Option<&'static dyn Tooling> {
    module_of!(service)
}

/// An AWS service that a route can name. No method has a default, so a new service compiles only when it is whole.
pub trait AwsService {
    /// For the processor and `replay`. `config` is that of the target's region.
    fn connect(&self, config: &SdkConfig, address: String) -> Box<dyn Target>;

    /// The region and account that an address names.
    fn location<'a>(&self, address: &'a str) -> Location<'a>;
}

/// What only the command needs of a service. A trait of its own keeps this code out of the function, and of its memory.
pub trait Tooling: AwsService {
    /// For `policy`: what a role needs to send to such targets.
    fn permission(&self) -> Permission;

    /// For `policy`: the ARN for an address that is not one.
    fn arn(&self, address: &str, account: Account<'_>) -> String;

    /// For `synth`: a regex for a parameter that holds a whole address, so that a wrong one fails the deployment.
    fn address_pattern(&self) -> String;

    /// For `synth`: the ARN as a CloudFormation value. The address may hold `${…}`, as for `Fn::Sub`.
    fn arn_in_template(&self, address: &str) -> Value;

    /// For `doctor`. Fails when the target does not exist, and gives its size limit if it tells one.
    fn check_health<'c>(&self, config: &'c SdkConfig, address: &'c str) -> Call<'c, Option<usize>>;

    /// For `local`: a made-up address that ends in the route's name.
    fn stand_in_address(&self, route: &str) -> String;

    /// For `local`: accepts a call to this service. `None` for a call to another.
    fn stand_in(&self, request: &StandInRequest<'_>) -> Option<StandInAnswer>;
}

pub struct Permission {
    /// The statement's `Sid`.
    pub name: &'static str,
    pub actions: &'static [&'static str],
}

/// An HTTP request from the SDK.
pub struct StandInRequest<'r> {
    /// The `X-Amz-Target` header, or empty.
    pub operation: &'r str,
    pub path: &'r str,
    pub body: &'r [u8],
}

#[derive(Default)]
pub struct StandInAnswer {
    /// Each event's address and text.
    pub events: Vec<(String, String)>,
    pub body: String,
}

pub enum Endpoint {
    Aws(Box<dyn Target>),
    /// By name. Only the program that registered it has it.
    Handler(String),
}

/// Fails when the route's address has a variable that is not set, or is of the wrong form.
pub fn endpoint_of(
    route: &Route,
    config: &SdkConfig,
    variables: &dyn Fn(&str) -> Option<String>,
) -> Result<Endpoint, String> {
    let address = route.address(variables)?;
    Ok(match aws_service(route.to.service) {
        Some(service) => Endpoint::Aws(service.connect(&config_for(config, service.location(&address)), address)),
        None => Endpoint::Handler(address),
    })
}
