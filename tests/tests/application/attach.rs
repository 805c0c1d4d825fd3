//! What an attached client sends, call by call.

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::ProvideErrorMetadata as _;
use aws_sdk_dynamodb::operation::update_item::builders::UpdateItemFluentBuilder;
use aws_sdk_dynamodb::types::{Put, PutRequest, TransactWriteItem, WriteRequest};
use serde_json::{Value, json};
use typestamp::{Attached, Rules};
use typestamp_tests::{Aws, DOCS, Reply, Request, Stub, Table, doc, typed};

use crate::{client, sdk};

struct World {
    table: Table,
    front: Stub,
    client: Client,
    attached: Attached,
}

fn world(rules: &str, special: impl Fn(&Request, &Table) -> Option<Reply> + Send + Sync + 'static) -> World {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    let behind = table.clone();
    let front = Stub::start(move |request| special(request, &behind).unwrap_or_else(|| behind.aws.forward(request)));
    let client = client(&front.url);
    World { table, front, attached: rules.parse::<Rules>().unwrap().attach(&client, "docs"), client }
}

fn indexed(day: &str) -> Value {
    doc(1, json!({ "EntityType": "Document", "status": "open", "updatedAt": day, "GSI1PK": "WS#acme", "GSI1SK": day }))
}

impl World {
    fn patch(&self, plain: Value) -> UpdateItemFluentBuilder {
        let names = Vec::from_iter(plain.as_object().unwrap().keys());
        let values = typed(names.iter().map(|name| (format!(":{name}"), plain[name].clone())).collect());
        let update = self.client.update_item().table_name("docs").set_key(sdk(&doc(1, json!({}))));
        update
            .update_expression(format!(
                "SET {}",
                Vec::from_iter(names.iter().map(|name| format!("#{name} = :{name}"))).join(", ")
            ))
            .set_expression_attribute_names(Some(
                names.iter().map(|name| (format!("#{name}"), (*name).clone())).collect(),
            ))
            .set_expression_attribute_values(sdk(&values))
    }

    async fn put(&self, item: &Value) {
        self.attached.send(self.client.put_item().table_name("docs").set_item(sdk(item))).await.unwrap();
    }

    /// Reads and updates so far.
    fn calls(&self) -> [usize; 2] {
        ["GetItem", "UpdateItem"].map(|operation| self.front.requests(operation).len())
    }
}

#[tokio::test]
async fn it_reads_only_for_an_input_that_the_update_does_not_give() {
    let patches = [
        (json!({ "status": "open", "updatedAt": "2" }), 0, json!("2")),
        (json!({ "status": "closed" }), 0, Value::Null),
        (json!({ "title": "t" }), 0, json!("1")),
        (json!({ "updatedAt": "2" }), 1, json!("2")),
    ];
    for (patch, reads, key) in patches {
        let world = world(DOCS, |_, _| None);
        world.table.put_all([indexed("1")]);
        world.attached.send(world.patch(patch.clone())).await.unwrap();
        assert_eq!((world.calls(), &world.table.items()[0]["GSI1SK"]["S"]), ([reads, 1], &key), "{patch}");
        assert_eq!(
            world.front.requests("GetItem").iter().filter(|read| read.json()["ConsistentRead"] == true).count(),
            reads
        );
    }
}

#[tokio::test]
async fn a_writers_own_value_is_left_for_the_processor_to_copy_and_a_stale_one_is_replaced() {
    let world = world(DOCS, |_, _| None);
    let mut stale = indexed("1");
    stale["updatedAt"] = json!({ "S": "2" });
    world.put(&stale).await;
    assert_eq!(world.table.items(), [indexed("2")]);
    for key in ["GSI1PK", "GSI1SK"] {
        let mut own = indexed("1");
        own[key] = json!({ "S": "own" });
        world.table.put_all([own]);
        world.attached.send(world.patch(json!({ "status": "closed" }))).await.unwrap();
        assert_eq!(world.table.items()[0][key], json!({ "S": "own" }));
    }
    let own = doc(1, json!({ "status": "open", "updatedAt": "1", "GSI1PK": "TOKEN#1" }));
    world.put(&own).await;
    assert_eq!((world.table.items(), world.attached.stats().left_to_stream), (vec![own], 3));
}

