use super::*;

const TABLE: &str = "[table]\npartition_key = \"PK\"\nsort_key = \"SK\"\ntype_field = \"T\"\n";
const DOC: &str = "[types.Doc]\nmatch = { PK = \"D#{id}\" }\n";

fn parse(source: &str) -> Result<Rules, RulesError> {
    Rules::parse(source, "rules.toml")
}

fn problems(source: &str) -> Vec<Problem> {
    match parse(source) {
        Err(RulesError::Refused(problems)) => problems,
        other => panic!("not refused: {source}\n{other:?}"),
    }
}

/// `marked` has a `»` where the one problem must point.
fn assert_points_at(marked: &str, found: impl Fn(&str) -> Vec<Problem>, says: &str) {
    let (before, _) = marked.split_once('»').unwrap();
    let place = (before.matches('\n').count() + 1, before.rsplit('\n').next().unwrap().chars().count() + 1);
    let found = found(&marked.replace('»', ""));
    assert_eq!(found.len(), 1, "{marked}\n{found:#?}");
    assert_eq!((found[0].line, found[0].column), place, "{}", found[0]);
    assert!(found[0].to_string().contains(says) && !found[0].remedy.is_empty(), "{}", found[0]);
}

fn index(rest: &str) -> String {
    format!("{DOC}[[indexes]]\nname = 'G'\ntypes = ['Doc']\n{rest}")
}

fn route(rest: &str) -> String {
    format!("{DOC}[[routes]]\nname = 'r'\n{rest}")
}

