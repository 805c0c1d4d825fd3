//! One pass over DynamoDB JSON that checks it and notes where things are.
//!
//! serde_json cannot give both an object's text and its members in one pass, and this is the hot
//! path of every command. Whatever is not DynamoDB JSON is still left to serde_json, and `make fuzz` holds the two
//! against each other.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::{Attribute, Decimal, Item, Kind, Value};

/// DynamoDB stores 32 levels.
pub(super) const MAX_NESTING: usize = 64;

/// Where a text stops being what was asked for. It never quotes the text, so it is safe to log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected} at byte {offset}")]
pub struct Malformed {
    pub expected: &'static str,
    pub offset: usize,
}

type Scanned<T> = Result<T, Malformed>;

#[derive(Debug, Clone)]
pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// What has not been read yet.
    pub(crate) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn end(&mut self) -> Scanned<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end of the text")))
    }

    /// Calls `member` with each name of an object; `member` must consume the value.
    #[inline(always)]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &str) -> Scanned<()>) -> Scanned<()> {
        self.entries(|scanner, name| member(scanner, &name))
    }

    /// The same, for a caller that keeps the names.
    #[inline(always)]
    pub(crate) fn entries(&mut self, mut member: impl FnMut(&mut Self, Cow<'a, str>) -> Scanned<()>) -> Scanned<()> {
        self.object_members(|scanner| {
            let name = scanner.string()?;
            scanner.expect(b':', "`:`")?;
            member(scanner, name)
        })
    }

    /// Calls `element` at each element of an array; `element` must consume it.
    #[inline(always)]
    pub fn array(&mut self, element: impl FnMut(&mut Self) -> Scanned<()>) -> Scanned<()> {
        self.expect(b'[', "an array")?;
        self.until(b']', "`,` or `]`", element)
    }

    #[inline(always)]
    pub fn string(&mut self) -> Scanned<Cow<'a, str>> {
        let (escaped, quoted) = self.quoted()?;
        Ok(unquote(quoted, escaped))
    }

    /// The text of the next JSON value, whatever it is.
    pub fn any(&mut self) -> Scanned<&'a str> {
        if self.peek() == Some(b'"') {
            return Ok(self.quoted()?.1);
        }
        if let Some(digits) = self.whole_number() {
            return Ok(digits);
        }
        let length = |text: &str| {
            let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
            values.next()?.ok().map(|_| values.byte_offset())
        };
        // serde_json skips no object that starts with its own private name, though an item may have one.
        let (rest, private_name) = (&self.text[self.at..], "$serde_json::private::");
        let disguised = || rest.contains(private_name).then(|| rest.replace(private_name, "_serde_json::private::"));
        let length = length(rest).or_else(|| length(&disguised()?)).ok_or(self.expected("a JSON value"))?;
        self.at += length;
        Ok(&rest[..length])
    }

    /// Every stream record has two, and serde_json is slow to start.
    fn whole_number(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        let length = rest.bytes().position(|byte| !byte.is_ascii_digit())?;
        let is_whole = length > 0 && !rest.starts_with('0') && matches!(rest.as_bytes()[length], b',' | b'}');
        self.at += if is_whole { length } else { 0 };
        is_whole.then(|| &rest[..length])
    }

    /// The text of one member of a JSON object, after which no more text may follow.
    pub fn member_of(object: &'a str, wanted: &str) -> Option<&'a str> {
        let (mut scanner, mut found) = (Self::new(object), None);
        let scanned = scanner.object(|scanner, name| {
            found = Some(scanner.any()?).filter(|_| name == wanted).or(found);
            Ok(())
        });
        scanned.and_then(|()| scanner.end()).ok().and(found)
    }

    /// Consumes `null`, if that is next.
    pub fn null(&mut self) -> bool {
        self.peek() == Some(b'n') && self.literal("null")
    }

    /// What `read` returns, and the text that it consumed.
    #[inline(always)]
    pub(crate) fn spanned<T>(&mut self, read: impl FnOnce(&mut Self) -> Scanned<T>) -> Scanned<(T, &'a str)> {
        self.peek();
        let start = self.at;
        let result = read(self)?;
        Ok((result, &self.text[start..self.at]))
    }

    pub fn item(&mut self) -> Scanned<Item<'a>> {
        self.item_like(None)
    }

    /// An item that probably repeats most of `twin`. A repeated attribute was checked once already,
    /// so comparing its bytes is enough.
    pub(crate) fn item_like(&mut self, twin: Option<&Item<'a>>) -> Scanned<Item<'a>> {
        let known = twin.map_or(&[][..], |twin| &twin.attributes);
        let mut attributes = Vec::with_capacity(known.len().max(16));
        let ((), json) = self.spanned(|scanner| {
            scanner.object_members(|scanner| {
                attributes.push(match known.get(attributes.len()) {
                    Some(same) if scanner.literal(same.json) => same.clone(),
                    _ => scanner.attribute()?,
                });
                Ok(())
            })
        })?;
        Ok(Item { json, attributes })
    }

    pub fn expected(&self, expected: &'static str) -> Malformed {
        Malformed { expected, offset: self.at }
    }

    pub(super) fn members(&mut self, of: Kind) -> Scanned<Vec<Value<'a>>> {
        let mut members = Vec::new();
        self.array(|scanner| {
            members.push(match of.set_member() {
                Some(kind) => scanner.body(kind)?,
                None => scanner.value()?,
            });
            Ok(())
        })?;
        Ok(members)
    }

    #[inline(always)]
    fn attribute(&mut self) -> Scanned<Attribute<'a>> {
        let ((name, value), json) = self.spanned(|scanner| {
            let name = scanner.string()?;
            scanner.expect(b':', "`:`")?;
            Ok((name, scanner.value()?))
        })?;
        Ok(Attribute { name, value, json })
    }

    #[inline(always)]
    pub(super) fn value(&mut self) -> Scanned<Value<'a>> {
        let kind = self.open_value()?;
        let value = self.body(kind)?;
        self.close_value()?;
        Ok(value)
    }

    /// Through `spanned`, it would not be inlined.
    #[inline(always)]
    fn body(&mut self, kind: Kind) -> Scanned<Value<'a>> {
        self.peek();
        let start = self.at;
        let escaped = self.skip_body(kind, 0)?;
        Ok(Value { body: &self.text[start..self.at], kind, escaped })
    }

    /// Consumes `{"TAG":`.
    #[inline(always)]
    fn open_value(&mut self) -> Scanned<Kind> {
        const TYPED: &str = "a typed value such as {\"S\":\"text\"}";
        if let Some(&[b'{', b'"', letter, b'"', b':']) = self.text.as_bytes()[self.at..].first_chunk() {
            let kind = match letter {
                b'S' => Kind::S,
                b'N' => Kind::N,
                b'M' => Kind::M,
                b'L' => Kind::L,
                b'B' => Kind::B,
                _ => return Err(self.expected(TYPED)),
            };
            self.at += 5;
            return Ok(kind);
        }
        self.expect(b'{', TYPED)?;
        let kind = self.string().ok().and_then(|tag| tag.parse().ok()).ok_or(self.expected(TYPED))?;
        self.expect(b':', "`:`")?;
        Ok(kind)
    }

    #[inline(always)]
    fn close_value(&mut self) -> Scanned<()> {
        self.expect(b'}', "exactly one type tag in a value")
    }

    /// Returns whether the body is a string with escapes.
    #[inline(always)]
    fn skip_body(&mut self, kind: Kind, depth: usize) -> Scanned<bool> {
        match kind {
            Kind::S | Kind::B => self.skip_string(),
            Kind::N => self.skip_number(),
            Kind::Bool | Kind::Null => {
                self.peek();
                let found = self.literal("true") || self.literal("false");
                found.then_some(false).ok_or(self.expected("true or false"))
            }
            _ => self.skip_collection(kind, depth + 1).map(|()| false),
        }
    }

    fn skip_collection(&mut self, kind: Kind, depth: usize) -> Scanned<()> {
        if depth > MAX_NESTING {
            return Err(self.expected("at most 64 levels of nesting"));
        }
        match (kind, kind.set_member()) {
            (_, Some(member)) => self.array(|scanner| scanner.skip_body(member, depth).map(drop)),
            (Kind::L, _) => self.array(|scanner| scanner.skip_value(depth)),
            _ => self.object_members(|scanner| {
                scanner.skip_string()?;
                scanner.expect(b':', "`:`")?;
                scanner.skip_value(depth)
            }),
        }
    }

    #[inline(always)]
    fn skip_value(&mut self, depth: usize) -> Scanned<()> {
        let kind = self.open_value()?;
        self.skip_body(kind, depth)?;
        self.close_value()
    }

    #[inline(always)]
    fn skip_number(&mut self) -> Scanned<bool> {
        let (escaped, quoted) = self.quoted()?;
        let valid = Decimal::is_valid(&unquote(quoted, escaped));
        valid.then_some(escaped).ok_or(self.expected("a number that DynamoDB can hold"))
    }

    /// Whether the next string has escapes, and its text with the quotes. Through `spanned`, it would not be inlined.
    #[inline(always)]
    fn quoted(&mut self) -> Scanned<(bool, &'a str)> {
        self.peek();
        let start = self.at;
        let escaped = self.skip_string()?;
        Ok((escaped, &self.text[start..self.at]))
    }

    /// Returns whether the string has escapes.
    #[inline(always)]
    fn skip_string(&mut self) -> Scanned<bool> {
        self.expect(b'"', "a string")?;
        self.skip_plain_text();
        if self.text.as_bytes().get(self.at) == Some(&b'"') {
            self.at += 1;
            return Ok(false);
        }
        self.skip_escaped_text().map(|()| true)
    }

    /// Stops at a quote, a backslash, a control character or the end, testing eight bytes at a time.
    #[inline(always)]
    fn skip_plain_text(&mut self) {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
        let bytes = self.text.as_bytes();
        while let Some(chunk) = bytes[self.at..].first_chunk() {
            let word = u64::from_le_bytes(*chunk);
            let stops = below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1);
            if stops != 0 {
                self.at += stops.trailing_zeros() as usize / 8;
                return;
            }
            self.at += 8;
        }
        let is_plain = |byte: &&u8| **byte >= 0x20 && **byte != b'"' && **byte != b'\\';
        self.at += bytes[self.at..].iter().take_while(is_plain).count();
    }

    #[cold]
    fn skip_escaped_text(&mut self) -> Scanned<()> {
        loop {
            match self.text.as_bytes()[self.at..] {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(());
                }
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => self.at += 2,
                [b'\\', ..] => match self.code_unit() {
                    Some(..0xD800 | 0xE000..) => {}
                    Some(..0xDC00) if matches!(self.code_unit(), Some(0xDC00..0xE000)) => {}
                    _ => return Err(self.expected("a valid escape")),
                },
                _ => return Err(self.expected("a closing quote")),
            }
            self.skip_plain_text();
        }
    }

    /// Consumes `\uXXXX`.
    fn code_unit(&mut self) -> Option<u32> {
        let digits = self.text.get(self.at..self.at + 6)?.strip_prefix("\\u")?;
        let unit = digits.chars().try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?))?;
        self.at += 6;
        Some(unit)
    }

    #[inline(always)]
    fn object_members(&mut self, member: impl FnMut(&mut Self) -> Scanned<()>) -> Scanned<()> {
        self.expect(b'{', "an object")?;
        self.until(b'}', "`,` or `}`", member)
    }

    #[inline(always)]
    fn until(
        &mut self,
        close: u8,
        expected: &'static str,
        mut part: impl FnMut(&mut Self) -> Scanned<()>,
    ) -> Scanned<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            part(self)?;
            if !self.eat(b',') {
                return self.expect(close, expected);
            }
        }
    }

    #[inline(always)]
    fn literal(&mut self, text: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.text.as_bytes().get(self.at) == Some(&byte) || self.peek() == Some(byte);
        if found {
            self.at += 1;
        }
        found
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8, expected: &'static str) -> Scanned<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(expected)) }
    }
}

/// The content of a JSON string that the scanner has accepted.
#[inline(always)]
pub(super) fn unquote(quoted: &str, escaped: bool) -> Cow<'_, str> {
    if escaped {
        Cow::Owned(serde_json::from_str(quoted).unwrap_or_default())
    } else {
        Cow::Borrowed(&quoted[1..quoted.len() - 1])
    }
}
