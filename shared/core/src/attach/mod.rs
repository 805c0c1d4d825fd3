//! Makes an application's write do at once what the processor would do after it.
//!
//! A client calls [`step`] with the writes of one request. It does what the answer says, and calls again with what came of
//! that. So every language has the same decisions, and only the I/O is its own.
//!
//! # Guarantees
//! - The edited request has the caller's effect, followed by the processor's repair.
//! - Where that cannot be had, the caller's own request is sent, and the stream repairs it.
//! - A request is sent again only after DynamoDB has refused it.
//!
//! # Speed
//! A client comes here with cold caches, so a call costs by how much code it touches. That is why some small functions
//! are never inlined.

mod condition;
mod edit;
mod effects;
mod known_item;
mod outline;
mod plan;
mod prepared;
mod request;
mod skeleton;
mod spelling;
mod unread_item;
mod update;
mod update_expression;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::ask::{Facts, Operation, Question, as_members};
use crate::expression::{Part, Placeholders};
use crate::item::Item;
use crate::rules::Rules;
use plan::Unplanned;
use update::Update;

pub use edit::{Edit, UpdateMembers};
pub use prepared::{EditedUpdate, PreparedUpdates};
pub use request::WriteRequest;

const MAX_TRIES: u32 = 3;
const CONDITION_FAILED: &str = "ConditionalCheckFailed";
/// What our edits can cause. DynamoDB has then written nothing, and the caller's own request may pass.
const REFUSALS: [&str; 5] =
    ["Validation", "AccessDenied", "ItemCollectionSizeLimitExceeded", "RequestEntityTooLarge", "Serialization"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Call<'a> {
    #[serde(borrow)]
    pub table: Cow<'a, str>,
    /// One for each action of the request, in its order.
    #[serde(borrow)]
    pub writes: Vec<WriteRequest<'a>>,
    /// With the caller's own `ClientRequestToken`, a transaction must be the same each time.
    pub has_token: bool,
    pub facts: Option<Cow<'a, Facts>>,
    /// From the last step.
    pub state: Option<State>,
    /// To that step's questions. Null is an error.
    #[serde(borrow)]
    pub answers: Option<Vec<Option<&'a RawValue>>>,
    /// The error that its edited request got.
    pub failure: Option<Failure>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Failure {
    code: Option<String>,
    item: Option<Box<RawValue>>,
    cancellation_reasons: Option<Vec<Failure>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    failed_tries: u32,
    /// Each open question, with the position of the write that it is for.
    asked: Vec<(Operation, usize)>,
    /// By write: its item each time that it was seen.
    seen: BTreeMap<usize, Vec<Option<Box<RawValue>>>>,
    unreadable: Vec<usize>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// If there are any, answer them and call again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// If this is set, the error is the caller's. Take the item out of it at these positions, and pass it on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fail_without_items: Option<Vec<usize>>,
    /// Or else send the request with these edits, one for each write. With none, its outcome is final.
    pub edits: Vec<Option<Edit>>,
    /// How many of its writes are then right, and how many the stream must repair.
    pub repaired: usize,
    pub left_to_stream: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// If it has learnt any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<Facts>,
}

/// A write with its edit.
struct Edited {
    edit: Edit,
    repairs: bool,
    /// Whether our condition holds on the item that the failure gave.
    is_blameless: bool,
}

pub fn step(rules: &Rules, call: &Call<'_>) -> Step {
    let (mut state, mut facts) = (call.state.clone().unwrap_or_default(), call.facts.clone().unwrap_or_default());
    let has_learnt = state.take_answers(call.answers.as_deref().unwrap_or_default(), &mut facts);
    if let Some(last) =
        call.failure.as_ref().and_then(|failure| after_failure(rules, call, failure, &mut state, &facts))
    {
        return last;
    }
    let mut step = Step::default();
    for (position, write) in call.writes.iter().enumerate() {
        let edited = edit(rules, call, position, &state, &facts, None);
        match &edited {
            Ok(edited) => step.repaired += usize::from(edited.repairs),
            Err(Unplanned::AsItIs) => {}
            Err(Unplanned::ForTheStream) => step.left_to_stream += 1,
            Err(Unplanned::Needs(Operation::GetItem)) => {
                state.asked.push((Operation::GetItem, position));
                step.questions.push(read_of(rules, write));
            }
            Err(Unplanned::Needs(operation)) if state.asked.iter().any(|(asked, _)| asked == operation) => {}
            Err(Unplanned::Needs(operation)) => {
                state.asked.push((*operation, position));
                step.questions.push(Question::describe(*operation, &write.table_name));
            }
        }
        step.edits.push(edited.ok().map(|edited| edited.edit));
    }
    if !step.questions.is_empty() || step.edits.iter().all(Option::is_none) {
        step.edits.clear();
    }
    let has_state = !state.asked.is_empty() || !state.seen.is_empty() || !state.unreadable.is_empty();
    Step { state: has_state.then_some(state), facts: has_learnt.then(|| facts.into_owned()), ..step }
}

impl State {
    /// Returns whether a fact was among them.
    fn take_answers(&mut self, answers: &[Option<&RawValue>], facts: &mut Cow<'_, Facts>) -> bool {
        #[derive(Deserialize)]
        struct Found {
            #[serde(rename = "Item")]
            item: Option<Box<RawValue>>,
        }
        let mut has_learnt = false;
        for (number, (operation, position)) in std::mem::take(&mut self.asked).into_iter().enumerate() {
            let answer = answers.get(number).copied().flatten().map(RawValue::get);
            if operation != Operation::GetItem {
                facts.to_mut().learn(operation, answer);
                has_learnt = true;
            } else if let Some(Found { item }) = answer.and_then(|json| serde_json::from_str(json).ok()) {
                self.seen.entry(position).or_default().push(item);
            } else {
                self.unreadable.push(position);
            }
        }
        has_learnt
    }
}

/// The same knowledge always gives the same edit. So a failure is judged by planning the sent request once more.
fn edit(
    rules: &Rules,
    call: &Call<'_>,
    position: usize,
    state: &State,
    facts: &Facts,
    found: Option<&Item<'_>>,
) -> Result<Edited, Unplanned> {
    let write = &call.writes[position];
    if write.members.is_empty() || !write.is_to(&call.table) {
        return Err(Unplanned::AsItIs);
    } else if call.has_token || write.is_legacy() || write.is_malformed() || state.unreadable.contains(&position) {
        return Err(Unplanned::ForTheStream);
    }
    if let Some(item) = &write.item {
        let plan = known_item::plan_put(rules, item)?;
        plan.check(rules, facts)?;
        return Ok(Edited { edit: plan.as_put(item), repairs: true, is_blameless: true });
    }
    let update = Update::of(rules, write).ok_or(Unplanned::ForTheStream)?;
    let plan = match state.seen.get(&position) {
        Some(seen) => {
            let images: Result<Vec<_>, _> =
                seen.iter().map(|image| image.as_ref().map(|json| Item::parse(json.get())).transpose()).collect();
            known_item::plan_update(rules, &update, &images.map_err(|_| Unplanned::ForTheStream)?)?
        }
        None => unread_item::plan(rules, &update.effects, &update.applied_to(rules, update.key))?,
    };
    plan.check(rules, facts)?;
    let edit = plan.as_update(write, &update).ok_or(Unplanned::ForTheStream)?;
    Ok(Edited { edit, repairs: !plan.changes.is_empty(), is_blameless: plan.guard.holds_on(found) })
}

/// `None` if the request is to be planned again.
fn after_failure(rules: &Rules, call: &Call<'_>, failure: &Failure, state: &mut State, facts: &Facts) -> Option<Step> {
    let reasons = failure.cancellation_reasons.as_deref().unwrap_or(std::slice::from_ref(failure));
    let has_code = |reason: &Failure, start: &str| reason.code.as_ref().is_some_and(|code| code.starts_with(start));
    let mut gives_up = reasons.iter().chain([failure]).any(|reason| REFUSALS.iter().any(|code| has_code(reason, code)));
    let (mut edited_writes, mut lost_races, mut without_items) = (0, Vec::new(), Vec::new());
    for (position, write) in call.writes.iter().enumerate() {
        let reason = reasons.get(position).filter(|reason| has_code(reason, CONDITION_FAILED));
        let found = reason.and_then(|reason| reason.item.as_ref()).filter(|item| item.get() != "{}");
        let parsed = found.and_then(|item| Item::parse(item.get()).ok());
        let Ok(edited) = edit(rules, call, position, state, facts, parsed.as_ref()) else { continue };
        edited_writes += 1;
        if reason.is_none() || write.item.is_some() {
            continue;
        } else if !edited.is_blameless {
            lost_races.push((position, found.cloned()));
        } else if write.condition_expression.is_none() {
            // Ours failed, though the item says otherwise. So DynamoDB has not given the item.
            gives_up = true;
        } else if !write.asks_for_the_item_on_failure() {
            without_items.push(position);
        }
    }
    state.failed_tries += 1;
    if gives_up || (!lost_races.is_empty() && state.failed_tries >= MAX_TRIES) {
        return Some(Step { left_to_stream: edited_writes, ..Step::default() });
    } else if lost_races.is_empty() {
        return Some(Step { fail_without_items: Some(without_items), ..Step::default() });
    }
    lost_races.into_iter().for_each(|(position, item)| state.seen.entry(position).or_default().push(item));
    None
}

fn read_of(rules: &Rules, write: &WriteRequest<'_>) -> Question {
    let (update, mut placeholders) = (Update::of(rules, write), Placeholders::with_prefix(""));
    let mut projection = String::new();
    for name in update.iter().flat_map(|update| update.inputs(rules)) {
        let form = if projection.is_empty() { "?" } else { ",?" };
        placeholders.write(&mut projection, form, &[Part::name(name)]);
    }
    let request = json!({
        "TableName": write.table_name,
        "Key": write.key.as_ref().and_then(|key| serde_json::from_str::<Value>(key.json()).ok()),
        "ConsistentRead": true,
        "ProjectionExpression": projection,
        "ExpressionAttributeNames": as_members(&placeholders).0,
    });
    Question { operation: Operation::GetItem, request, may_fail: true }
}
