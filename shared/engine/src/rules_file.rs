//! Reads a rules file.

use std::fs::File;
use std::io::{self, ErrorKind, Read as _};
use std::path::Path;

use typestamp_core::rules::{MAX_FILE_BYTES, Rules, RulesError};

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read the rules file {origin}: {cause}; {}", remedy_for(cause))]
    Unreadable { origin: String, cause: io::Error },
    #[error(transparent)]
    Invalid(#[from] RulesError),
}

fn remedy_for(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::InvalidData => "save it as UTF-8",
        _ => "name it with --rules (TYPESTAMP_RULES in a function), or draft one with `typestamp infer`",
    }
}

pub fn load_rules(path: &Path) -> Result<Rules, LoadError> {
    let origin = path.display().to_string();
    let unreadable = |cause| LoadError::Unreadable { origin: origin.clone(), cause };
    // Room for a byte order mark. Whatever goes past that is refused whole, and never parsed cut short.
    let most = MAX_FILE_BYTES + '\u{feff}'.len_utf8();
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    if bytes.len() > most {
        return Err(RulesError::TooLarge { origin }.into());
    }
    Ok(Rules::parse(&io::read_to_string(&bytes[..]).map_err(unreadable)?, &origin)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "[table]\npartition_key = 'PK'\n";

    #[test]
    fn a_file_over_the_limit_is_never_read_cut_short() {
        let (file, last) = (tempfile::NamedTempFile::new().unwrap(), "\n[types.A]\n");
        let load = |padding: &str, bytes: usize| {
            let comment = padding.repeat((bytes - TABLE.len() - last.len()) / padding.len());
            std::fs::write(&file, format!("\u{feff}{TABLE}{comment}{last}")).unwrap();
            load_rules(file.path())
        };
        assert_eq!(load("#", MAX_FILE_BYTES).unwrap().types.len(), 1);
        for (padding, bytes) in
            [("#", MAX_FILE_BYTES + 1), ("#", MAX_FILE_BYTES + last.len()), ("#語", 2 * MAX_FILE_BYTES)]
        {
            assert!(
                matches!(load(padding, bytes), Err(LoadError::Invalid(RulesError::TooLarge { .. }))),
                "{bytes} bytes"
            );
        }
    }

    #[test]
    fn a_route_is_held_to_its_targets_limits() {
        let route = |settings: &str| Rules::parse(&format!("{TABLE}[[routes]]\nname = 'r'\n{settings}"), "rules");
        let refusals = [
            ("to = { sqs = 'search' }", "rules:5:15", "queue's URL"),
            ("to = { sns = 'arn:x' }\nmax_bytes = 2000000", "rules:6:13", "1048576"),
            ("to = { eventbridge = 'arn:aws:events:r:1:event-busv2/b' }", "rules:5:23", "v2 buses"),
            ("to = { lambda = '' }", "rules:5:18", "the target's name"),
        ];
        for (settings, place, remedy) in refusals {
            let refusal = route(settings).unwrap_err().to_string();
            assert!(refusal.contains(place) && refusal.contains(remedy), "{refusal}");
        }
        assert_eq!(route("to = { sns = 'arn:x' }").unwrap().routes[0].max_bytes, 256 << 10);
        let by_variable = route("to = { sqs = '${QUEUE}' }").unwrap();
        assert!(by_variable.routes[0].address(&|_| Some("arn:aws:sqs".into())).unwrap_err().contains("queue's URL"));
    }
}
