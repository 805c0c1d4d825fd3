//! A program written against release 0.1.0. It must compile unchanged, and print the same.
//!
//! `program consume FILE` reads an event, `program process FILE` handles a stream batch, and `program` serves Lambda.

use std::collections::HashSet;

use aws_lambda_events::streams::DynamoDbEventResponse;
use serde::Deserialize;
use typestamp::{Builder, Error, Event, EventError, Image, Op, Processor};

#[derive(Debug, Clone, Deserialize)]
struct Document {
    title: String,
}

#[derive(Deserialize)]
struct Invocation {
    events: Vec<Event>,
}

fn is_thread_safe<T: Send + Sync + 'static>(value: T) -> T {
    value
}

fn consume(body: &str) -> Result<(), Error> {
    let event: Event<Image> = is_thread_safe(Event::parse(body)?);
    let Event { id, source, time, table, entity, retyped, previous_entity, op, sequence, .. } = event.clone();
    let Event { keys, new, old, changed, dataref, replayed, .. } = event.clone();
    let texts: [String; 4] = [id, source, table, sequence];
    let options: [Option<String>; 4] = [time, entity, previous_entity, dataref];
    let flags: [bool; 2] = [retyped, replayed];
    let keys: serde_dynamo::Item = keys;
    let sizes = [Some(keys), new, old].map(|image: Option<Image>| image.map(|image| image.len()));
    let changed: Vec<String> = changed;
    println!("{texts:?} {options:?} {flags:?} {sizes:?} {changed:?} {op:?}");

    let typed: Result<Event<Document>, EventError> = event.typed::<Document>();
    println!("{:?}", typed?.new.map(|document| document.title));
    let invocation: Invocation = serde_json::from_str(&format!(r#"{{"events":[{body}]}}"#))?;
    let ops: HashSet<Op> = [Op::Insert, Op::Modify, Op::Remove, Op::Expire, serde_json::from_str("\"insert\"")?].into();
    println!("{} {}", invocation.events.len(), ops.len());

    let refusal: EventError = is_thread_safe(Event::parse("{}").err().ok_or("`{}` passed for an event")?);
    let boxed: Box<dyn std::error::Error + Send + Sync> = Error::from(refusal);
    println!("{}", boxed.downcast_ref::<EventError>().is_some());
    Ok(())
}

async fn on_document(event: Event<Document>) -> Result<(), Error> {
    let title = event.new.map(|document| document.title);
    println!("handled {} {title:?}", event.op.as_str());
    if title.as_deref() == Some("Plan B") { Err("not now".into()) } else { Ok(()) }
}

fn builder() -> Builder {
    Processor::builder().handler::<Document, _, _>("documents", on_document).handler("any", async |_: Event| Ok(()))
}

async fn process(batch: &str) -> Result<(), Error> {
    let processor: Processor = builder().build().await?;
    let event: aws_lambda_events::dynamodb::Event = serde_json::from_str(batch)?;
    let answer: DynamoDbEventResponse = processor.process(&event, &lambda_runtime::Context::default()).await?;
    println!("answered {}", serde_json::to_string(&answer)?);
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [job, file] if job == "consume" => consume(&std::fs::read_to_string(file)?),
        [job, file] if job == "process" => process(&std::fs::read_to_string(file)?).await,
        _ => builder().run().await,
    }
}