#[tokio::test]
async fn a_key_without_fixed_text_is_replaced_only_if_the_rules_built_it() {
    // Each has the template, the input before and after, the stored key, the key at the end, and the updates sent.
    let cases = [
        ("{updatedAt|lower}", [json!("a"), json!("B")], "a", "b", 1),
        ("{updatedAt|lower}", [json!("A"), json!("B")], "a", "b", 2),
        ("{updatedAt|lower}", [json!("A"), json!("B")], "own", "own", 2),
        ("{updatedAt|pad:2}", [json!(1), json!(2)], "01", "02", 1),
        ("{updatedAt|pad:2}", [json!(1), json!(2)], "own", "own", 2),
        ("{updatedAt}", [json!(true), json!(false)], "true", "false", 1),
    ];
    let stored = |input: &Value, key: &str| {
        doc(
            1,
            json!({ "EntityType": "Document", "status": "open", "updatedAt": input, "GSI1PK": "WS#acme", "GSI1SK": key }),
        )
    };
    for (template, [before, after], key, at_the_end, updates) in cases {
        let world = world(&DOCS.replace("{updatedAt}", template), |_, _| None);
        world.table.put_all([stored(&before, key)]);
        world.attached.send(world.patch(json!({ "status": "open", "updatedAt": after }))).await.unwrap();
        assert_eq!(
            (world.calls(), world.table.items()),
            ([0, updates], vec![stored(&after, at_the_end)]),
            "{template}"
        );
    }
    for (template, own) in [("{updatedAt|lower}", "OWN"), ("{updatedAt|first:2}", "own")] {
        let world = world(&DOCS.replace("{updatedAt}", template), |_, _| None);
        world.put(&stored(&json!("a"), own)).await;
        assert_eq!(world.table.items(), [stored(&json!("a"), own)], "{template}");
    }
}

