//! What an error means for a record. Each service's module lists its own errors, as [`KnownErrors`].
//!
//! Only errors known to be about content count against a record. Anything unfamiliar is taken for a fault
//! of the configuration and left to the stream, so that no outage can fill the quarantine.

use std::fmt;

use typestamp_core::item::Malformed;
use typestamp_core::stream::RecordError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Retried.
    Transient,
    /// Retried, with fewer calls at once.
    Throttled,
    /// Handed back to the stream at once, and never quarantined.
    Configuration,
    /// Quarantined.
    Record,
    /// Tried in a smaller form where there is one, else quarantined.
    Oversized,
}

/// What is known of one service's errors. A code is matched by its start. Words are in lower case, and are looked
/// for in the message of a validation error.
#[derive(Debug)]
pub struct KnownErrors {
    /// What to check after an error that nothing else here explains.
    pub remedy: &'static str,
    /// These pass by themselves, beside those that every service has.
    pub transient_codes: &'static [&'static str],
    /// These complain of every request.
    pub configuration_words: &'static [&'static str],
    /// These say that the request was too large.
    pub size_codes: &'static [&'static str],
    pub size_words: &'static [&'static str],
    /// These complain of what one record holds.
    pub content_codes: &'static [&'static str],
    pub content_words: &'static [&'static str],
}

impl KnownErrors {
    /// For a service that never refuses a record for its size or content.
    pub const fn with_remedy(remedy: &'static str) -> Self {
        Self {
            remedy,
            transient_codes: &[],
            configuration_words: &[],
            size_codes: &[],
            size_words: &[],
            content_codes: &[],
            content_words: &[],
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub cause: Cause,
    /// The service's name for the error, or empty. Code decides by this, and never by the words below.
    code: String,
    /// Never quotes an item.
    pub summary: String,
    /// The service's own words.
    pub detail: String,
    /// If so, `detail` goes to the quarantine and the owner's terminal, and not to the log.
    may_quote_item: bool,
}

const NO_SUCH_FILE: &str = "NoSuchKey";
const THROTTLES: [&str; 4] = ["ProvisionedThroughputExceeded", "RequestLimitExceeded", "TooManyRequests", "SlowDown"];
const TRANSIENT: [&str; 4] = ["Internal", "ServiceUnavailable", "RequestTimeout", "OperationAborted"];

/// A service's refusal of a call, or of one entry in it.
struct Refusal<'r> {
    known: &'r KnownErrors,
    code: &'r str,
    /// In lower case.
    message: String,
}

impl Fault {
    pub fn new(cause: Cause, summary: impl Into<String>) -> Self {
        let may_quote_item = matches!(cause, Cause::Record | Cause::Oversized);
        Self { cause, code: String::new(), summary: summary.into(), detail: String::new(), may_quote_item }
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// An entry that an answer lists neither as accepted nor as failed.
    pub fn unanswered() -> Self {
        Self::new(Cause::Transient, "the answer says nothing of this entry")
    }

    /// A file that does not exist has the code that S3 gives.
    pub fn for_a_missing_file(self) -> Self {
        Self { code: NO_SUCH_FILE.to_owned(), ..self }
    }

    pub fn is_a_missing_file(&self) -> bool {
        self.has_code(&[NO_SUCH_FILE])
    }

    /// A call that was answered with an error.
    pub fn of_call(known: &KnownErrors, status: u16, code: &str, message: &str) -> Self {
        let code = if code.is_empty() { &format!("HTTP {status}") } else { code };
        let refusal = Refusal { known, code, message: message.to_lowercase() };
        let cause = match status {
            429 => Cause::Throttled,
            413 if !known.size_codes.is_empty() => Cause::Oversized,
            _ => refusal.cause(status >= 500 || status == 408),
        };
        refusal.into_fault(cause).with_detail(message)
    }

    /// An entry that failed inside an HTTP 200. EventBridge does not say whose fault it was.
    pub fn of_entry(known: &KnownErrors, code: &str, message: &str, senders_fault: Option<bool>) -> Self {
        let refusal = Refusal { known, code, message: message.to_lowercase() };
        let cause = refusal.cause(senders_fault == Some(false));
        refusal.into_fault(cause).with_detail(message)
    }

    /// Whether the caller may not make this call.
    pub fn is_denied(&self) -> bool {
        self.cause == Cause::Configuration && is_denial(&self.code)
    }

    /// A code is matched by its start, since services add `Exception` to some.
    pub fn has_code(&self, codes: &[&str]) -> bool {
        codes.iter().any(|code| self.code.starts_with(code))
    }

    pub fn with_cause(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.cause, Cause::Transient | Cause::Throttled)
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
        self.code.to_uppercase().contains("KMS") || self.message.starts_with("kms ")
    }