#[test]
fn each_mistake_is_refused_at_its_place_with_a_remedy() {
    let cases = [
        ("»seperator = '#'".into(), "did you mean `separator`?"),
        ("separator = »'::'".into(), "one character"),
        ("[types.»unknown]".into(), "kept for items without a type"),
        ("[types.»'a b']".into(), "not a legal type name"),
        (format!("[types.»{}]", "a".repeat(65)), "not a legal type name"),
        ("[types.A]\naliases = [»'B']\n[types.B]".into(), "is a type's name"),
        ("[types.A]\naliases = ['x']\n[types.B]\naliases = [»'x']".into(), "already an alias of `A`"),
        ("discriminator = 'kind'\n[types.A]\nrewrite_aliases = »true".into(), "needs the discriminator"),
        ("[types.A]\nmatch = { PK = 'é#»{id' }".into(), "never closed"),
        ("[types.A]\nmatch = { PK = 'a»}' }".into(), "closes nothing"),
        ("[types.A]\nmatch = { PK = '»{id?}' }".into(), "unknown placeholder"),
        ("[types.A]\nmatch = { PK = '»{id|lower}' }".into(), "unknown placeholder"),
        ("[types.A]\nmatch = { PK = 'a»{id:a)|(b}' }".into(), "invalid regex"),
        ("[types.A]\nmatch = { PK = \"{id:\\»d}\" }".into(), "single quotes"),
        ("[types.A]\nmatch = »{}".into(), "empty"),
        ("[types.A]\nmatch = { PK = »['a'] }".into(), "one_of"),
        ("[types.A]\nmatch = { a.»b = 1 }".into(), "needs quotes"),
        ("[types.A]\nmatch = { n = { lt = »2026-01-01 } }".into(), "put it in quotes"),
        ("[types.A]\nmatch = { n = »nan }".into(), "expected a number"),
        ("[types.A]\nmatch = { »T = 'A' }".into(), "classification cannot test it"),
        ("ignore = { »T = 'A' }\n[types.A]".into(), "classification cannot test it"),
        ("ignore = { »T = { exists = false } }\n[types.A]".into(), "classification cannot test it"),
        ("[types.A]\nalso_stamp = { »SK = 'x' }".into(), "key of the table"),
        ("[types.A]\nalso_stamp = { »T = 'x' }".into(), "two rules manage"),
        ("[types.A]\nalso_stamp = { »v = 1 }\n[types.B]\nmatch = { v = 1 }".into(), "classification reads it"),
        ("[depth]\nkey_fields = ['a', 'b']\nlabels = »['x']".into(), "1 labels for 2 key fields"),
        ("[depth]\nkey_fields = ['a']\nlabels = [»'unknown']".into(), "kept for items"),
        (index("keys = { »PK = 'x' }"), "key of the table"),
        (index("keys = { G = '»{$kind}' }"), "unknown name `$kind`"),
        (index("keys = { G = '»{id|title}' }"), "unknown filter"),
        (index("keys = { G = '»{id:.+}' }"), "unknown placeholder"),
        (index("keys = { »G = '{$shard}' }"), "add shards"),
        (index("shards = »0\nkeys = { G = '{$shard}' }"), "out of range"),
        (index("keys = { G = 'a', H = '»{G}' }"), "cannot read it"),
        (index("keys = { G = '»{T}' }"), "{$type}"),
        (index("when = { »G = { exists = false } }\nkeys = { G = 'a' }"), "cannot read it"),
        (index("when = { s = 'x#{y}' }\nkeys = { G = '»{y}' }"), "only `when` captures"),
        (index("keys = { G = { from = 'n', type = »'BOOL' } }"), "unknown value"),
        (index("keys = { G = 'a' }\n[[indexes]]\nname = 'H'\ntypes = ['Doc']\nkeys = { »G = 'b' }"), "two rules manage"),
        (
            index("exclusive = true\nkeys = { G = 'a' }\n[types.B]\n[[indexes]]\nname = 'H'\ntypes = ['B']\nkeys = { H = '»{G}' }"),
            "managed for the type `B`",
        ),
        (
            "[types.A]\nmatch = [{ PK = 'a#{id}' }, { PK = 'b' }]\n[[indexes]]\nname = 'G'\ntypes = ['A']\nkeys = { G = '»{id}' }".into(),
            "not every alternative",
        ),
        (
            "[types.A]\nmatch = { PK = { one_of = ['a#{id}', 'b'] } }\n[[indexes]]\nname = 'G'\ntypes = ['A']\nkeys = { G = '»{id}' }".into(),
            "not every alternative",
        ),
        (index("keys = { G = '»{at|date:YYYY-MM}' }"), "strftime"),
        (index("keys = { G = '»{at|date:%Y%}' }"), "strftime"),
        (index("keys = { G = '»{n|desc:0}' }"), "needs a length"),
        (index("keys = { G = '»{tags[*]}' }"), "unknown placeholder"),
        (index("keys = { G = { template = '{n}', type = »'B' } }"), "unknown value"),
        (index("keys = { »G = '{G.id}' }"), "reads inside it"),
        (index("partition_keys = »2\nkeys = { G = 'a' }"), "from 0 to 1"),
        (index("keys = »{ G = 'a' }\ncases = [{ keys = { G = 'b' } }]"), "move this into a case"),
        (index("cases = [{ keys = { G = 'a', H = 'b' } }, { keys = { »G = 'b' } }]"), "same attributes"),
        (index("cases = [{ keys = { G = 'a' } }, { keys = { »G = { from = 'n', type = 'N' } } }]"), "same types"),
        (index("cases = [{ keys = { G = 'a' } }, { when = { »G = 'a' }, keys = { G = 'b' } }]"), "cannot read it"),
        (format!("discriminator = ['T', 'cls']\n{}", index("keys = { »cls = 'Doc' }")), "classification reads it"),
        ("discriminator = ['T', 'cls']\n[types.B]\n[types.A]\nalso_stamp = { »cls = 'B' }".into(), "does not name `A`"),
        ("discriminator = ['T', 'cls']\nignore = { »T = '_Unique' }".into(), "classification cannot test it"),
        (index("keys = { G = '»{v|date:%Y-%m|desc:6}' }"), "does not fit `desc:6`"),
        (index("keys = { G = '»{v|default:none|pad:3}' }"), "does not fit `pad:3`"),
        (index("keys = { G = »{ template = 'P#{v}', type = 'N' } }"), "does not build a number"),
        (index("keys = { G = »{ template = '{v|sortable}', type = 'N' } }"), "does not build a number"),
        (index("keys = { G = »{ template = '{v|date:%F}', type = 'N' } }"), "does not build a number"),
        (format!("{DOC}stamp_when = {{ »T = {{ exists = false }} }}"), "stamp_when cannot read it"),
        (route("types = [»'Dok']\nto = { lambda = 'f' }"), "did you mean `Doc`?"),
        (route("on = [»'update']\nto = { lambda = 'f' }"), "\"modify\""),
        (route("to = »{ lambda = 'f', sns = 'arn:x' }"), "exactly one target"),
        (route("to = { »kafka = 'f' }"), "unknown setting"),
        (route("to = { sqs = '»${A:-b}' }"), "${NAME}"),
        (route("to = { lambda = 'f' }\n[[routes]]\nname = »'r'\nto = { lambda = 'g' }"), "two routes"),
        ("»[[examples]]\nitem = { PK = 'a' }".into(), "`type` is missing"),
        ("»[indexes]\nname = 'G'".into(), "double brackets"),
    ];
    for (tail, says) in cases {
        assert_points_at(&format!("{TABLE}{tail}"), problems, says);
    }
    assert_points_at("»", problems, "`table` is missing");
    assert_points_at("[table]\npartition_key = 'PK'\ntype_field = »'PK'", problems, "cannot be stamped");
}

#[test]
fn every_mistake_is_reported_in_one_run() {
    let source = format!("{TABLE}colour = 1\n[types.unknown]\n{}", index("keys = { PK = '{id}', G = '{a|x}{$b}' }"));
    assert_eq!(problems(&source).iter().map(|problem| problem.line).collect::<Vec<_>>(), [5, 6, 12, 12, 12]);
}

