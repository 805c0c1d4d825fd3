//! The one place that says what an error means for a record.
//!
//! Only errors known to be about content count against a record. Anything unfamiliar is taken for a fault
//! of the set-up and reported, so that no outage can fill the quarantine.

use std::fmt;

use crate::item::Malformed;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Retried.
    Passing,
    /// Retried, with fewer calls at once.
    Throttled,
    /// Reported at once and never quarantined.
    SetUp,
    /// Quarantined.
    Record,
    /// Tried in a smaller form where there is one, else quarantined.
    Oversized,
}

/// Who answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    Table,
    Queue,
    Topic,
    Bus,
    Function,
    Bucket,
    StateMachine,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub cause: Cause,
    /// Never quotes an item.
    pub summary: String,
    /// In a fault of one record this may quote the item, so it goes to the quarantine and not to the log.
    pub detail: String,
}

const THROTTLES: [&str; 4] = ["ProvisionedThroughputExceeded", "RequestLimitExceeded", "TooManyRequests", "SlowDown"];
const PASSING: [&str; 8] = [
    "Internal",
    "ServiceUnavailable",
    "RequestTimeout",
    "TransactionConflict",
    "ReplicatedWriteConflict",
    "OperationAborted",
    "ResourceConflict",
    "ResourceNotReady",
];
const SIZE_WORDS: [&str; 4] = ["too long", "shorter than", "over the limit", "too large"];

/// A complaint in these words is a complaint about every request.
fn set_up_words(callee: Callee) -> &'static [&'static str] {
    match callee {
        Callee::Table => &["does not match the schema", "at 'tablename'", "tablename must"],
        Callee::Bus => &["eventbusname"],
        _ => &["messagegroupid", "deduplication", "queue type", "topicarn"],
    }
}

impl Fault {
    pub fn new(cause: Cause, summary: impl Into<String>) -> Self {
        Self { cause, summary: summary.into(), detail: String::new() }
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// An entry that an answer lists neither as accepted nor as failed.
    pub fn unanswered() -> Self {
        Self::new(Cause::Passing, "the answer says nothing of this entry")
    }

    /// A call that was answered with an error.
    pub fn of_call(callee: Callee, status: u16, code: &str, message: &str) -> Self {
        let is_content = matches!(
            (callee, code),
            (Callee::Table, "ValidationException" | "ItemCollectionSizeLimitExceededException")
                | (_, "InvalidMessageContents" | "InvalidRequestContentException")
        );
        let cause = match status {
            429 => Cause::Throttled,
            413 if !matches!(callee, Callee::Bucket | Callee::Table) => Cause::Oversized,
            _ => sort(callee, code, message, is_content, status >= 500 || status == 408),
        };
        Self::answered(callee, cause, if code.is_empty() { format!("HTTP {status}") } else { code.to_owned() }, message)
    }

    /// An entry that failed inside an HTTP 200. EventBridge does not say whose fault it was.
    pub fn of_entry(callee: Callee, code: &str, message: &str, senders_fault: Option<bool>) -> Self {
        let content = ["InvalidMessageContents", "InvalidParameter", "InvalidArgument", "MalformedDetail"];
        let is_content = content.iter().any(|known| code.starts_with(known));
        Self::answered(
            callee,
            sort(callee, code, message, is_content, senders_fault == Some(false)),
            code.to_owned(),
            message,
        )
    }

    fn answered(callee: Callee, cause: Cause, code: String, message: &str) -> Self {
        let summary = if cause == Cause::SetUp { format!("{code}: {}", remedy(callee, &code)) } else { code };
        Self::new(cause, summary).with_detail(message)
    }

    pub fn is_passing(&self) -> bool {
        matches!(self.cause, Cause::Passing | Cause::Throttled)
    }

    pub fn is_of_the_record(&self) -> bool {
        matches!(self.cause, Cause::Record | Cause::Oversized)
    }

    /// All that is known, for the quarantine and the owner's terminal.
    pub fn in_full(&self) -> String {
        if self.detail.is_empty() { self.summary.clone() } else { format!("{} ({})", self.summary, self.detail) }
    }
}

fn sort(callee: Callee, code: &str, message: &str, is_content: bool, is_the_services: bool) -> Cause {
    let message = message.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    let is_validation = code.starts_with("Invalid") || code.starts_with("Validation");
    if code.contains("Throttl") || THROTTLES.iter().any(|known| code.starts_with(known)) {
        Cause::Throttled
    } else if is_the_services || PASSING.iter().any(|known| code.starts_with(known)) {
        Cause::Passing
    } else if callee == Callee::Bucket || says(set_up_words(callee)) {
        Cause::SetUp
    } else if code.contains("TooLong")
        || (is_validation && says(if callee == Callee::Table { &["item size"] } else { &SIZE_WORDS }))
    {
        Cause::Oversized
    } else if is_content {
        Cause::Record
    } else {
        Cause::SetUp
    }
}

fn remedy(callee: Callee, code: &str) -> &'static str {
    if ["Denied", "Authoriz", "Forbidden"].iter().any(|word| code.contains(word)) {
        return "grant this action; `typestamp policy` prints what each role needs";
    }
    if ["Token", "Signature", "UnrecognizedClient", "AccessKey"].iter().any(|word| code.contains(word)) {
        return "renew the AWS credentials";
    }
    match callee {
        Callee::Table => "check the table's name and region, and that its keys are those of the rules",
        Callee::Queue => "check that the queue exists and that the route has its URL",
        Callee::Topic => "check that the topic exists and that the route has its ARN",
        Callee::Bus => "check that the event bus exists and that the route has its name",
        Callee::Function => "check the function's name and region",
        Callee::StateMachine => "check that the stack is deployed in this region",
        Callee::Bucket => "check that the bucket exists in this region",
    }
}

