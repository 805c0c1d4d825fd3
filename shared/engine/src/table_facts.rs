//! What a table says of itself. A question that it does not answer is never taken for a "no".

use aws_sdk_dynamodb::types::{
    KeySchemaElement, KeyType, Projection, ProjectionType, SearchSchemaElement, SearchSchemaElementType,
    TableDescription,
};
use typestamp_core::decide::TableIndex;
use typestamp_core::schema::{IndexSchema, Projects, Schema};

use crate::retry::Fault;

/// Each is an error when the role may not ask.
#[derive(Debug, Clone)]
pub struct TableFacts {
    pub description: Result<TableDescription, Fault>,
    pub replication: Result<Replication, Fault>,
    /// The attribute by which items expire, if they do.
    pub time_to_live: Result<Option<String>, Fault>,
}

/// A table in one region, with no index and no time to live.
impl Default for TableFacts {
    fn default() -> Self {
        Self {
            description: Ok(TableDescription::builder().build()),
            replication: Ok(Replication::SingleRegion),
            time_to_live: Ok(None),
        }
    }
}

/// Whether other regions hold the table too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replication {
    SingleRegion,
    /// A global table on which a condition sees every region's writes.
    Strong,
    /// A global table on which the last write wins, for the whole item.
    Eventual,
}

/// Tells a table from another of its name.
pub fn table_id(table: &TableDescription) -> Option<String> {
    table.table_id().or(table.table_arn()).map(str::to_owned)
}

/// The partition key's attributes first.
pub fn key_names(schema: &[KeySchemaElement]) -> Vec<&str> {
    let of = |wanted: KeyType| {
        schema.iter().filter(move |key| key.key_type == wanted).map(|key| key.attribute_name.as_str())
    };
    of(KeyType::Hash).chain(of(KeyType::Range)).collect()
}

/// The name and the key schema of each global and local index.
pub fn secondary_indexes(table: &TableDescription) -> impl Iterator<Item = (&str, &[KeySchemaElement])> {
    let global = table.global_secondary_indexes().iter().map(|index| (index.index_name(), index.key_schema()));
    let local = table.local_secondary_indexes().iter().map(|index| (index.index_name(), index.key_schema()));
    global.chain(local).map(|(name, schema)| (name.unwrap_or_default(), schema))
}

/// Every index, with the attributes that an item needs to be found in it.
pub fn indexes(table: &TableDescription) -> Vec<TableIndex> {
    let secondary = secondary_indexes(table).map(|(name, schema)| (name, key_names(schema)));
    let vector = table.vector_indexes().iter().map(|index| {
        let is_a_key =
            |element: &&SearchSchemaElement| element.search_schema_element_type == SearchSchemaElementType::Hash;
        let keys = index.search_schema().iter().filter(is_a_key).map(|key| key.attribute_name.as_str());
        let vector = index.vector_attribute().map(|vector| vector.attribute_name.as_str());
        (index.index_name().unwrap_or_default(), keys.chain(vector).collect())
    });
    let owned = |(name, keys): (&str, Vec<&str>)| TableIndex {
        name: name.to_owned(),
        keys: keys.into_iter().map(str::to_owned).collect(),
    };
    secondary.chain(vector).map(owned).collect()
}

pub fn schema_of(table: &TableDescription) -> Schema {
    let names = |schema: &[KeySchemaElement]| key_names(schema).into_iter().map(str::to_owned).collect();
    let index = |name: Option<&str>, schema: &[KeySchemaElement], projection: Option<&Projection>| IndexSchema {
        name: name.unwrap_or_default().to_owned(),
        keys: names(schema),
        partition_key_count: schema.iter().filter(|key| key.key_type == KeyType::Hash).count(),
        projects: projection
            .filter(|projection| projection.projection_type() != Some(&ProjectionType::All))
            .map_or(Projects::All, |projection| Projects::Only(projection.non_key_attributes().to_vec())),
    };
    let global = table
        .global_secondary_indexes()
        .iter()
        .map(|each| index(each.index_name(), each.key_schema(), each.projection()));
    let local = table
        .local_secondary_indexes()
        .iter()
        .map(|each| index(each.index_name(), each.key_schema(), each.projection()));
    Schema { keys: names(table.key_schema()), indexes: global.chain(local).collect() }
}
