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
    /// The service's own words.
    pub detail: String,
    /// If so, `detail` goes to the quarantine and the owner's terminal, and not to the log.
    may_quote_item: bool,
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

/// DynamoDB's `ValidationException`s that are known to be about one item. It sends the same code for a disabled
/// KMS key, a wrong key schema and much else.
const ITEM_WORDS: [&str; 8] = [
    "type mismatch for index key",
    "size limit exceeded for index key",
    "value specified for a secondary index key",
    "nesting levels",
    "expressionattributevalues contains invalid value",
    "significant digits",
    "number overflow",
    "number underflow",
];
/// The same for a target's `InvalidParameter` and `InvalidArgument`.
const MESSAGE_WORDS: [&str; 5] = ["invalid character", "unicode", "message body", "message attribute", "detail"];

/// A complaint in these words is a complaint about every request.
fn set_up_words(callee: Callee) -> &'static [&'static str] {
    match callee {
        Callee::Table => &["does not match the schema", "at 'tablename'", "tablename must"],
        Callee::Bus => &["eventbusname"],
        _ => &["messagegroupid", "deduplication", "queue type", "topicarn"],
    }
}

/// A service's refusal of a call, or of one entry in it.
struct Refusal<'r> {
    callee: Callee,
    code: &'r str,
    /// In lower case.
    message: String,
}

impl Fault {
    pub fn new(cause: Cause, summary: impl Into<String>) -> Self {
        let may_quote_item = matches!(cause, Cause::Record | Cause::Oversized);
        Self { cause, summary: summary.into(), detail: String::new(), may_quote_item }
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
        let code = if code.is_empty() { &format!("HTTP {status}") } else { code };
        let refusal = Refusal { callee, code, message: message.to_lowercase() };
        let cause = match status {
            429 => Cause::Throttled,
            413 if !matches!(callee, Callee::Bucket | Callee::Table) => Cause::Oversized,
            _ => refusal.cause(status >= 500 || status == 408),
        };
        refusal.into_fault(cause).with_detail(message)
    }

    /// An entry that failed inside an HTTP 200. EventBridge does not say whose fault it was.
    pub fn of_entry(callee: Callee, code: &str, message: &str, senders_fault: Option<bool>) -> Self {
        let refusal = Refusal { callee, code, message: message.to_lowercase() };
        let cause = refusal.cause(senders_fault == Some(false));
        refusal.into_fault(cause).with_detail(message)
    }

    /// Whether the caller may not make this call.
    pub fn is_denied(&self) -> bool {
        self.cause == Cause::SetUp && self.summary.split(':').next().is_some_and(is_denial)
    }

    /// The attribute that DynamoDB refused because an index has it with another type.
    pub fn mistyped_index_key(&self) -> Option<&str> {
        let (_, rest) = self.detail.split_once("Type mismatch for Index Key ")?;
        rest.split_once(" Expected:").map(|(attribute, _)| attribute)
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

impl Refusal<'_> {
    fn says(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.message.contains(word))
    }

    fn is_one_of(&self, codes: &[&str]) -> bool {
        codes.iter().any(|known| self.code.starts_with(known))
    }

    fn is_validation(&self) -> bool {
        self.is_one_of(&["Invalid", "Validation"])
    }

    fn is_about_a_kms_key(&self) -> bool {
        self.is_one_of(&["Kms", "KMS"]) || self.message.starts_with("kms ")
    }

    fn is_about_every_request(&self) -> bool {
        self.callee == Callee::Bucket || self.is_about_a_kms_key() || self.says(set_up_words(self.callee))
    }

    fn is_about_size(&self) -> bool {
        let words: &[&str] = if self.callee == Callee::Table { &["item size"] } else { &SIZE_WORDS };
        self.code.contains("TooLong") || (self.is_validation() && self.says(words))
    }