/// What may be logged.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_of_the_record() { f.write_str(&self.summary) } else { f.write_str(&self.in_full()) }
    }
}

impl std::error::Error for Fault {}

impl From<Malformed> for Fault {
    fn from(malformed: Malformed) -> Self {
        Self::new(Cause::Record, format!("undecodable: {malformed}"))
    }
}

#[cfg(test)]
mod tests {
    use super::Callee::*;
    use super::Cause::*;
    use super::*;

    #[test]
    fn calls_are_sorted() {
        let cases = [
            (Table, 400, "ProvisionedThroughputExceededException", "", Throttled),
            (Table, 400, "ThrottlingException", "", Throttled),
            (Table, 400, "RequestLimitExceeded", "", Throttled),
            (Table, 400, "TransactionConflictException", "", Passing),
            (Table, 400, "ReplicatedWriteConflictException", "", Passing),
            (Table, 500, "InternalServerError", "", Passing),
            (Table, 502, "", "", Passing),
            (Table, 400, "AccessDeniedException", "", SetUp),
            (Table, 400, "ResourceNotFoundException", "", SetUp),
            (Table, 400, "ExpiredTokenException", "", SetUp),
            (Table, 400, "SomethingNew", "", SetUp),
            (Table, 400, "ValidationException", "The provided key element does not match the schema", SetUp),
            (Table, 400, "ValidationException", "Value 'a' at 'tableName' failed to satisfy constraint", SetUp),
            (
                Table,
                400,
                "ValidationException",
                "Type mismatch for Index Key deduplicationKey Expected: N Actual: S",
                Record,
            ),
            (Table, 400, "ValidationException", "Item size to update has exceeded the maximum allowed size", Oversized),
            (Table, 400, "ValidationException", "Expression size has exceeded the maximum allowed size", Record),
            (Table, 400, "ItemCollectionSizeLimitExceededException", "", Record),
            (Queue, 400, "AWS.SimpleQueueService.NonExistentQueue", "", SetUp),
            (Queue, 400, "AWS.SimpleQueueService.BatchRequestTooLong", "", Oversized),
            (Queue, 400, "InvalidParameterValue", "Message must be shorter than 1024 bytes.", Oversized),
            (Queue, 400, "InvalidParameterValue", "anything else", SetUp),
            (Queue, 400, "KmsThrottled", "", Throttled),
            (Queue, 400, "KmsAccessDenied", "", SetUp),
            (Topic, 400, "InvalidParameter", "Invalid parameter: TopicArn", SetUp),
            (Topic, 403, "AuthorizationError", "", SetUp),
            (Bus, 400, "ValidationException", "Total size of the entries in the request is over the limit.", Oversized),
            (Function, 429, "TooManyRequestsException", "", Throttled),
            (Function, 413, "RequestTooLargeException", "", Oversized),
            (Bucket, 503, "SlowDown", "", Throttled),
            (Bucket, 400, "KeyTooLongError", "", SetUp),
        ];
        for (callee, status, code, message, cause) in cases {
            assert_eq!(Fault::of_call(callee, status, code, message).cause, cause, "{code} {message}");
        }
    }

    #[test]
    fn entries_are_sorted() {
        let cases = [
            (Queue, "InternalError", "", Some(false), Passing),
            (Queue, "InvalidMessageContents", "", Some(true), Record),
            (
                Queue,
                "InvalidParameterValue",
                "The request must contain the parameter MessageGroupId",
                Some(true),
                SetUp,
            ),
            (Queue, "AccessDenied", "", Some(true), SetUp),
            (Topic, "KMSDisabled", "", Some(true), SetUp),
            (Bus, "ThrottlingException", "", None, Throttled),
            (Bus, "InternalFailure", "", None, Passing),
            (Bus, "MalformedDetail", "", None, Record),
            (Bus, "NotAuthorizedForSourceException", "", None, SetUp),
        ];
        for (callee, code, message, senders_fault, cause) in cases {
            assert_eq!(Fault::of_entry(callee, code, message, senders_fault).cause, cause, "{code}");
        }
    }

    #[test]
    fn the_log_gets_the_remedy_and_no_item_contents() {
        assert!(Fault::of_call(Queue, 403, "AccessDenied", "no").to_string().contains("typestamp policy"));
        let refused = Fault::of_call(Table, 400, "ValidationException", "bad value: secret");
        assert!(!refused.to_string().contains("secret") && refused.in_full().contains("secret"));
    }
}
