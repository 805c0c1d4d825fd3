//! A writer whose items already have their stamp and keys, so that the table is spared the processor's write.
//!
//! Run it as `writer TABLE`. Its AWS settings come from the usual places.

use serde::Serialize;
use typestamp::{Error, Rules};

/// In a real writer, `include_str!` of the very file that the processor is deployed with.
const RULES: &str = r#"
    table = { partition_key = "PK", sort_key = "SK", type_field = "EntityType" }
    types.Document.match = { PK = "WS#{workspace}", SK = "DOC#{doc}" }

    [[indexes]]
    name = "GSI1"
    types = ["Document"]
    when = { status = "open" }
    keys = { GSI1PK = "WS#{workspace}", GSI1SK = "{updatedAt}" }
"#;

/// It knows nothing of stamps or index keys.
#[derive(Serialize)]
struct Document {
    #[serde(rename = "PK")]
    workspace: &'static str,
    #[serde(rename = "SK")]
    id: &'static str,
    status: &'static str,
    #[serde(rename = "updatedAt")]
    updated_at: &'static str,
}

const PLAN: Document = Document { workspace: "WS#acme", id: "DOC#1", status: "open", updated_at: "2026-01-05" };

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let table = std::env::args().nth(1).ok_or("give the table's name")?;
    let client = aws_sdk_dynamodb::Client::new(&aws_config::load_defaults(aws_config::BehaviorVersion::latest()).await);
    let attached = RULES.parse::<Rules>()?.attach(&client, &table);
    attached.send(client.put_item().table_name(table).set_item(Some(serde_dynamo::to_item(PLAN)?))).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use aws_sdk_dynamodb::types::AttributeValue;
    use typestamp::Processor;
    use typestamp::testing::TestTable;

    use super::*;

    fn item_for(rules: &Rules, document: &Document) -> Result<HashMap<String, AttributeValue>, Error> {
        let mut item = serde_dynamo::to_item(document)?;
        rules.repair(&mut item)?;
        Ok(item)
    }

    #[tokio::test]
    async fn the_stream_function_has_nothing_to_repair() -> Result<(), Error> {
        let rules: Rules = RULES.parse()?;
        let mut table = TestTable::new(rules.clone(), Processor::builder())?;
        for document in [PLAN, Document { status: "closed", ..PLAN }] {
            table.put_item(item_for(&rules, &document)?)?;
            assert_eq!(table.process().await.repairs, 0);
        }
        // Without the rules, the same write costs a second one.
        table.put(PLAN)?;
        assert_eq!(table.process().await.repairs, 1);
        Ok(())
    }
}
