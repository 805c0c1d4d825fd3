//! The emulators, spoken to over plain HTTP so that no code under test is involved.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::stub::{RUNTIME, listen};
use crate::{Reply, Request, Running, Sandbox, repository};

#[derive(Clone)]
pub struct Aws {
    pub url: String,
    agent: ureq::Agent,
}

impl Aws {
    pub fn at(url: &str) -> Self {
        Self {
            url: url.to_owned(),
            agent: ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into(),
        }
    }

    /// dynoxide, in this process.
    pub fn embedded() -> Self {
        let (listener, url) = listen();
        RUNTIME.spawn(dynoxide::server::serve_on(listener, dynoxide::Database::memory().unwrap()));
        Self::at(&url)
    }

    /// Runs until the second value is dropped.
    pub fn ministack() -> (Self, (Running, Sandbox)) {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let aws = Self::at(&format!("http://127.0.0.1:{port}"));
        let sandbox = Sandbox::new("").at(&aws.url).with("GATEWAY_PORT", &port.to_string());
        let mut command = sandbox.command(repository().join(".tools/aws/bin/ministack"));
        command.env("DOCKER_HOST", format!("unix://{}", sandbox.path("no-docker").display()));
        command.envs([("BIND_HOST", "127.0.0.1"), ("MINISTACK_HOST", "127.0.0.1"), ("LAMBDA_EXECUTOR", "local")]);
        let running = Running::start(command.envs([("IOT_MTLS_ENABLED", "0"), ("SFTP_ENABLED", "0")]));
        running.wait_until(|_| TcpStream::connect(("127.0.0.1", port)).is_ok());
        (aws, (running, sandbox))
    }

