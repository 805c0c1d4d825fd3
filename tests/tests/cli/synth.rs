//! `typestamp synth`: what it refuses and what it writes. `make e2e` deploys what it writes.

use std::fs;

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Output, Sandbox};

fn elf(machine: u8) -> Vec<u8> {
    [&b"\x7fELF"[..], &[0; 14], &[machine, 0]].concat()
}

/// Each target is a route's `to`.
fn project(targets: &[&str]) -> Sandbox {
    let route = |(number, to)| format!("[[routes]]\nname = 'r{number}'\nto = {{ {to} }}\n");
    let sandbox = Sandbox::new(&format!("{DOCS}{}", String::from_iter(targets.iter().enumerate().map(route))));
    ["processor", "backfill"].iter().for_each(|name| sandbox.write(&format!("built/{name}/bootstrap"), elf(62)));
    sandbox
}

fn synth(sandbox: &Sandbox, form: &str) -> Output {
    sandbox.typestamp(&format!("synth --stack {form} --out out --bootstraps built"))
}

fn template(sandbox: &Sandbox) -> Value {
    synth(sandbox, "sam").exits(0);
    serde_norway::from_str(&sandbox.read("out/template.yaml")).unwrap()
}

fn granted(template: &Value, name: &str) -> Value {
    let statements =
        &template["Resources"]["ProcessorRole"]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"];
    statements.as_array().unwrap().iter().find(|statement| statement["Sid"] == name).unwrap()["Resource"].clone()
}

#[test]
fn the_same_inputs_give_the_same_bytes_and_a_new_rule_changes_only_the_packages() {
    for (form, stack) in [("sam", "template.yaml"), ("terraform", "main.tf.json")] {
        let files = |sandbox: &Sandbox| {
            synth(sandbox, form).exits(0);
            [stack, "processor.zip", "backfill.zip"].map(|name| fs::read(sandbox.path("out").join(name)).unwrap())
        };
        let (one, other) = (project(&["sqs = '${QUEUE}'"]), project(&["sqs = '${QUEUE}'"]));
        let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000);
        fs::File::options()
            .append(true)
            .open(other.path("built/processor/bootstrap"))
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
        let before = files(&one);
        assert!(before == files(&other));

        one.write("typestamp.toml", one.read("typestamp.toml") + "[types.Task]");
        one.write("out/samconfig.toml", "mine");
        let after = files(&one);
        assert_eq!([0, 1, 2].map(|file| before[file] == after[file]), [true, false, false]);
        assert_eq!(one.read("out/samconfig.toml"), "mine");
    }
}

#[test]
fn each_variable_is_a_parameter_and_each_target_is_granted_once() {
    let sandbox = project(&[
        "sns = '${ORDERS_TOPIC_ARN}'",
        "sns = '${ORDERS_TOPIC_ARN}'",
        "sqs = 'https://sqs.eu-west-1.amazonaws.com/111111111111/far'",
        "lambda = 'audit-${STAGE}:$LATEST'",
        "kinesis = 'arn:aws:kinesis:${AWS_REGION}:111111111111:stream/s'",
    ]);
    sandbox.write(
        "typestamp.toml",
        sandbox.read("typestamp.toml") + "[[routes]]\nname = 'o'\nobserve = true\nto = { firehose = '${LATER}' }",
    );
    let template = template(&sandbox);
    let variables = &template["Resources"]["Processor"]["Properties"]["Environment"]["Variables"];
    let wanted = json!({
        "ORDERS_TOPIC_ARN": { "Ref": "OrdersTopicArn" },
        "STAGE": { "Ref": "Stage" },
        "TYPESTAMP_BUCKET": { "Ref": "Bucket" },
        "TYPESTAMP_ROUTES": { "Ref": "Routes" },
        "TYPESTAMP_TABLE": { "Ref": "TableName" },
        "TYPESTAMP_WRITES": { "Ref": "Writes" },
    });
    assert_eq!(variables, &wanted);
    assert_eq!(granted(&template, "Topics"), json!([{ "Ref": "OrdersTopicArn" }]));
    assert_eq!(
        granted(&template, "Queues"),
        json!([{ "Fn::Sub": "arn:${AWS::Partition}:sqs:eu-west-1:111111111111:far" }])
    );
    let function = "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:audit-${Stage}:$LATEST";
    assert_eq!(granted(&template, "Functions"), json!([{ "Fn::Sub": function }]));
    assert_eq!(
        granted(&template, "KinesisStreams"),
        json!([{ "Fn::Sub": "arn:aws:kinesis:${AWS::Region}:111111111111:stream/s" }])
    );

    let text = sandbox.read("out/template.yaml");
    let switches = &template["Parameters"];
    assert_eq!([switches["Writes"].get("Default"), switches["Routes"].get("Default")], [None, Some(&json!("on"))]);
    assert!(text.find("\n  TableName:") < text.find("\n  AlarmTopicArn:"), "what has no default is asked first");
    assert!(["Example", "firehose", "Later", "SearchQueue"].iter().all(|word| !text.contains(word)));
}

