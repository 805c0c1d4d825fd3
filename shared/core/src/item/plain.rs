//! To and from plain JSON, with numbers kept digit for digit.

use super::scan::MAX_NESTING;
use super::{Decimal, Item, Kind, Malformed, Scanner, Value, write_joined, write_string};

impl Item<'_> {
    /// Sets become arrays and binary stays base64.
    pub fn write_plain(&self, out: &mut String) {
        write_joined(out, ['{', '}'], &self.attributes, |out, attribute| {
            write_string(out, &attribute.name);
            out.push(':');
            attribute.value.write_plain(out);
        });
    }
}

impl Value<'_> {
    pub fn write_plain(self, out: &mut String) {
        match self.kind {
            Kind::S | Kind::B | Kind::Bool => out.push_str(self.body),
            Kind::Null => out.push_str("null"),
            Kind::N => {
                // DynamoDB also takes `+1` and `.5`, which JSON does not.
                let digits = self.unquoted();
                let is_json = Scanner::new(&digits).any() == Ok(&digits);
                out.push_str(&if is_json { digits } else { super::number::canonical(digits) });
            }
            Kind::M => self.map().iter().for_each(|map| map.write_plain(out)),
            Kind::L | Kind::Ss | Kind::Ns | Kind::Bs => {
                write_joined(out, ['[', ']'], self.members(), |out, member| member.write_plain(out));
            }
        }
    }
}

/// DynamoDB JSON, on one line, for a plain JSON object.
pub fn from_plain(json: &str) -> Result<String, Malformed> {
    let (mut scanner, mut out) = (Scanner::new(json), String::with_capacity(json.len() * 2));
    write_typed_members(&mut scanner, &mut out, 0)?;
    scanner.end()?;
    Ok(out)
}

fn write_typed_members(scanner: &mut Scanner<'_>, out: &mut String, depth: usize) -> Result<(), Malformed> {
    out.push('{');
    scanner.object(|scanner, name| {
        if !out.ends_with('{') {
            out.push(',');
        }
        write_string(out, name);
        out.push(':');
        write_typed(scanner, out, depth + 1)
    })?;
    out.push('}');
    Ok(())
}

fn write_typed(scanner: &mut Scanner<'_>, out: &mut String, depth: usize) -> Result<(), Malformed> {
    if depth > MAX_NESTING {
        return Err(scanner.expected("at most 64 levels of nesting"));
    }
    match scanner.peek() {
        Some(b'{') => {
            out.push_str("{\"M\":");
            write_typed_members(scanner, out, depth)?;
        }
        Some(b'[') => {
            out.push_str("{\"L\":[");
            scanner.array(|scanner| {
                if !out.ends_with('[') {
                    out.push(',');
                }
                write_typed(scanner, out, depth + 1)
            })?;
            out.push(']');
        }
        Some(b'"') => out.extend(["{\"S\":", scanner.any()?]),
        _ => match scanner.any()? {
            "null" => out.push_str("{\"NULL\":true"),
            truth @ ("true" | "false") => out.extend(["{\"BOOL\":", truth]),
            digits if Decimal::is_valid(digits) => out.extend(["{\"N\":\"", digits, "\""]),
            _ => return Err(scanner.expected("a number that DynamoDB can hold")),
        },
    }
    out.push('}');
    Ok(())
}
