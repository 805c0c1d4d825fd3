//! A random single-table design, written in the way of one library or platform.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};
use typestamp_core::schema::{IndexSchema, Schema};

const ENTITIES: [&str; 12] = [
    "Order", "Invoice", "Ticket", "Device", "Review", "Booking", "Payment", "Message", "Shipment", "Lesson", "Report",
    "Contract",
];
const PARENTS: [&str; 4] = ["Customer", "Tenant", "Account", "Project"];
const FIELDS: [&str; 14] = [
    "title", "amount", "colour", "city", "weight", "summary", "vendor", "locale", "source", "channel", "reason",
    "address", "score", "grade",
];
const NAMES: [&str; 8] = ["Alder", "Birch", "Cedar", "Dune", "Elm", "Fern", "Glen", "Heath"];

#[derive(Clone, Copy, PartialEq)]
enum Convention {
    ByHand,
    ElectroDb,
    OneTable,
    Toolbox,
    /// The object persistence model: names in Pascal case, booleans as numbers, and the type in `$type`.
    DotNet,
    /// Beans: names in camel case, and the class in `_class`.
    Java,
}

#[derive(Clone, Copy)]
enum Layout {
    /// `CUSTOMER#1 / ORDER#2`
    Child,
    /// `ORDER#2 / ORDER#2`
    Own,
    /// `CUSTOMER#1 / 2_ORDER`
    WordBehind(char),
    /// `ORDER#2 / v3`
    History,
    /// `CUSTOMER#1 / ORDER#2026-01-05T…#2`
    ByTime,
}

#[derive(Clone, Copy)]
enum IndexKeys {
    None,
    Sparse,
    Padded,
    Unpadded,
    /// The sample has only addresses in lower case.
    Address,
    /// `displayName`, which has a default that later items change.
    Editable,
}

struct Entity {
    name: &'static str,
    layout: Layout,
    keys: IndexKeys,
    fields: Vec<&'static str>,
    id_form: usize,
    /// An attribute named `type`, which is the application's own.
    has_a_kind: bool,
}

pub struct Design {
    seed: u64,
    convention: Convention,
    stores_types: bool,
    separator: char,
    is_in_capitals: bool,
    parent: &'static str,
    entities: Vec<Entity>,
}

pub struct Written {
    pub item: Value,
    pub entity: usize,
    /// False for an item that has its type, and for a stub.
    pub may_be_stamped: bool,
}

