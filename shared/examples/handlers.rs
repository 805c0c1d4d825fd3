//! A processor with a Rust handler, and its tests. Its rules have a route with `to = { handler = "cars" }`.

use serde::Deserialize;
use typestamp::{Builder, Error, Event, PermanentError, Processor};

#[derive(Deserialize)]
struct Car {
    seats: u8,
}

async fn on_car(event: Event<Car>) -> Result<(), Error> {
    match event.new {
        // Any error is retried, and holds up the shard for as long as it lasts.
        Some(Car { seats: 0 }) => return Err("a car needs a seat".into()),
        // This one is not: the record goes to the quarantine.
        Some(Car { seats: 20.. }) => return Err(PermanentError::new("this is a bus").into()),
        Some(car) => println!("{}: a car with {} seats", event.op.as_str(), car.seats),
        None => println!("{}: one car fewer", event.op.as_str()),
    }
    Ok(())
}

fn handlers() -> Builder {
    Processor::builder().handler("cars", on_car)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    handlers().run().await
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use typestamp::testing::{EventBuilder, TestTable};

    use super::*;

    const RULES: &str = r#"
        table = { partition_key = "PK", type_field = "EntityType" }
        types.car.match = { PK = "CAR#{id}" }
        routes = [{ name = "cars", types = ["car"], to = { handler = "cars" } }]
    "#;

    #[tokio::test]
    async fn a_car_without_a_seat_is_an_error() {
        assert!(on_car(EventBuilder::insert("car", Car { seats: 0 }).build()).await.is_err());
    }

    #[tokio::test]
    async fn a_bus_is_quarantined_and_the_items_next_change_goes_on() -> Result<(), Error> {
        let mut table = TestTable::new(RULES.parse()?, handlers())?;
        table.put(json!({ "PK": "CAR#1", "seats": 50 }))?;
        table.put(json!({ "PK": "CAR#1", "seats": 5 }))?;
        let outcome = table.process().await;
        assert_eq!(outcome.quarantined, ["the handler refused it for good (this is a bus)"]);
        assert_eq!((outcome.unfinished, table.events("cars").len()), (0, 1));
        Ok(())
    }
}
