//! What the tests share: programs, servers and tables, all on loopback.

mod aws;
mod function;
mod items;
mod local;
mod program;
mod stub;

pub use aws::{Aws, Table};
pub use function::{Extensions, Function, total};
pub use items::{DOCS, definition, doc, from_base64, record, typed};
pub use local::Local;
pub use program::{Output, Running, Sandbox, repository};
pub use stub::{Reply, Request, Stub};
