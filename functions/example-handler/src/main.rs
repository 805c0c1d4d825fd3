//! A consumer of the `vehicles` route: it reads the queue, and treats cars and boats differently.

use std::collections::HashSet;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde::Deserialize;
use typestamp_event::Event;

#[derive(Deserialize)]
struct Car {
    seats: u32,
}

#[derive(Deserialize)]
struct Boat {
    length_m: f64,
}

#[derive(Debug, PartialEq)]
enum Booking {
    ParkingBay { is_large: bool },
    Berth { metres: u32 },
}

fn booking_for(event: Event) -> Result<Option<Booking>, Error> {
    if event.dataref.is_some() {
        return Err("the images are in S3, which this example does not read".into());
    }
    Ok(match event.entity.as_deref() {
        Some("car") => event.typed::<Car>()?.new.map(|car| Booking::ParkingBay { is_large: car.seats > 5 }),
        Some("boat") => event.typed::<Boat>()?.new.map(|boat| Booking::Berth { metres: boat.length_m.ceil() as u32 }),
        _ => None,
    })
}

fn handle(batch: SqsEvent) -> SqsBatchResponse {
    let (mut response, mut stuck_groups) = (SqsBatchResponse::default(), HashSet::new());
    for message in batch.records {
        // On a FIFO queue a group is one item. Its later changes must wait for one that failed.
        let group = message.attributes.get("MessageGroupId").cloned();
        let id = message.message_id.unwrap_or_default();
        if group.as_ref().is_some_and(|group| stuck_groups.contains(group)) {
            response.add_failure(id);
            continue;
        }
        match Event::parse(message.body.as_deref().unwrap_or_default()).map_err(Error::from).and_then(booking_for) {
            Ok(Some(booking)) => tracing::info!(id, ?booking, "booked"),
            Ok(None) => {}
            // The error can quote the item, so it stays out of the log.
            Err(_) => {
                tracing::warn!(id, "cannot read this message; it returns to the queue");
                stuck_groups.extend(group);
                response.add_failure(id);
            }
        }
    }
    response
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    tracing_subscriber::fmt().json().flatten_event(true).init();
    lambda_runtime::run(service_fn(async |event: LambdaEvent<SqsEvent>| Ok::<_, Error>(handle(event.payload)))).await
}

#[cfg(test)]
mod tests {
    use aws_lambda_events::sqs::SqsMessage;
    use serde_json::{Value, json};
    use typestamp_event::EventBuilder;

    use super::*;

    fn body(entity: &str, item: Value) -> String {
        EventBuilder::insert(entity, item).key("PK", "a").body().unwrap()
    }

    #[test]
    fn cars_get_bays_and_boats_get_berths() {
        let booking = |entity, item| booking_for(Event::parse(&body(entity, item)).unwrap()).unwrap();
        assert_eq!(booking("car", json!({ "seats": 7 })), Some(Booking::ParkingBay { is_large: true }));
        assert_eq!(booking("boat", json!({ "length_m": 6.2 })), Some(Booking::Berth { metres: 7 }));
        assert_eq!(booking("vehicle", json!({ "seats": 2 })), None);
    }

    #[test]
    fn a_failure_holds_back_its_own_group_only() {
        let (good, bad) = (body("car", json!({ "seats": 4 })), body("car", json!({ "seats": "many" })));
        let mut batch = SqsEvent::default();
        for (id, group, body) in [("1", "a", &good), ("2", "a", &bad), ("3", "b", &good), ("4", "a", &good)] {
            let mut message = SqsMessage::default();
            (message.message_id, message.body) = (Some(id.into()), Some(body.clone()));
            message.attributes.insert("MessageGroupId".into(), group.into());
            batch.records.push(message);
        }
        let failed: Vec<_> =
            handle(batch).batch_item_failures.into_iter().map(|failure| failure.item_identifier).collect();
        assert_eq!(failed, ["2", "4"]);
    }
}
