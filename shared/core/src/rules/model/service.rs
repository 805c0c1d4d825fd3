//! The kinds of target, and what a route may say of each.

const MIB: usize = 1 << 20;

/// A kind of target, by its name in `to`. Sending to it is in the engine's `targets`. A variant's doc comment
/// is what editors show for its address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumMessage, strum::VariantArray, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    /// A queue's URL, or ${VAR}.
    Sqs,
    /// A topic's ARN, or ${VAR}.
    Sns,
    /// A bus's name or ARN, or ${VAR}.
    EventBridge,
    /// A function's name or ARN, or ${VAR}.
    Lambda,
    /// A Kinesis data stream's name or ARN, or ${VAR}.
    Kinesis,
    /// A Firehose stream's name or ARN, or ${VAR}.
    Firehose,
    /// A Rust handler in your own function.
    Handler,
}

impl Service {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
    /// In the order of `ALL`.
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// What one request takes, unless the target is set up otherwise.
    pub fn default_bytes(self) -> usize {
        match self {
            Self::Sqs | Self::Kinesis => MIB,
            Self::Sns => MIB / 4,
            Self::EventBridge => 999_999,
            Self::Lambda => 6_000_000,
            Self::Firehose => 1_024_000,
            // More than any record can give.
            Self::Handler => 64 * MIB,
        }
    }

    /// What it can be set up to take.
    pub fn max_bytes(self) -> usize {
        match self {
            Self::Sns => MIB,
            Self::Kinesis => 10 * MIB,
            _ => self.default_bytes(),
        }
    }

    /// For an address of the wrong form, says what to give.
    pub(crate) fn remedy_for(self, address: &str) -> Option<&'static str> {
        let (is_right, remedy) = match self {
            Self::Sqs => (
                address.starts_with("https://") || address.starts_with("http://"),
                "give the queue's URL, such as https://sqs.us-east-1.amazonaws.com/123456789012/search",
            ),
            Self::Sns => (
                address.starts_with("arn:"),
                "give the topic's ARN, such as arn:aws:sns:us-east-1:123456789012:documents",
            ),
            Self::EventBridge if address.contains(":event-busv2/") => {
                (false, "give a bus that takes PutEvents; v2 buses do not")
            }
            Self::Kinesis => (is_stream(address, "kinesis", "stream"), "give the Kinesis stream's name, or its ARN"),
            Self::Firehose => {
                (is_stream(address, "firehose", "deliverystream"), "give the Firehose stream's name, or its ARN")
            }
            Self::EventBridge | Self::Lambda | Self::Handler => (!address.is_empty(), "give the target's name"),
        };
        (!is_right).then_some(remedy)
    }
}

/// Whether it is the name or the ARN of a Kinesis or Firehose stream.
fn is_stream(address: &str, service: &str, resource: &str) -> bool {
    let name = match address.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, named, _, _, rest] if named == service => rest.strip_prefix(&format!("{resource}/")),
        _ => Some(address),
    };
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    name.is_some_and(|name| !name.is_empty() && name.bytes().all(is_legal))
}
