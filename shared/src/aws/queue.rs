//! SQS, standard and FIFO.

use aws_sdk_sqs::types::{MessageAttributeValue, SendMessageBatchRequestEntry};

use super::{answer, attributes, by_position, size_with_attributes, unbuildable};
use crate::fault::{Callee, Fault};
use crate::message::Message;
use crate::services::{Call, Target};

pub struct Queue {
    pub client: aws_sdk_sqs::Client,
    pub url: String,
}

impl Queue {
    fn entry(&self, position: usize, message: Message<'_>) -> Result<SendMessageBatchRequestEntry, Fault> {
        let mut entry = SendMessageBatchRequestEntry::builder().id(position.to_string());
        for (name, value) in attributes(&message) {
            let value = MessageAttributeValue::builder().data_type("String").string_value(value).build();
            entry = entry.message_attributes(name, value.map_err(unbuildable)?);
        }
        if self.is_ordered() {
            entry = entry
                .message_group_id(message.about.group_id())
                .message_deduplication_id(message.about.deduplication_id());
        }
        entry.message_body(message.body).build().map_err(unbuildable)
    }
}

impl Target for Queue {
    fn entries(&self) -> usize {
        10
    }

    fn is_ordered(&self) -> bool {
        self.url.ends_with(".fifo")
    }

    fn size(&self, message: &Message<'_>) -> usize {
        size_with_attributes(message)
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(async move {
            let count = messages.len();
            let entries = messages.into_iter().enumerate().map(|(position, message)| self.entry(position, message));
            let request = self
                .client
                .send_message_batch()
                .queue_url(&self.url)
                .set_entries(Some(entries.collect::<Result<_, _>>()?));
            let sent = answer(Callee::Queue, request.send()).await?;
            let failed = sent.failed().iter().map(|entry| {
                let message = entry.message().unwrap_or_default();
                (entry.id(), Fault::of_entry(Callee::Queue, entry.code(), message, Some(entry.sender_fault())))
            });
            Ok(by_position(count, sent.successful().iter().map(|entry| entry.id()), failed))
        })
    }
}
