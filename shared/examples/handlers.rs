//! A stream function with a Rust handler. Its rules have a route with `to = { handler = "cars" }`.

use serde::Deserialize;
use typestamp::{Error, Event, Processor};

#[derive(Deserialize)]
struct Car {
    seats: u8,
}

async fn on_car(event: Event<Car>) -> Result<(), Error> {
    match event.new {
        Some(Car { seats: 0 }) => return Err("a car needs a seat".into()),
        Some(car) => println!("{}: a car with {} seats", event.op.as_str(), car.seats),
        None => println!("{}: one car fewer", event.op.as_str()),
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    Processor::builder().handler("cars", on_car).run().await
}