    fn send(&self, service: &str, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, String) {
        let signature = format!(
            "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = request.header("authorization", signature).header("x-amz-date", "20260101T000000Z");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response = self.agent.run(request.body(body).unwrap()).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    pub fn rest(&self, service: &str, method: &str, path: &str, body: impl AsRef<[u8]>) -> String {
        let kind = if service == "sns" { "application/x-www-form-urlencoded" } else { "application/json" };
        let (status, text) = self.send(service, method, path, &[("content-type", kind)], body.as_ref());
        assert!(status < 300, "{method} {path}: {text}");
        text
    }

    pub fn try_call(&self, service: &str, operation: &str, body: &str) -> (u16, String) {
        let prefix = match service {
            "sqs" => "AmazonSQS",
            "events" => "AWSEvents",
            "kinesis" => "Kinesis_20131202",
            "firehose" => "Firehose_20150804",
            "streams" => "DynamoDBStreams_20120810",
            _ => "DynamoDB_20120810",
        };
        let headers =
            [("x-amz-target", &*format!("{prefix}.{operation}")), ("content-type", "application/x-amz-json-1.0")];
        self.send(if service == "streams" { "dynamodb" } else { service }, "POST", "/", &headers, body.as_bytes())
    }

    #[track_caller]
    pub fn call(&self, service: &str, operation: &str, input: Value) -> Value {
        let (status, text) = self.try_call(service, operation, &input.to_string());
        assert_eq!(status, 200, "{operation}: {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// For a stub that stands in front of the table.
    pub fn forward(&self, request: &Request) -> Reply {
        if request.header("x-amz-target").is_none() {
            let (status, body) = self.send("lambda", &request.operation, &request.path, &[], request.body.as_bytes());
            return Reply { status, ..Reply::ok(body) };
        }
        let is_of_the_stream =
            request.header("x-amz-target").is_some_and(|target| target.starts_with("DynamoDBStreams"));
        let (status, body) =
            self.try_call(if is_of_the_stream { "streams" } else { "dynamodb" }, &request.operation, &request.body);
        Reply { status, ..Reply::ok(body) }
    }

    /// Creates the table `docs`, with a stream. Each index is a name, its two keys and its projection.
    pub fn table(&self, indexes: &[[&str; 4]]) -> Table {
        let schema = |keys: &[&str]| json!([{ "AttributeName": keys[0], "KeyType": "HASH" }, { "AttributeName": keys[1], "KeyType": "RANGE" }]);
        let names: std::collections::BTreeSet<_> =
            indexes.iter().flat_map(|index| &index[1..3]).chain(&["PK", "SK"]).collect();
        let mut input = json!({
            "TableName": "docs",
            "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": schema(&["PK", "SK"]),
            "AttributeDefinitions": names.iter().map(|name| json!({ "AttributeName": name, "AttributeType": "S" })).collect::<Value>(),
            "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES" },
        });
        if !indexes.is_empty() {
            let index = |index: &[&str; 4]| json!({ "IndexName": index[0], "KeySchema": schema(&index[1..3]), "Projection": { "ProjectionType": index[3] } });
            input["GlobalSecondaryIndexes"] = indexes.iter().map(index).collect();
        }
        self.call("dynamodb", "CreateTable", input);
        Table { aws: self.clone(), name: "docs" }
    }

    /// Creates a queue and returns its URL.
    pub fn queue(&self, name: &str) -> String {
        let attributes = if name.ends_with(".fifo") { json!({ "FifoQueue": "true" }) } else { json!({}) };
        self.call("sqs", "CreateQueue", json!({ "QueueName": name, "Attributes": attributes }))["QueueUrl"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Takes every message off a queue, and returns the bodies.
    pub fn drain(&self, url: &str) -> Vec<Value> {
        let mut bodies = Vec::new();
        loop {
            let received = self.call("sqs", "ReceiveMessage", json!({ "QueueUrl": url, "MaxNumberOfMessages": 10 }));
            let Some(messages) = received["Messages"].as_array().filter(|messages| !messages.is_empty()) else {
                return bodies;
            };
            for message in messages {
                bodies.push(serde_json::from_str(message["Body"].as_str().unwrap()).unwrap());
                self.call(
                    "sqs",
                    "DeleteMessage",
                    json!({ "QueueUrl": url, "ReceiptHandle": message["ReceiptHandle"] }),
                );
            }
        }
    }

    /// The keys in a bucket.
    pub fn keys(&self, bucket: &str, prefix: &str) -> Vec<String> {
        let listing = self.rest("s3", "GET", &format!("/{bucket}?list-type=2&prefix={prefix}"), "");
        listing.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0.to_owned()).collect()
    }
}

#[derive(Clone)]
pub struct Table {
    pub aws: Aws,
    pub name: &'static str,
}

impl Table {
    #[track_caller]
    pub fn call(&self, operation: &str, mut input: Value) -> Value {
        input["TableName"] = self.name.into();
        self.aws.call("dynamodb", operation, input)
    }

    pub fn put_all(&self, items: impl IntoIterator<Item = Value>) {
        let puts: Vec<_> = items.into_iter().map(|item| json!({ "PutRequest": { "Item": item } })).collect();
        puts.chunks(25).for_each(|puts| {
            _ = self.aws.call("dynamodb", "BatchWriteItem", json!({ "RequestItems": { self.name: puts } }))
        });
    }

    pub fn delete(&self, item: &Value) {
        self.call("DeleteItem", json!({ "Key": { "PK": item["PK"], "SK": item["SK"] } }));
    }

    /// Null when there is none.
    pub fn get(&self, item: &Value) -> Value {
        self.call("GetItem", json!({ "Key": { "PK": item["PK"], "SK": item["SK"] } }))["Item"].take()
    }

    /// Every item, in the order of its keys.
    pub fn items(&self) -> Vec<Value> {
        let (mut items, mut after) = (Vec::new(), Value::Null);
        loop {
            let mut page =
                self.call("Scan", if after.is_null() { json!({}) } else { json!({ "ExclusiveStartKey": after }) });
            items.append(page["Items"].as_array_mut().unwrap());
            after = page["LastEvaluatedKey"].take();
            if after.is_null() {
                items.sort_by_cached_key(|item| (item["PK"].to_string(), item["SK"].to_string()));
                return items;
            }
        }
    }

    /// Sets one attribute, to plain JSON.
    pub fn patch(&self, item: &Value, name: &str, value: Value) {
        let (key, values) = (json!({ "PK": item["PK"], "SK": item["SK"] }), crate::typed(json!({ ":v": value })));
        let update = json!({ "Key": key, "UpdateExpression": "SET #n = :v", "ExpressionAttributeNames": { "#n": name }, "ExpressionAttributeValues": values });
        self.call("UpdateItem", update);
    }

    /// The first thousand records of its stream, as Lambda would pass them.
    pub fn records(&self) -> Vec<Value> {
        let stream = self.call("DescribeTable", json!({}))["Table"]["LatestStreamArn"].take();
        let shard =
            self.aws.call("streams", "DescribeStream", json!({ "StreamArn": stream }))["StreamDescription"]["Shards"]
                [0]["ShardId"]
                .take();
        let from_start = json!({ "StreamArn": stream, "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON" });
        let mut page = self.aws.call("streams", "GetRecords", self.aws.call("streams", "GetShardIterator", from_start));
        let records = page["Records"].as_array_mut().unwrap();
        records.iter_mut().for_each(|record| record["eventSourceARN"] = stream.clone());
        std::mem::take(records)
    }
}
