//! What is wrong or doubtful in rules whose every section can be read.

mod conflicts;
mod overlap;
mod pairs;
mod route_warnings;
mod shared_keys;
mod warnings;

use crate::rules::model::Rules;
use crate::rules::syntax::Reader;

/// Refuses what could not run. [`Rules::warnings`] has what merely looks wrong.
pub(super) fn refuse_conflicts(reader: &mut Reader<'_>, rules: &Rules) {
    conflicts::check(reader, rules);
    shared_keys::check(reader, rules);
}
