//! A Rust function in this process.

use std::rc::Rc;

use futures_util::FutureExt as _;
use futures_util::future::join_all;
use typestamp_core::process::Message;

use crate::retry::Fault;
use crate::services::{Call, Target};

type Deliver = dyn for<'c> Fn(Message<'c>) -> Call<'c, ()>;

/// A target that takes one message at a time, in order per item.
#[derive(Clone)]
pub struct Handler(Rc<Deliver>);

impl Handler {
    pub fn from_fn(deliver: impl for<'c> Fn(Message<'c>) -> Call<'c, ()> + 'static) -> Self {
        Self(Rc::new(deliver))
    }
}

impl Target for Handler {
    fn entries(&self) -> usize {
        1
    }

    fn fails_as_a_whole(&self) -> bool {
        false
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn size(&self, message: &Message<'_>) -> usize {
        message.body.len()
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(join_all(messages.into_iter().map(&*self.0)).map(Ok))
    }
}
