//! What `local` tells of, as a line of text or of JSON.

use serde::Serialize;
use serde_json::value::RawValue;
use typestamp_core::item::{Item, Scanner, from_plain};
use typestamp_core::process::{NOTHING_EARLIER, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::Change;
use typestamp_core::words::{brief, key_text};

use crate::output::changes_text;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Happening {
    Address { url: String, table: String },
    Write(Written),
    Repair(Written),
    Event(SentEvent),
    Stored { object: String },
    Rules { message: String },
    Stuck { message: String },
}

#[derive(Serialize)]
pub struct Written {
    op: &'static str,
    /// In DynamoDB JSON, like `set`.
    key: Box<RawValue>,
    set: Box<RawValue>,
    remove: Vec<String>,
    #[serde(skip)]
    words: String,
}

#[derive(Clone, Serialize)]
pub struct SentEvent {
    pub route: String,
    pub event: Box<RawValue>,
}

/// serde_json does not take every attribute name. Such JSON is shown as a string.
fn raw(json: String) -> Box<RawValue> {
    RawValue::from_string(json.clone()).or_else(|_| serde_json::value::to_raw_value(&json)).unwrap_or_default()
}

impl SentEvent {
    pub fn new(route: &str, body: String) -> Self {
        Self { route: route.to_owned(), event: raw(body) }
    }

    fn member(&self, path: &[&str]) -> &str {
        path.iter().try_fold(self.event.get(), |json, name| Scanner::member_of(json, name)).unwrap_or_default()
    }

    /// As in `Document.insert`.
    pub fn kind(&self) -> &str {
        self.member(&["type"]).trim_matches('"')
    }

    /// The local stream's numbers all have one length.
    pub fn sequence(&self) -> &str {
        self.member(&["data", "sequence"])
    }
}

impl Happening {
    /// A silent change that leaves the item right is a repair. Anything else is the application's write.
    pub fn of_change(rules: &Rules, change: &Change<'_>) -> Self {
        let mut written = Written {
            op: change.op.as_str(),
            key: raw(change.keys.json().to_owned()),
            set: raw(change.new.as_ref().map_or("{}", Item::json).to_owned()),
            remove: Vec::new(),
            words: String::new(),
        };
        let Some((new, old)) = change.new.as_ref().zip(change.old.as_ref()) else {
            let stamp =
                change.new.as_ref().and_then(|new| rules.table.discriminators.iter().find_map(|name| new.get(name)));
            let stored = stamp.map(|value| format!(" as {}", brief(value)));
            let could_be_typed = change.new.is_some() && !rules.table.discriminators.is_empty();
            let typed = if could_be_typed { stored.as_deref().unwrap_or(", untyped") } else { "" };
            return Self::Write(Written { words: format!("{}{typed}", written.op), ..written });
        };
        let (outcome, changed) = (process(rules, change.op, change.images(), NOTHING_EARLIER), new.changed_from(old));
        let set = changed.iter().filter_map(|name| Some(format!("{name}={}", brief(new.stored(name)?))));
        written.set = raw(new.project(changed.iter().map(AsRef::as_ref)));
        written.remove = changed.iter().filter(|name| new.stored(name).is_none()).map(ToString::to_string).collect();
        written.words = changes_text(set.collect(), written.remove.clone());
        let is_repair = outcome.diff.silent && !outcome.needs_a_repair() && !changed.is_empty();
        if is_repair { Self::Repair(written) } else { Self::Write(written) }
    }

    pub fn in_words(&self, rules: &Rules) -> Vec<String> {
        let line = |what: &str, key: &str, words: &str| {
            let typed = if Item::parse(key).is_ok() { key.to_owned() } else { from_plain(key).unwrap_or_default() };
            let key = Item::parse(&typed).map(|key| key_text(&key, rules.table.keys())).unwrap_or_default();
            vec![format!("  {what:<7} {key:<26} {words}")]
        };
        match self {
            Self::Address { url, table } => vec![
                format!("The table `{table}` is at {url}"),
                "Write to it with any SDK, any region and any credentials. It lives in memory until Ctrl-C.".to_owned(),
            ],
            Self::Write(written) => line("write", written.key.get(), &written.words),
            Self::Repair(written) => line("repair", written.key.get(), &written.words),
            Self::Event(sent) => {
                line("event", sent.member(&["data", "keys"]), &format!("{} -> {}", sent.kind(), sent.route))
            }
            Self::Stored { object } => vec![format!("  stored  {object}")],
            Self::Rules { message } => format!("  rules   {message}").lines().map(str::to_owned).collect(),
            Self::Stuck { message } => vec![format!("  stuck   {message}; trying again")],
        }
    }
}
