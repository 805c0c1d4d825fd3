//! The puts and updates inside a request's body. Editing that, and not the parameters, spares botocore the work of
//! checking and serialising our part. The body stays text, and what we do not edit is copied.

use std::borrow::Cow;

use typestamp_core::attach::{self, Call, Edit, Step, WriteRequest};
use typestamp_core::item::{Scanner, write_string};
use typestamp_core::rules::Rules;

/// A put or an update, as a slice of the body. `None` keeps the place of another action, since a cancellation gives
/// its reasons by position.
type Action<'b> = Option<(&'b str, WriteRequest<'b>)>;

fn each_member<'j>(object: &'j str, mut visit: impl FnMut(&str, &'j str)) -> Option<()> {
    Scanner::new(object).object(|scanner, name| scanner.any().map(|value| visit(name, value))).ok()
}

fn elements(list: &str) -> Option<Vec<&str>> {
    let mut elements = Vec::new();
    Scanner::new(list).array(|scanner| scanner.any().map(|element| elements.push(element))).ok()?;
    Some(elements)
}

fn actions_in<'b>(operation: &str, body: &'b str) -> Option<Vec<Action<'b>>> {
    let read = |write: &'b str| Some((write, serde_json::from_str::<WriteRequest<'_>>(write).ok()?));
    let read_member =
        |action: &'b str, names: &[&str]| match names.iter().find_map(|name| Scanner::member_of(action, name)) {
            Some(write) => read(write).map(Some),
            None => Some(None),
        };
    match operation {
        "BatchWriteItem" => {
            let (mut tables, mut actions) = (Vec::new(), Vec::new());
            each_member(Scanner::member_of(body, "RequestItems")?, |table, list| {
                tables.push((table.to_owned(), list))
            })?;
            for (table, list) in tables {
                for action in elements(list)? {
                    let put = read_member(action, &["PutRequest"])?;
                    actions.push(put.map(|(text, put)| (text, put.to_table(Cow::from(table.clone())))));
                }
            }
            Some(actions)
        }
        "TransactWriteItems" => {
            let actions = elements(Scanner::member_of(body, "TransactItems")?)?;
            actions.into_iter().map(|action| read_member(action, &["Put", "Update"])).collect()
        }
        _ => Some(vec![Some(read(body)?)]),
    }
}

/// An object that is open for more members.
struct OpenObject<'o>(&'o mut String);

impl OpenObject<'_> {
    fn add(&mut self, name: &str, value: &str) {
        if !self.0.ends_with('{') {
            self.0.push(',');
        }
        write_string(self.0, name);
        self.0.extend([":", value]);
    }
}

/// Writes the members of `new`, and those of `old` that it lacks and that `keeps` passes.
fn write_merged(out: &mut String, old: &str, new: &str, keeps: impl Fn(&str) -> bool) -> Option<()> {
    out.push_str(new.strip_suffix('}')?);
    let mut replaced = Vec::new();
    each_member(new, |name, _| replaced.push(name.to_owned()))?;
    each_member(old, |name, value| {
        if keeps(name) && !replaced.iter().any(|own| own == name) {
            OpenObject(out).add(name, value);
        }
    })
}

fn write_edited(out: &mut String, write: &str, edit: &Edit) -> Option<()> {
    let members = edit.members.as_ref().map_or(Some("{}".into()), |members| serde_json::to_string(members).ok())?;
    write_merged(out, write, &members, |name| name != edit.within)?;
    let (mut within, old) = (String::with_capacity(write.len()), Scanner::member_of(write, edit.within));
    write_merged(&mut within, old.unwrap_or("{}"), edit.set.get(), |name| !edit.remove.iter().any(|own| own == name))?;
    if within != "{" {
        OpenObject(out).add(edit.within, &(within + "}"));
    }
    out.push('}');
    Some(())
}

/// `call` is the JSON of a [`Call`] without its writes. Gives the step, the attributes to hide, and any edited body.
pub fn plan(rules: &Rules, operation: &str, body: &[u8], call: &str) -> Option<(Step, Vec<String>, Option<String>)> {
    let body = str::from_utf8(body).ok()?;
    let (texts, writes): (Vec<_>, _) = actions_in(operation, body)?.into_iter().map(Option::unwrap_or_default).unzip();
    let mut step = attach::step(rules, Call { writes, ..serde_json::from_str(call).ok()? });
    let (edits, mut hidden) = (std::mem::take(&mut step.edits), Vec::new());
    if edits.is_empty() {
        return Some((step, hidden, None));
    }
    let (mut edited, mut copied) = (String::with_capacity(body.len() + 1024), 0);
    for (mut edit, write) in edits.into_iter().zip(texts).filter_map(|(edit, write)| Some((edit?, write))) {
        let start = write.as_ptr().addr() - body.as_ptr().addr();
        edited.push_str(&body[copied..start]);
        write_edited(&mut edited, write, &edit)?;
        hidden.append(&mut edit.hide);
        copied = start + write.len();
    }
    Some((step, hidden, Some(edited + &body[copied..])))
}
