//! Merges the pages of many Queries in order. A span is read only once it can hold the next item.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use serde_json::Value;

use super::comparable::{Comparable, value_of};
use super::spans::Span;

const QUERIES_AT_ONCE: usize = 32;
/// Where a filter leaves few items, pages grow up to this.
const MAX_PAGE_ITEMS: usize = 1_000;

/// One attribute of a sort key, in the direction of reading.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Directed {
    Forward(Comparable),
    Backward(Reverse<Comparable>),
}

/// A place in the merged order. One that is cut short lies before all that start so.
type Place = Vec<Directed>;

/// An item that meets `where`.
pub(super) struct Found {
    pub position: Vec<Comparable>,
    pub json: String,
}

/// One span, as far as it has been read.
pub(super) struct Reader {
    /// Decides between equal sort keys.
    pub number: usize,
    pub span: Span,
    /// `ExclusiveStartKey`.
    pub after: Option<Value>,
    /// `Limit` of its last Query.
    pub page_items: Option<usize>,
    /// Of the last item that it has read, whether or not that met `where`.
    pub reached: Option<Vec<Comparable>>,
    pub found: VecDeque<Found>,
    pub is_done: bool,
    pub has_passed_over_items: bool,
}

impl Reader {
    pub fn new(number: usize, span: Span) -> Self {
        Self {
            number,
            span,
            after: None,
            page_items: None,
            reached: None,
            found: VecDeque::new(),
            is_done: false,
            has_passed_over_items: false,
        }
    }
}

pub(super) struct Merge {
    pub readers: Vec<Reader>,
    is_reversed: bool,
    limit: Option<usize>,
    sharing: usize,
    /// How many spans it opens before they can hold the next item.
    ahead: usize,
    /// In the last round of Queries.
    pub has_read_nothing: bool,
    /// Each reader that may have more: the earliest place of its next item, its number, and its position in `readers`.
    queue: BTreeSet<(Place, usize, usize)>,
    /// Each with its reader's number.
    pub page: Vec<(usize, String)>,
}

impl Merge {
    pub fn new(readers: Vec<Reader>, is_reversed: bool, limit: Option<usize>) -> Self {
        let mut merge = Self {
            readers,
            is_reversed,
            limit,
            sharing: 1,
            ahead: 0,
            has_read_nothing: false,
            queue: BTreeSet::new(),
            page: Vec::new(),
        };
        (0..merge.readers.len()).for_each(|at| merge.enqueue(at));
        merge
    }

    pub fn may_have_more(&self) -> bool {
        !self.queue.is_empty()
    }

    fn place<'v>(&self, values: impl IntoIterator<Item = &'v Comparable>) -> Place {
        let directed = |value: &Comparable| {
            if self.is_reversed { Directed::Backward(Reverse(value.clone())) } else { Directed::Forward(value.clone()) }
        };
        values.into_iter().map(directed).collect()
    }

    /// For a reader that is new, or whose page has been taken in.
    pub fn enqueue(&mut self, at: usize) {
        let reader = &self.readers[at];
        let place = match reader.found.front().map(|next| &next.position).or(reader.reached.as_ref()) {
            _ if reader.is_done && reader.found.is_empty() => return,
            Some(position) => self.place(position),
            None => self.place(reader.span.equal.iter().chain(value_of(if self.is_reversed {
                &reader.span.range.1
            } else {
                &reader.span.range.0
            }))),
        };
        self.queue.insert((place, reader.number, at));
    }

    /// Fills the page as far as it can. Returns the readers whose next page it needs, and none once the page is whole.
    pub fn advance(&mut self) -> Vec<usize> {
        while self.limit.is_none_or(|limit| self.page.len() < limit) {
            let Some(&(_, number, at)) = self.queue.first() else { break };
            let Some(found) = self.readers[at].found.pop_front() else { return self.take_those_to_read() };
            self.page.push((number, found.json));
            self.queue.pop_first();
            self.enqueue(at);
        }
        Vec::new()
    }

    fn take_those_to_read(&mut self) -> Vec<usize> {
        let Some((start, ..)) = self.queue.first() else { return Vec::new() };
        let is_unread = |(_, _, at): &&(Place, usize, usize)| self.readers[*at].found.is_empty();
        let sharing = self.queue.iter().take_while(|entry| is_unread(entry) && entry.0 == *start).count();
        // Across empty buckets, each round looks twice as far ahead.
        self.ahead = if self.has_read_nothing { (2 * self.ahead).max(1) } else { 0 };
        let taken = match self.limit {
            Some(_) => Vec::from_iter(
                self.queue.iter().take_while(is_unread).take((sharing + self.ahead).min(QUERIES_AT_ONCE)).cloned(),
            ),
            None => Vec::from_iter(self.queue.iter().filter(is_unread).take(QUERIES_AT_ONCE).cloned()),
        };
        (self.ahead, self.has_read_nothing) = (self.ahead.min(QUERIES_AT_ONCE), true);
        // One more than the page needs shows whether anything follows.
        let wanted = self.limit.map(|limit| (limit - self.page.len()).saturating_add(1));
        // Spans that overlap share the page, also where it takes several rounds to open them all.
        self.sharing = self.sharing.max(sharing);
        for (rank, entry) in taken.iter().enumerate() {
            self.queue.remove(entry);
            let reader = &mut self.readers[entry.2];
            reader.page_items = wanted.map(|wanted| match reader.page_items {
                // One item shows whether a span that lies ahead is empty.
                _ if rank >= sharing => 1,
                None | Some(1) => wanted.min(wanted.saturating_mul(3) / self.sharing + 2),
                Some(last) if reader.has_passed_over_items => last.saturating_mul(2).min(MAX_PAGE_ITEMS.max(wanted)),
                Some(last) => last.saturating_mul(2).min(wanted),
            });
        }
        taken.into_iter().map(|(_, _, at)| at).collect()
    }
}
