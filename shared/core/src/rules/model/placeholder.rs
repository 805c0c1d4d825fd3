//! The braces that patterns and key templates share.

use crate::rules::problem::Mistake;

pub(crate) enum Piece<'t> {
    Literal(String),
    /// The text between a pair of braces, and the offset of the opening one.
    Placeholder(&'t str, usize),
}

pub(crate) fn split(text: &str) -> Result<Vec<Piece<'_>>, Mistake> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some(next) = rest.chars().next() {
        let offset = text.len() - rest.len();
        let is_doubled = rest.starts_with("{{") || rest.starts_with("}}");
        if next == '{' && !is_doubled {
            let unclosed =
                || Mistake::new(offset, "this `{` is never closed", "close it with `}`, or write `{{` for a brace");
            let end = closing_brace(rest).ok_or_else(unclosed)?;
            pieces.push(Piece::Placeholder(&rest[1..end], offset));
            rest = &rest[end + 1..];
            continue;
        }
        if next == '}' && !is_doubled {
            return Err(Mistake::new(offset, "this `}` closes nothing", "write `}}` for a brace"));
        }
        match pieces.last_mut() {
            Some(Piece::Literal(literal)) => literal.push(next),
            _ => pieces.push(Piece::Literal(next.into())),
        }
        rest = &rest[next.len_utf8() + usize::from(is_doubled)..];
    }
    Ok(pieces)
}

/// Inner braces nest, as in `{day:\d{4}}`; one behind a backslash does not count.
fn closing_brace(text: &str) -> Option<usize> {
    let (mut depth, mut bytes) = (0usize, text.bytes().enumerate());
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(offset),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Marks such as `?`, `*`, `=` and `[` are refused, so that the language can give them a meaning later.
pub(crate) fn is_name(name: &str) -> bool {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-.#@/ ".contains(letter);
    !name.is_empty() && name.trim() == name && name.chars().all(is_plain)
}