#[test]
fn what_could_not_run_is_refused_before_anything_is_written() {
    let refuses = |sandbox: Sandbox, reason: &str| {
        synth(&sandbox, "terraform").exits(2).notes(reason);
        assert!(!sandbox.path("out").exists());
    };
    for (to, reason) in [
        ("sqs = 'no-url'", "typestamp.toml:"),
        ("lambda = '${BUCKET}'", "that name is taken"),
        ("lambda = '${COUNT}'", "that name is taken"),
        ("lambda = '${A_1}-${A1}'", "that name is taken"),
        ("lambda = '${AWS_TARGET}'", "starts with AWS_"),
        ("lambda = '${1ST}'", "start it with a letter"),
        ("lambda = '*'", "only letters"),
        ("lambda = '{{resolve:ssm:x}}'", "only letters"),
        ("lambda = '%{if}'", "only letters"),
    ] {
        refuses(project(&[to]), reason);
    }
    refuses(project(&["kinesis = '${EVENTS}'", "firehose = '${EVENTS}'"]), "two kinds of target");
    let with = |file: &str, content: Vec<u8>| {
        let sandbox = project(&[]);
        sandbox.write(file, content);
        sandbox
    };
    let failing = format!("{DOCS}[[examples]]\nitem = {{ PK = 'a', SK = 'b' }}\ntype = 'Document'");
    refuses(with("typestamp.toml", failing.into()), "this example fails");
    refuses(with("built/backfill/bootstrap", elf(183)), "give --architecture arm64");
    refuses(with("built/backfill/bootstrap", b"MZ".into()), "no program for Linux");

    project(&["handler = 'h'"]).typestamp("synth --stack sam --out out").exits(2).notes("goes to a Rust handler");
    project(&[]).typestamp("synth --stack sam --out out").exits(2).notes("no functions are installed");
    let own = with("out/template.yaml", b"mine".into());
    synth(&own, "sam").exits(2).notes("a folder of its own");
    assert_eq!(own.read("out/template.yaml"), "mine");
}

#[test]
fn a_stack_past_a_limit_of_aws_is_refused_by_that_limits_name() {
    let many = |count: usize, to: fn(usize) -> String| {
        let targets = Vec::from_iter((0..count).map(to));
        project(&Vec::from_iter(targets.iter().map(String::as_str)))
    };
    let own_variable: fn(usize) -> String = |number| format!("sqs = '${{QUEUE_{number}}}'");
    synth(&many(200, |number| format!("lambda = '${{F{number}}}'")), "sam").exits(2).notes("CloudFormation takes 200");
    synth(&many(80, own_variable), "terraform").exits(2).notes("Lambda takes 4 KB");
    synth(&many(50, own_variable), "sam").exits(0).notes("warning: with targets' names of 40 letters");
    synth(&many(220, |number| format!("sqs = '${{QUEUES}}/orders-{number}'")), "sam")
        .exits(2)
        .notes("IAM takes 10,240");
    assert_eq!(synth(&many(60, |number| format!("sqs = '${{QUEUES}}/orders-{number}'")), "sam").exits(0).stderr, "");
}

#[test]
fn one_parameter_bounds_all_of_the_bucket() {
    let sandbox = project(&[]);
    let rules = template(&sandbox)["Resources"]["Bucket"]["Properties"]["LifecycleConfiguration"]["Rules"].take();
    assert_eq!([&rules[1]["Prefix"], &rules[1]["ExpirationInDays"]], [&json!(""), &json!({ "Ref": "RetentionDays" })]);
    synth(&sandbox, "terraform").exits(0);
    let module: Value = serde_json::from_str(&sandbox.read("out/main.tf.json")).unwrap();
    assert_eq!(
        module["resource"]["aws_s3_bucket_lifecycle_configuration"]["bucket"]["rule"][1]["expiration"]["days"],
        "${var.retention_days}"
    );
}