    fn is_about_content(&self) -> bool {
        if self.callee == Callee::Table {
            return self.is_one_of(&["ItemCollectionSizeLimit"]) || (self.is_validation() && self.says(&ITEM_WORDS));
        }
        self.is_one_of(&["InvalidMessageContents", "InvalidRequestContent", "MalformedDetail"])
            || (self.is_validation() && self.says(&MESSAGE_WORDS))
    }

    fn cause(&self, is_the_services: bool) -> Cause {
        if self.code.contains("Throttl") || self.is_one_of(&THROTTLES) {
            Cause::Throttled
        } else if is_the_services || self.is_one_of(&PASSING) {
            Cause::Passing
        } else if self.is_about_every_request() {
            Cause::SetUp
        } else if self.is_about_size() {
            Cause::Oversized
        } else if self.is_about_content() {
            Cause::Record
        } else {
            Cause::SetUp
        }
    }

    fn into_fault(self, cause: Cause) -> Fault {
        if cause != Cause::SetUp {
            return Fault::new(cause, self.code);
        }
        let may_quote_item = self.is_validation() && !self.is_about_every_request();
        let remedy = if may_quote_item {
            "run `typestamp doctor`. The service's words may quote an item, so only the command shows them"
        } else {
            self.remedy()
        };
        Fault { may_quote_item, ..Fault::new(cause, format!("{}: {remedy}", self.code)) }
    }

    fn remedy(&self) -> &'static str {
        if self.is_about_a_kms_key() {
            return "enable the KMS key, and let this role use it";
        }
        if is_denial(self.code) {
            return "grant this action; `typestamp policy` prints what each role needs";
        }
        if ["Token", "Signature", "UnrecognizedClient", "AccessKey"].iter().any(|word| self.code.contains(word)) {
            return "renew the AWS credentials";
        }
        match self.callee {
            Callee::Table => "check the table's name and region, and that its keys are those of the rules",
            Callee::Queue => "check that the queue exists and that the route has its URL",
            Callee::Topic => "check that the topic exists and that the route has its ARN",
            Callee::Bus => "check that the event bus exists and that the route has its name",
            Callee::Function => "check the function's name and region",
            Callee::StateMachine => "check that the stack is deployed in this region",
            Callee::Bucket => "check that the bucket exists in this region",
        }
    }
}

fn is_denial(code: &str) -> bool {
    ["Denied", "Authoriz", "Forbidden", "HTTP 403"].iter().any(|word| code.contains(word))
}

/// What may be logged.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.may_quote_item { f.write_str(&self.summary) } else { f.write_str(&self.in_full()) }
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
            (Table, 400, "ValidationException", "Expression size has exceeded the maximum allowed size", SetUp),
            (Table, 400, "ValidationException", "KMS key disabled error: the key is disabled", SetUp),
            (Table, 400, "ValidationException", "KMS validation error: item size is not the matter", SetUp),
            (Table, 400, "ValidationException", "Write operations are not allowed on this replica", SetUp),
            (Table, 400, "ValidationException", "", SetUp),
            (Table, 400, "ValidationException", "Nesting Levels have exceeded supported limits", Record),
            (Table, 400, "ValidationException", "Size limit exceeded for Index Key G Actual Size: 3000", Record),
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
            (Queue, "InvalidParameterValue", "Something that nobody has seen yet", Some(true), SetUp),
            (Topic, "InvalidParameter", "Invalid parameter: Message has an invalid character", Some(true), Record),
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
        for message in ["bad value: secret", "Nesting Levels have exceeded supported limits under secret"] {
            let refused = Fault::of_call(Table, 400, "ValidationException", message);
            assert!(!refused.to_string().contains("secret") && refused.in_full().contains("secret"));
        }
        let disabled = Fault::of_call(Table, 400, "ValidationException", "KMS key disabled error: arn:key");
        assert!(disabled.to_string().contains("enable the KMS key") && disabled.to_string().contains("arn:key"));
    }
}