    fn is_about_every_request(&self) -> bool {
        self.is_about_a_kms_key() || self.says(self.known.configuration_words)
    }

    fn is_about_size(&self) -> bool {
        self.is_one_of(self.known.size_codes) || (self.is_validation() && self.says(self.known.size_words))
    }

    fn is_about_content(&self) -> bool {
        self.is_one_of(self.known.content_codes) || (self.is_validation() && self.says(self.known.content_words))
    }

    fn cause(&self, is_server_error: bool) -> Cause {
        if self.code.contains("Throttl") || self.is_one_of(&THROTTLES) {
            Cause::Throttled
        } else if is_server_error || self.is_one_of(&TRANSIENT) || self.is_one_of(self.known.transient_codes) {
            Cause::Transient
        } else if self.is_about_every_request() {
            Cause::Configuration
        } else if self.is_about_size() {
            Cause::Oversized
        } else if self.is_about_content() {
            Cause::Record
        } else {
            Cause::Configuration
        }
    }

    fn into_fault(self, cause: Cause) -> Fault {
        if cause != Cause::Configuration {
            return Fault { code: self.code.to_owned(), ..Fault::new(cause, self.code) };
        }
        let may_quote_item =
            self.is_validation() && !self.is_about_every_request() && !self.known.content_words.is_empty();
        let remedy = if may_quote_item {
            "run `typestamp doctor`. The service's words may quote an item, so only the command shows them"
        } else {
            self.remedy()
        };
        Fault { may_quote_item, code: self.code.to_owned(), ..Fault::new(cause, format!("{}: {remedy}", self.code)) }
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
        self.known.remedy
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
        RecordError::Undecodable(malformed.to_string()).into()
    }
}

impl From<RecordError> for Fault {
    fn from(error: RecordError) -> Self {
        let cause = match error {
            RecordError::Undecodable(_) => Cause::Record,
            RecordError::Configuration(_) => Cause::Configuration,
        };
        Self::new(cause, error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::Cause::*;
    use super::*;
    use crate::aws::{BUCKET_ERRORS, TABLE_ERRORS};
    use crate::targets::{eventbridge, lambda, sns, sqs};

    #[test]
    fn calls_are_sorted() {
        let cases = [
            (&TABLE_ERRORS, 400, "ProvisionedThroughputExceededException", "", Throttled),
            (&TABLE_ERRORS, 400, "ThrottlingException", "", Throttled),
            (&TABLE_ERRORS, 400, "RequestLimitExceeded", "", Throttled),
            (&TABLE_ERRORS, 400, "TransactionConflictException", "", Transient),
            (&TABLE_ERRORS, 400, "ReplicatedWriteConflictException", "", Transient),
            (&TABLE_ERRORS, 500, "InternalServerError", "", Transient),
            (&TABLE_ERRORS, 502, "", "", Transient),
            (&TABLE_ERRORS, 400, "AccessDeniedException", "", Configuration),
            (&TABLE_ERRORS, 400, "ResourceNotFoundException", "", Configuration),
            (&TABLE_ERRORS, 400, "ExpiredTokenException", "", Configuration),
            (&TABLE_ERRORS, 400, "SomethingNew", "", Configuration),
            (
                &TABLE_ERRORS,
                400,
                "ValidationException",
                "The provided key element does not match the schema",
                Configuration,
            ),
            (
                &TABLE_ERRORS,
                400,
                "ValidationException",
                "Value 'a' at 'tableName' failed to satisfy constraint",
                Configuration,
            ),
            (
                &TABLE_ERRORS,
                400,
                "ValidationException",
                "Type mismatch for Index Key deduplicationKey Expected: N Actual: S",
                Record,
            ),
            (
                &TABLE_ERRORS,
                400,
                "ValidationException",
                "Item size to update has exceeded the maximum allowed size",
                Oversized,
            ),
            (
                &TABLE_ERRORS,
                400,
                "ValidationException",
                "Expression size has exceeded the maximum allowed size",
                Configuration,
            ),
            (&TABLE_ERRORS, 400, "ValidationException", "KMS key disabled error: the key is disabled", Configuration),
            (
                &TABLE_ERRORS,
                400,
                "ValidationException",
                "KMS validation error: item size is not the matter",
                Configuration,
            ),
            (
                &TABLE_ERRORS,
                400,
                "ValidationException",
                "Write operations are not allowed on this replica",
                Configuration,
            ),
            (&TABLE_ERRORS, 400, "ValidationException", "", Configuration),
            (&TABLE_ERRORS, 400, "ValidationException", "Nesting Levels have exceeded supported limits", Record),
            (
                &TABLE_ERRORS,
                400,
                "ValidationException",
                "Size limit exceeded for Index Key G Actual Size: 3000",
                Record,
            ),
            (&TABLE_ERRORS, 400, "ItemCollectionSizeLimitExceededException", "", Record),
            (&sqs::ERRORS, 400, "AWS.SimpleQueueService.NonExistentQueue", "", Configuration),
            (&sqs::ERRORS, 400, "AWS.SimpleQueueService.BatchRequestTooLong", "", Oversized),
            (&sqs::ERRORS, 400, "InvalidParameterValue", "Message must be shorter than 1024 bytes.", Oversized),
            (&sqs::ERRORS, 400, "InvalidParameterValue", "anything else", Configuration),
            (&sqs::ERRORS, 400, "KmsThrottled", "", Throttled),
            (&sqs::ERRORS, 400, "KmsAccessDenied", "", Configuration),
            (&sns::ERRORS, 400, "InvalidParameter", "Invalid parameter: TopicArn", Configuration),
            (&sns::ERRORS, 403, "AuthorizationError", "", Configuration),
            (
                &eventbridge::ERRORS,
                400,
                "ValidationException",
                "Total size of the entries in the request is over the limit.",
                Oversized,
            ),
            (&lambda::ERRORS, 429, "TooManyRequestsException", "", Throttled),
            (&lambda::ERRORS, 413, "RequestTooLargeException", "", Oversized),
            (&BUCKET_ERRORS, 503, "SlowDown", "", Throttled),
            (&BUCKET_ERRORS, 400, "KeyTooLongError", "", Configuration),
        ];
        for (known, status, code, message, cause) in cases {
            assert_eq!(Fault::of_call(known, status, code, message).cause, cause, "{code} {message}");
        }
    }

    #[test]
    fn entries_are_sorted() {
        let cases = [
            (&sqs::ERRORS, "InternalError", "", Some(false), Transient),
            (&sqs::ERRORS, "InvalidMessageContents", "", Some(true), Record),
            (
                &sqs::ERRORS,
                "InvalidParameterValue",
                "The request must contain the parameter MessageGroupId",
                Some(true),
                Configuration,
            ),
            (&sqs::ERRORS, "AccessDenied", "", Some(true), Configuration),
            (&sqs::ERRORS, "InvalidParameterValue", "Something that nobody has seen yet", Some(true), Configuration),
            (
                &sns::ERRORS,
                "InvalidParameter",
                "Invalid parameter: Message has an invalid character",
                Some(true),
                Record,
            ),
            (&sns::ERRORS, "KMSDisabled", "", Some(true), Configuration),
            (&eventbridge::ERRORS, "ThrottlingException", "", None, Throttled),
            (&eventbridge::ERRORS, "InternalFailure", "", None, Transient),
            (&eventbridge::ERRORS, "MalformedDetail", "", None, Record),
            (&eventbridge::ERRORS, "NotAuthorizedForSourceException", "", None, Configuration),
        ];
        for (known, code, message, senders_fault, cause) in cases {
            assert_eq!(Fault::of_entry(known, code, message, senders_fault).cause, cause, "{code}");
        }
    }

    #[test]
    fn the_log_gets_the_remedy_and_no_item_contents() {
        assert!(Fault::of_call(&sqs::ERRORS, 403, "AccessDenied", "no").to_string().contains("typestamp policy"));
        for message in ["bad value: secret", "Nesting Levels have exceeded supported limits under secret"] {
            let refused = Fault::of_call(&TABLE_ERRORS, 400, "ValidationException", message);
            assert!(!refused.to_string().contains("secret") && refused.in_full().contains("secret"));
        }
        let disabled = Fault::of_call(&TABLE_ERRORS, 400, "ValidationException", "KMS key disabled error: arn:key");
        assert!(disabled.to_string().contains("enable the KMS key") && disabled.to_string().contains("arn:key"));
    }
}
