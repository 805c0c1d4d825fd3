//! Which routes take a change.

use smallvec::SmallVec;

use super::{Change, Classified, Diff, Op};
use crate::decide::Finding;
use crate::item::Path;
use crate::rules::Rules;

/// The positions of the routes that take a change, each once.
pub fn routes_for(
    rules: &Rules,
    change: &Change<'_>,
    diff: &Diff<'_>,
    images: [Option<Classified<'_, '_, '_>>; 2],
) -> SmallVec<[usize; 4]> {
    let mut taken = SmallVec::new();
    if diff.silent {
        return taken;
    }
    let is_listed = |name: &str| diff.changed.iter().any(|changed| changed == name);
    let did_change = |name: &str| {
        is_listed(name)
            || (Path::nested(name).is_some_and(|path| is_listed(path.root)) && reads_differently(images, name))
    };
    for (image, class) in images.into_iter().flatten().filter(|(_, class)| !class.findings.has(Finding::Ignored)) {
        for &position in rules.routes_taking(class.slot(rules)) {
            let route = &rules.routes[position];
            let watches_nothing = change.op != Op::Modify || route.changed.is_empty();
            if !taken.contains(&position)
                && route.on.contains(&change.op)
                && (watches_nothing || diff.retyped || route.changed.iter().any(|name| did_change(name)))
                && route.when.as_ref().is_none_or(|when| when.holds(image))
            {
                taken.push(position);
            }
        }
    }
    taken
}

fn reads_differently(images: [Option<Classified<'_, '_, '_>>; 2], name: &str) -> bool {
    match images.map(|image| image?.0.read(name)) {
        [Some(new), Some(old)] => !new.same_as(old),
        [new, old] => new.is_some() != old.is_some(),
    }
}
