//! SNS, standard and FIFO.

use aws_sdk_sns::types::{BatchResultErrorEntry, MessageAttributeValue, PublishBatchRequestEntry};

use super::{answer, attributes, by_position, size_with_attributes, unbuildable};
use crate::fault::{Callee, Fault};
use crate::message::Message;
use crate::services::{Call, Target};

pub struct Topic {
    pub client: aws_sdk_sns::Client,
    pub arn: String,
}

impl Topic {
    fn entry(&self, (position, message): (usize, Message<'_>)) -> Result<PublishBatchRequestEntry, Fault> {
        let typed = |(name, value): (&str, &str)| {
            let value = MessageAttributeValue::builder().data_type("String").string_value(value).build();
            value.map(|value| (name.to_owned(), value)).map_err(unbuildable)
        };
        let fifo = self.is_ordered().then_some(message.about);
        PublishBatchRequestEntry::builder()
            .id(position.to_string())
            .set_message_attributes(Some(attributes(&message).into_iter().map(typed).collect::<Result<_, _>>()?))
            .set_message_group_id(fifo.map(|about| about.group_id()))
            .set_message_deduplication_id(fifo.map(|about| about.deduplication_id()))
            .message(message.body)
            .build()
            .map_err(unbuildable)
    }
}

fn failure(entry: &BatchResultErrorEntry) -> (&str, Fault) {
    (
        entry.id(),
        Fault::of_entry(Callee::Topic, entry.code(), entry.message().unwrap_or_default(), Some(entry.sender_fault())),
    )
}

impl Target for Topic {
    fn entries(&self) -> usize {
        10
    }

    fn is_ordered(&self) -> bool {
        self.arn.ends_with(".fifo")
    }

    fn size(&self, message: &Message<'_>) -> usize {
        size_with_attributes(message)
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(async move {
            let entries: Vec<_> =
                messages.into_iter().enumerate().map(|each| self.entry(each)).collect::<Result<_, _>>()?;
            let count = entries.len();
            let request =
                self.client.publish_batch().topic_arn(&self.arn).set_publish_batch_request_entries(Some(entries));
            let published = answer(Callee::Topic, request.send()).await?;
            let accepted = published.successful().iter().filter_map(|entry| entry.id());
            Ok(by_position(count, accepted, published.failed().iter().map(failure)))
        })
    }
}
