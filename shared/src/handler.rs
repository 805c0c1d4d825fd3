//! A user's Rust function as a target.

use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use futures_util::FutureExt as _;
use serde::de::DeserializeOwned;
use typestamp_core::process::{Message, TypedImage};
use typestamp_engine::retry::{Cause, Fault};
use typestamp_engine::targets::handler::Handler;

use crate::errors::PermanentReason;
use crate::{Error, Event, EventError};

pub(crate) const PANICKED: &str = "the handler panicked";

pub(crate) fn as_target<T, F, Fut>(handle: F) -> Handler
where
    T: DeserializeOwned + 'static,
    F: Fn(Event<T>) -> Fut + 'static,
    Fut: Future<Output = Result<(), Error>> + 'static,
{
    let handle = Rc::new(handle);
    Handler::from_fn(move |message| {
        let handle = Rc::clone(&handle);
        let handled = async move {
            let event = event_for(&message).map_err(|error| {
                Fault::new(Cause::Record, "the item does not fit the handler's struct").with_detail(error.to_string())
            })?;
            handle(event).await.map_err(|error| fault_of(&error))
        };
        let panicked = |_| Err(Fault::new(Cause::Transient, PANICKED));
        Box::pin(AssertUnwindSafe(handled).catch_unwind().map(move |result| result.unwrap_or_else(panicked)))
    })
}

/// With the images whose type the route takes. An image of another type would not fit the struct.
fn event_for<T: DeserializeOwned + 'static>(message: &Message<'_>) -> Result<Event<T>, EventError> {
    let (route, change) = (message.delivery.route(), message.delivery.change);
    let is_taken = |image: &Option<TypedImage<'_, '_>>| image.as_ref().is_some_and(|image| route.takes[image.slot]);
    let mut event = Event::parse(&message.body)?;
    event.new = event.new.filter(|_| is_taken(&change.new));
    event.old = event.old.filter(|_| is_taken(&change.old));
    // `typed` drops the old image after a change of type, since it cannot know that the route takes both.
    let retyped = std::mem::take(&mut event.retyped);
    let mut typed = event.typed()?;
    typed.retyped = retyped;
    Ok(typed)
}

fn fault_of(error: &Error) -> Fault {
    let outermost: &(dyn std::error::Error + 'static) = &**error;
    let mut causes = std::iter::successors(Some(outermost), |cause| cause.source());
    match causes.find(|cause| cause.is::<PermanentReason>() || cause.is::<EventError>()) {
        Some(reason) => Fault::new(Cause::Record, "the handler refused it for good").with_detail(reason.to_string()),
        None => Fault::new(Cause::Transient, "the handler failed").with_detail(error.to_string()),
    }
}
