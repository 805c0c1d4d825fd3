//! What a replay wants of one stored object, and whether that leaves the object finished.

use typestamp_engine::quarantine::Stage;

/// In both fields, `None` is every stage.
pub struct ReplayScope {
    /// The stage that the object was stored for.
    pub stored_for: Option<Stage>,
    /// The stage that this run is limited to.
    pub only: Option<Stage>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    /// For good: no later run opens the object again.
    Finished,
    /// Stages that this run did not ask for are still open.
    Open,
    Left(String),
}

impl ReplayScope {
    pub fn wants(&self, stage: &Stage) -> bool {
        // A record that still cannot be read may hide work for any stage.
        self.is_asked_for()
            && (*stage == Stage::Decode || [&self.stored_for, &self.only].into_iter().flatten().all(|one| one == stage))
    }

    pub fn ending(&self, did_any: bool, failure: Option<String>) -> Ending {
        match (failure, &self.stored_for) {
            (Some(reason), _) => Ending::Left(reason),
            _ if !self.is_asked_for() => Ending::Open,
            (None, Some(Stage::Route(name))) if !did_any => Ending::Left(format!(
                "these rules do not send it to the route `{name}`; replay with the earlier rules, or delete it"
            )),
            (None, None) if self.only.is_some() => Ending::Open,
            (None, _) => Ending::Finished,
        }
    }

    fn is_asked_for(&self) -> bool {
        self.stored_for.as_ref().zip(self.only.as_ref()).is_none_or(|(stored_for, only)| stored_for == only)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stage(letter: char) -> Option<Stage> {
        match letter {
            '*' => None,
            'd' => Some(Stage::Decode),
            'r' => Some(Stage::Repair),
            route => Some(Stage::Route(route.into())),
        }
    }

    #[test]
    fn an_object_is_finished_only_once_all_that_it_holds_was_asked_for() {
        let cases = [
            ('*', '*', "drab", Ending::Finished),
            ('*', 'a', "da", Ending::Open),
            ('r', '*', "dr", Ending::Finished),
            ('r', 'a', "", Ending::Open),
            ('a', '*', "da", Ending::Finished),
            ('a', 'a', "da", Ending::Finished),
            ('a', 'b', "", Ending::Open),
        ];
        for (stored_for, only, wanted, ending) in cases {
            let scope = ReplayScope { stored_for: stage(stored_for), only: stage(only) };
            let found: String = "drab".chars().filter(|&letter| scope.wants(&stage(letter).unwrap())).collect();
            assert_eq!((&*found, scope.ending(!wanted.is_empty(), None)), (wanted, ending), "{stored_for} {only}");
            assert_eq!(scope.ending(true, Some("down".into())), Ending::Left("down".into()));
        }
    }

    #[test]
    fn an_event_that_its_route_no_longer_takes_is_not_written_off() {
        assert!(matches!(ReplayScope { stored_for: stage('a'), only: None }.ending(false, None), Ending::Left(_)));
    }
}
