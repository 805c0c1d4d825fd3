//! A user's Rust function as a target.

use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use futures_util::FutureExt as _;
use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::event::Event;
use crate::fault::{Cause, Fault};
use crate::message::{Message, Side};
use crate::services::{Call, Target};

type Erased = dyn for<'c> Fn(Message<'c>) -> Call<'c, ()>;

#[derive(Clone)]
pub struct Handler(Rc<Erased>);

impl Handler {
    /// A target that takes one message at a time, in order per item.
    pub fn from_fn(deliver: impl for<'c> Fn(Message<'c>) -> Call<'c, ()> + 'static) -> Self {
        Self(Rc::new(deliver))
    }

    pub fn new<T, F, Fut>(handle: F) -> Self
    where
        T: DeserializeOwned + 'static,
        F: Fn(Event<T>) -> Fut + 'static,
        Fut: Future<Output = Result<(), Error>> + 'static,
    {
        let handle = Rc::new(handle);
        Self::from_fn(move |message| {
            let handle = Rc::clone(&handle);
            let handled = async move {
                let is_taken = |side: &Option<Side<'_, '_>>| {
                    side.as_ref().is_some_and(|side| message.about.route.takes[side.slot])
                };
                let (new, old) = (is_taken(&message.about.notice.new), is_taken(&message.about.notice.old));
                let event = Event::parse(&message.body).and_then(|event| event.typed_keeping(new, old));
                let event = event.map_err(|error| {
                    Fault::new(Cause::Record, "the item does not fit the handler's struct")
                        .with_detail(error.to_string())
                })?;
                handle(event)
                    .await
                    .map_err(|error| Fault::new(Cause::Passing, "the handler failed").with_detail(error.to_string()))
            };
            let panicked = |_| Err(Fault::new(Cause::Passing, "the handler panicked"));
            Box::pin(AssertUnwindSafe(handled).catch_unwind().map(move |result| result.unwrap_or_else(panicked)))
        })
    }
}

impl Target for Handler {
    fn entries(&self) -> usize {
        1
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn size(&self, message: &Message<'_>) -> usize {
        message.body.len()
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(futures_util::future::join_all(messages.into_iter().map(&*self.0)).map(Ok))
    }
}