fn some_of(random: &mut Rng, all: &[&'static str], count: usize) -> Vec<&'static str> {
    let mut all = all.to_vec();
    random.shuffle(&mut all);
    all[..count].to_vec()
}

fn id(random: &mut Rng, form: usize) -> String {
    let mut letters = |alphabet: &str, count: usize| {
        String::from_iter((0..count).map(|_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())])))
    };
    match form {
        0 => letters("0123456789", 7),
        1 => [8, 4, 4, 4, 12].map(|count| letters("0123456789abcdef", count)).join("-"),
        2 => format!("01J{}", letters("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 23)),
        // Now and then one has no digit.
        _ => letters("0123456789ABCDEFGHJK", 6),
    }
}

impl Design {
    pub fn new(seed: u64, stores_types: bool) -> Self {
        use Convention::{ByHand, DotNet, ElectroDb, Java, OneTable, Toolbox};
        let random = &mut Rng::with_seed(seed);
        let count = random.usize(2..7);
        let entity = |name| {
            let (mark, fields) = (['_', ':', '.', '|'][random.usize(..4)], random.usize(3..6));
            let layouts =
                [Layout::Child, Layout::Child, Layout::Own, Layout::WordBehind(mark), Layout::History, Layout::ByTime];
            let keys = [
                IndexKeys::None,
                IndexKeys::Sparse,
                IndexKeys::Padded,
                IndexKeys::Unpadded,
                IndexKeys::Address,
                IndexKeys::Editable,
            ];
            let (layout, keys) = (layouts[random.usize(..6)], keys[random.usize(..6)]);
            Entity {
                name,
                layout,
                keys,
                fields: some_of(random, &FIELDS, fields),
                id_form: random.usize(..4),
                has_a_kind: random.u8(..4) == 0,
            }
        };
        let entities = some_of(&mut Rng::with_seed(!seed), &ENTITIES, count).into_iter().map(entity).collect();
        Self {
            seed,
            convention: [ByHand, ElectroDb, OneTable, Toolbox, DotNet, Java][random.usize(..6)],
            stores_types,
            separator: ['#', '#', '#', ':', '|', '/'][random.usize(..6)],
            is_in_capitals: random.bool(),
            parent: PARENTS[random.usize(..4)],
            entities,
        }
    }

    fn named(&self, name: &str) -> String {
        match self.convention {
            Convention::DotNet if name.len() == 2 || name.starts_with("gsi") => name.to_uppercase(),
            Convention::DotNet => name[..1].to_uppercase() + &name[1..],
            _ => name.to_owned(),
        }
    }

    pub fn schema(&self) -> Schema {
        let names = |names: &[&str]| Vec::from_iter(names.iter().map(|name| self.named(name)));
        let indexes = [("gsi1", &["gsi1pk", "gsi1sk"][..]), ("ByName", &["displayName"])];
        Schema {
            keys: names(&["pk", "sk"]),
            indexes: indexes.map(|(name, keys)| IndexSchema::whole(name, names(keys))).into(),
        }
    }

    pub fn is_an_index_key(&self, name: &str) -> bool {
        self.schema().indexes.iter().any(|index| index.keys.iter().any(|key| key == name))
    }

    pub fn is_its_own(&self, name: &str) -> bool {
        name == self.named("type")
    }

    fn marks(&self, entity: &str) -> Vec<(&'static str, String)> {
        match self.convention {
            Convention::ByHand => vec![("EntityType", entity.to_owned())],
            Convention::ElectroDb => vec![("__edb_e__", entity.to_lowercase()), ("__edb_v__", "1".to_owned())],
            Convention::OneTable => vec![("_type", entity.to_owned())],
            Convention::Toolbox => vec![("_et", entity.to_owned())],
            Convention::DotNet => vec![("$type", entity.to_owned())],
            Convention::Java => vec![("_class", format!("com.example.shop.{entity}"))],
        }
    }

    pub fn without_its_type(&self, item: &Value) -> Value {
        let mut item = item.clone();
        self.marks("").iter().for_each(|(name, _)| _ = item.as_object_mut().unwrap().remove(*name));
        item
    }

    fn join(&self, word: &str, rest: &[&str]) -> String {
        let word = if self.is_in_capitals { word.to_uppercase() } else { word.to_lowercase() };
        rest.iter().fold(word, |key, part| format!("{key}{}{part}", self.separator))
    }

    fn keys(&self, entity: &Entity, [parent, own, time]: [&str; 3], number: usize) -> [String; 2] {
        if self.convention == Convention::ElectroDb {
            let (of, name) = (self.parent, entity.name);
            return [format!("$shop#{of}id_{parent}"), format!("${name}_1#{name}id_{own}")]
                .map(|key| key.to_lowercase());
        }
        let (of_parent, of_own) = (self.join(self.parent, &[parent]), self.join(entity.name, &[own]));
        match entity.layout {
            Layout::Child => [of_parent, of_own],
            Layout::Own => [of_own.clone(), of_own],
            Layout::WordBehind(mark) => [of_parent, format!("{own}{mark}{}", self.join(entity.name, &[]))],
            Layout::History => [of_own, format!("v{}", number % (4 + number / 10))],
            Layout::ByTime => [of_parent, self.join(entity.name, &[time, own])],
        }
    }

    /// Those from 40 on have values of new kinds.
    fn item(&self, position: usize, number: usize) -> Written {
        let (entity, is_new) = (&self.entities[position], number >= 40);
        let random = &mut Rng::with_seed(self.seed << 20 | (position as u64) << 12 | number as u64);
        let (parent, own) =
            (id(&mut Rng::with_seed(number as u64 / 4), self.seed as usize % 4), id(random, entity.id_form));
        let time = format!(
            "2026-{:02}-{:02}T{:02}:{:02}:00Z",
            random.u8(1..13),
            random.u8(1..29),
            random.u8(..24),
            random.u8(..60)
        );
        let [partition, sort] = self.keys(entity, [&parent, &own, &time], number);
        let mut item = json!({ self.named("pk"): partition, self.named("sk"): sort, self.named("updatedAt"): time });
        if self.stores_types && number % 19 == 18 {
            return Written { item, entity: position, may_be_stamped: false };
        }
        let mut set = |name: &str, value: Value| item[self.named(name)] = value;
        set(&format!("{}Id", entity.name.to_lowercase()), json!(own));
        entity
            .fields
            .iter()
            .for_each(|field| set(field, json!(format!("{} {}", NAMES[random.usize(..8)], random.u16(..)))));
        if entity.has_a_kind {
            set("type", json!(["express", "standard"][random.usize(..2)]));
        }
        set("isGift", if self.convention == Convention::DotNet { json!(random.u8(..2)) } else { json!(random.bool()) });
        let keys = self
            .index_keys(entity.keys, random, is_new, &mut set)
            .map(|sort| [self.join(self.parent, &[&parent]), sort]);
        for (name, key) in ["gsi1pk", "gsi1sk"].into_iter().zip(keys.into_iter().flatten()) {
            set(name, json!(if self.convention == Convention::ElectroDb { key.to_lowercase() } else { key }));
        }
        let has_its_type = self.stores_types && number % 7 != 6;
        self.marks(entity.name)
            .into_iter()
            .filter(|_| has_its_type)
            .for_each(|(name, value)| item[name] = value.into());
        Written { item, entity: position, may_be_stamped: !has_its_type }
    }

    /// Sets the inputs, and gives the sort key if the item is in `gsi1`.
    fn index_keys(
        &self,
        keys: IndexKeys,
        random: &mut Rng,
        is_new: bool,
        set: &mut dyn FnMut(&str, Value),
    ) -> Option<String> {
        let (rank, [first, last]) = (
            if is_new { random.u32(1..2_000) } else { random.u32(100..1_000) },
            [(); 2].map(|()| NAMES[random.usize(..8)]),
        );
        set("rank", json!(rank));
        match keys {
            IndexKeys::None => None,
            IndexKeys::Sparse => {
                let (status, due) = (
                    ["open", "paid", "lost", "held"][random.usize(..3 + usize::from(is_new))],
                    format!("d{}", random.u32(..)),
                );
                set("status", json!(status));
                set("due", json!(due));
                (status == "open").then(|| self.join("due", &[&due]))
            }
            IndexKeys::Padded => {
                Some(self.join("rank", &[&format!("{rank:0width$}", width = 3 + self.seed as usize % 2 * 3)]))
            }
            IndexKeys::Unpadded => Some(self.join("rank", &[&rank.to_string()])),
            IndexKeys::Address => {
                let address =
                    format!("{}{rank}@example.com", if is_new { first.to_owned() } else { first.to_lowercase() });
                set("email", json!(address));
                Some(address.to_lowercase())
            }
            IndexKeys::Editable => {
                set("first", json!(first));
                set("last", json!(last));
                set(
                    "displayName",
                    json!(if is_new && random.bool() { "Dee".to_owned() } else { format!("{first} {last}") }),
                );
                None
            }
        }
    }

    pub fn items(&self, numbers: Range<usize>) -> Vec<Written> {
        numbers.flat_map(|number| (0..self.entities.len()).map(move |position| self.item(position, number))).collect()
    }
}
