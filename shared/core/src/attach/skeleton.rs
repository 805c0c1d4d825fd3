//! The JSON of an update, with holes for its key and its values.

use super::request::WriteRequest;
use crate::item::{Item, Scanner};

#[derive(Clone, Copy)]
enum Hole {
    Key,
    Values,
}

pub(super) struct Skeleton {
    /// Each hole, after the text that comes before it.
    holes: Vec<(String, Hole)>,
    end: String,
}

impl Skeleton {
    pub fn of(write: &WriteRequest<'_>) -> Self {
        let (json, mut holes, mut copied) = (write.json(), Vec::new(), 0);
        let start_of = |item: &Item<'_>| item.json().as_ptr().addr() - json.as_ptr().addr();
        let keys = write.key.iter().map(|key| (key, Hole::Key));
        let mut items = Vec::from_iter(keys.chain(write.values.iter().map(|values| (values, Hole::Values))));
        items.sort_by_key(|(item, _)| start_of(item));
        for (item, hole) in items {
            holes.push((json[copied..start_of(item)].to_owned(), hole));
            copied = start_of(item) + item.json().len();
        }
        Self { holes, end: json[copied..].to_owned() }
    }

    /// The key and any values of an update that differs in nothing else.
    pub fn read<'j>(&self, json: &'j str) -> Option<(Item<'j>, Option<Item<'j>>)> {
        let (mut rest, mut key, mut values) = (json, None, None);
        for (before, hole) in &self.holes {
            let mut scanner = Scanner::new(rest.strip_prefix(before.as_str())?);
            *match hole {
                Hole::Key => &mut key,
                Hole::Values => &mut values,
            } = Some(scanner.item().ok()?);
            rest = scanner.rest();
        }
        (rest == self.end).then_some((key?, values))
    }

    pub fn filled(&self, key: &str, values: &str) -> String {
        let text_bytes: usize = self.holes.iter().map(|(before, _)| before.len()).sum();
        let mut json = String::with_capacity(text_bytes + key.len() + values.len() + self.end.len());
        for (before, hole) in &self.holes {
            json.push_str(before);
            json.push_str(if matches!(hole, Hole::Key) { key } else { values });
        }
        json + &self.end
    }
}