#[test]
fn what_an_editor_hides_is_named() {
    let cases = [
        (TABLE.replace('\n', "\r"), "carriage return"),
        (TABLE.replace(" =", "\u{a0}="), "non-breaking"),
        (format!("```toml\n{TABLE}```"), "fence"),
    ];
    for (source, cause) in cases {
        assert!(problems(&source)[0].remedy.contains(cause), "{}", problems(&source)[0]);
    }
}

#[test]
fn doubtful_rules_load_with_a_warning() {
    let warnings = |source: &str| parse(source).unwrap().warnings();
    let cases = [
        ("[depth]\nkey_fields = ['a', 'b']\nlabels = [»'car', 'carpark']".into(), "prefix of `carpark`"),
        (format!("{DOC}[types.»Any]\nmatch = {{ PK = '{{_}}#{{_:[0-9]+}}', SK = 'A' }}"), r#"PK = "D#1", SK = "A""#),
        ("[types.A]\nmatch = { PK = 'a', »status = 'open' }".into(), "not a key"),
        (index("when = { »'lines[*].sku' = 'x' }\nkeys = { G = '{id}' }"), "always absent"),
        (index("keys = { G = '»{lines.0.sku}' }"), "lines[0].sku"),
        (index("keys = { »G = 'ALL', H = '{id}' }"), "{$shard}"),
        (index("partition_keys = 2\nkeys = { »G = '{$type}', H = 'x' }"), "one partition"),
        (index("cases = [{ keys = { G = '{a}' } }, { keys = { »G = '{b}' } }]"), "no item gets to this case"),
        (
            "single_writer_region = true\n[[routes]]\nname = »'r'\non = ['expire']\nto = { lambda = 'f' }".into(),
            "`remove`",
        ),
    ];
    for (tail, says) in cases {
        assert_points_at(&format!("{TABLE}{tail}"), warnings, says);
    }
    let apart = "[types.B]\nmatch = { PK = 'D#{id}#{part}' }\n[types.C]\nmatch = { PK = '{_:[a-z]+}#{id}' }";
    assert_eq!(warnings(&format!("{TABLE}{DOC}{apart}")), []);
}

#[test]
fn ignore_may_test_the_stamp_for_a_value_that_is_never_stamped() {
    assert!(parse(&format!("{TABLE}ignore = {{ T = '_Unique' }}\n{DOC}")).is_ok());
}

#[test]
fn digests_see_through_layout_and_are_pinned() {
    let parse = |source: &str| parse(source).unwrap();
    let plain = parse(&format!("{TABLE}{DOC}"));
    let restyled =
        parse(&format!("\u{feff}# ours\r\ntypes.Doc.match.PK = 'D#{{id}}'\r\n{}", TABLE.replace('\n', "\r\n")));
    let routed = parse(&format!("{TABLE}{}", route("to = { lambda = 'f' }")));
    assert_eq!(plain.digest(), restyled.digest());
    assert_ne!(plain.digest(), routed.digest());
    assert_eq!(plain.repair_digest(), routed.repair_digest());
    assert_eq!(plain.repair_digest(), "fa9f025267a3ef33ec5e6578b710d682");
}

#[test]
fn variables_are_filled_in_or_named() {
    let rules = parse(&format!("{TABLE}{}", route("to = { sqs = '${HOST}/q' }"))).unwrap();
    let address = |value: Option<&str>| rules.routes[0].address(&|_| value.map(str::to_owned));
    assert_eq!(address(Some("https://sqs")).unwrap(), "https://sqs/q");
    assert!(address(None).unwrap_err().contains("HOST is not set"));
}

#[test]
fn among_thousands_of_types_one_overlap_is_found_and_the_search_is_not_given_up() {
    let patterns =
        |number: usize| format!("[types.T{number}]\nmatch = {{ PK = 'P#{{p}}', SK = 'DOC#{{d}}#T{number}#{{t}}' }}\n");
    let types: String = (0..3_000).map(patterns).collect();
    let source = format!("{TABLE}{types}[types.Wide]\nmatch = {{ SK = '{{_}}#{{_}}#T17#1' }}");
    let warnings = parse(&source).unwrap().warnings();
    assert!(warnings.len() == 1 && warnings[0].message.starts_with("`T17` and `Wide`"), "{warnings:?}");

    let types: String = (0..3_000).map(|number| format!("[types.T{number}]\nmatch = {{ kind = '{{_}}' }}\n")).collect();
    let warnings = parse(&format!("{TABLE}{types}")).unwrap().warnings();
    assert!(warnings.len() == 201 && warnings[200].message.contains("more warnings"));
}

#[test]
fn size_and_nesting_are_limited() {
    assert!(matches!(parse(&"#".repeat(MAX_FILE_BYTES + 1)), Err(RulesError::TooLarge { .. })));
    assert!(
        !problems(&format!("{TABLE}ignore = {{ a = {}1{} }}", "{ not = ".repeat(5_000), " }".repeat(5_000))).is_empty()
    );
}