#[tokio::test]
async fn it_writes_no_time_to_live_no_observed_rule_and_no_signed_item() {
    let by_due = DOCS.replace(r#"GSI1SK = "{updatedAt}""#, r#"expires = { from = "due", type = "N" }"#);
    let item = doc(1, json!({ "status": "open", "due": 1, "updatedAt": "1" }));
    for may_ask in [true, false] {
        let denied = move |request: &Request, _: &Table| {
            (!may_ask && request.operation == "DescribeTimeToLive")
                .then(|| Reply::error(400, "AccessDeniedException", ""))
        };
        let world = world(&by_due, denied);
        world.table.call(
            "UpdateTimeToLive",
            json!({ "TimeToLiveSpecification": { "Enabled": true, "AttributeName": "expires" } }),
        );
        world.put(&item).await;
        world.put(&item).await;
        assert_eq!((world.table.items(), world.front.requests("DescribeTimeToLive").len()), (vec![item.clone()], 1));
    }
    let world = world(&format!("{DOCS}observe = true"), |_, _| None);
    world.put(&item).await;
    assert_eq!(
        [&world.table.items()[0]["EntityType"]["S"], &world.table.items()[0]["GSI1PK"]],
        [&json!("Document"), &Value::Null]
    );
    world.table.put_all([doc(1, json!({ "aws_dbe_head": "x" }))]);
    world.attached.send(world.patch(json!({ "title": "t" }))).await.unwrap();
    assert_eq!(world.table.items(), [doc(1, json!({ "aws_dbe_head": "x", "title": "t" }))]);
}

#[tokio::test]
async fn a_refusal_of_our_part_sends_the_original_and_a_lost_answer_sends_nothing_again() {
    let cases = [
        ("GetItem", 400, "AccessDeniedException", [1, 1], true),
        ("UpdateItem", 400, "AccessDeniedException", [1, 2], true),
        ("UpdateItem", 400, "ValidationException", [1, 2], true),
        ("UpdateItem", 500, "InternalServerError", [1, 1], false),
        ("UpdateItem", 400, "ThrottlingException", [1, 1], false),
    ];
    for (operation, status, code, calls, succeeds) in cases {
        let world = world(DOCS, move |request, _| {
            (request.operation == operation && request.body.contains("GSI1SK")).then(|| Reply::error(status, code, ""))
        });
        world.table.put_all([indexed("1")]);
        let sent = world.attached.send(world.patch(json!({ "updatedAt": "2" }))).await;
        assert_eq!(
            (sent.as_ref().err().and_then(|error| error.code()), world.calls()),
            ((!succeeds).then_some(code), calls),
            "{code}"
        );
    }
}

#[tokio::test]
async fn after_three_lost_races_the_original_goes() {
    let world = world(DOCS, |request, table| {
        let status = format!("{}!", table.items()[0]["status"]["S"].as_str().unwrap());
        (request.operation == "UpdateItem").then(|| table.patch(&indexed("1"), "status", json!(status))).and(None)
    });
    world.table.put_all([indexed("1")]);
    world.attached.send(world.patch(json!({ "updatedAt": "2" }))).await.unwrap();
    let stats = world.attached.stats();
    assert_eq!((world.calls(), stats.retried, stats.left_to_stream), ([1, 4], 3, 1));
    assert!(!world.front.requests("UpdateItem")[3].body.contains("Condition"));
}

#[tokio::test]
async fn unprocessed_items_are_the_callers_own_and_a_transaction_with_a_token_goes_as_it_is() {
    let world = world(DOCS, |request, _| {
        (request.operation == "BatchWriteItem")
            .then(|| Reply::ok(json!({ "UnprocessedItems": request.json()["RequestItems"] })))
    });
    let item = doc(1, json!({}));
    let put = WriteRequest::builder().put_request(PutRequest::builder().set_item(sdk(&item)).build().unwrap()).build();
    let output =
        world.attached.send(world.client.batch_write_item().request_items("docs", vec![put.clone()])).await.unwrap();
    assert!(world.front.requests("BatchWriteItem")[0].body.contains("EntityType"));
    assert_eq!(output.unprocessed_items.unwrap()["docs"], [put]);

    let put = TransactWriteItem::builder()
        .put(Put::builder().table_name("docs").set_item(sdk(&item)).build().unwrap())
        .build();
    world
        .attached
        .send(world.client.transact_write_items().transact_items(put).client_request_token("mine"))
        .await
        .unwrap();
    assert_eq!(world.table.items(), [item]);
}

#[tokio::test]
async fn what_dynamodb_refuses_of_a_plain_client_is_still_refused() {
    let world = world(DOCS, |_, _| None);
    let open = json!({ "status": "open", "updatedAt": "1" });
    let with_a_null_key = json!({ "status": "open", "updatedAt": "1", "GSI1SK": null });
    let put = world.client.put_item().table_name("docs").set_item(sdk(&doc(1, with_a_null_key.clone())));
    assert_eq!(world.attached.send(put).await.unwrap_err().code(), Some("ValidationException"));
    for update in
        [world.patch(with_a_null_key), world.patch(open).condition_expression("\u{a0}attribute_not_exists(a)")]
    {
        assert_eq!(world.attached.send(update).await.unwrap_err().code(), Some("ValidationException"));
    }
    assert_eq!(world.table.items(), [] as [Value; 0]);
}

#[tokio::test]
async fn a_new_item_that_is_in_neither_of_two_indexes_that_share_a_key_takes_one_write() {
    let rules = r#"
        table = { partition_key = "PK", sort_key = "SK", type_field = "EntityType" }
        types.Document.match = { PK = "WS#{workspace}", SK = "DOC#{doc}" }
        indexes = [
            { name = "A", types = ["Document"], when = { SK = "DOC#2" }, keys = { Shared = "{workspace}", A = "a" } },
            { name = "B", types = ["Document"], when = { status = "open" }, keys = { Shared = "{workspace}", B = "b" } },
        ]
    "#;
    let world = world(rules, |_, _| None);
    world.attached.send(world.patch(json!({ "title": "t" }))).await.unwrap();
    assert_eq!((world.calls(), &world.table.items()[0]["EntityType"]["S"]), ([0, 1], &json!("Document")));
}
