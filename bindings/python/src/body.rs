//! The puts and updates inside a request's body. Editing that, and not the parameters, spares botocore the work of
//! checking and serialising our part. The body stays text, and what we do not edit is copied.

use typestamp_core::attach::{Edit, WriteRequest};
use typestamp_core::item::{Malformed, Scanner};

/// Another action is an empty write. It keeps its place, since a cancellation gives its reasons by position.
pub fn writes_in<'b>(operation: &str, body: &'b str) -> Result<Vec<WriteRequest<'b>>, Malformed> {
    let (scanner, mut writes) = (&mut Scanner::new(body), Vec::new());
    match operation {
        "BatchWriteItem" => in_member(scanner, &["RequestItems"], |scanner| {
            scanner.object(|scanner, table| {
                scanner.array(|scanner| write_of_action(scanner).map(|write| writes.push(write.to_table(table))))
            })
        }),
        "TransactWriteItems" => in_member(scanner, &["TransactItems"], |scanner| {
            scanner.array(|scanner| write_of_action(scanner).map(|write| writes.push(write)))
        }),
        _ => return Ok(vec![WriteRequest::scan(scanner)?]),
    }?;
    Ok(writes)
}

fn write_of_action<'b>(scanner: &mut Scanner<'b>) -> Result<WriteRequest<'b>, Malformed> {
    let mut write = WriteRequest::default();
    in_member(scanner, &["PutRequest", "Put", "Update"], |scanner| WriteRequest::scan(scanner).map(|own| write = own))?;
    Ok(write)
}

fn in_member<'b>(
    scanner: &mut Scanner<'b>,
    wanted: &[&str],
    mut read: impl FnMut(&mut Scanner<'b>) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    scanner.object(|scanner, name| if wanted.contains(&name) { read(scanner) } else { scanner.any().map(drop) })
}

/// `writes` are those that [`writes_in`] found in this body.
pub fn edited(body: &str, writes: &[WriteRequest<'_>], edits: &[Option<Edit>]) -> String {
    let (mut edited, mut copied) = (String::new(), 0);
    for (write, edit) in writes.iter().zip(edits) {
        let Some(new) = edit.as_ref().map(|edit| edit.applied_to(write)) else { continue };
        if write.json().len() == body.len() {
            return new;
        }
        let start = write.json().as_ptr().addr() - body.as_ptr().addr();
        edited.extend([&body[copied..start], &new]);
        copied = start + write.json().len();
    }
    edited + &body[copied..]
}
