//! How much of a live table's capacity, and of the account's Lambda concurrency, a job takes unless it is told.

use std::fmt;

use aws_sdk_dynamodb::types::{OnDemandThroughput, ProvisionedThroughputDescription, TableDescription};

/// The rest is the application's.
const SHARE: f64 = 0.25;
const MAX_DEFAULT_READ_UNITS: f64 = 4_000.0;
const MAX_DEFAULT_WRITE_UNITS: f64 = 1_000.0;

/// A limit in capacity units a second. It displays as a sentence that says where it comes from.
#[derive(Debug, Clone, PartialEq)]
pub struct Rate {
    pub units_per_second: f64,
    access: Access,
    basis: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

/// What a table or an index can take.
struct Capacity {
    units_per_second: i64,
    /// As in `the table's provisioned`.
    description: String,
}

impl Capacity {
    fn of(
        owner: &str,
        access: Access,
        provisioned: Option<&ProvisionedThroughputDescription>,
        on_demand: Option<&OnDemandThroughput>,
    ) -> Option<Self> {
        let (provisioned, cap) = match access {
            Access::Read => (
                provisioned.and_then(|all| all.read_capacity_units),
                on_demand.and_then(|all| all.max_read_request_units),
            ),
            Access::Write => (
                provisioned.and_then(|all| all.write_capacity_units),
                on_demand.and_then(|all| all.max_write_request_units),
            ),
        };
        // An on-demand table is provisioned with 0, and a cap that was lifted is -1.
        [(provisioned, "provisioned"), (cap, "on-demand cap of")].into_iter().find_map(|(units, kind)| {
            Some(Self { units_per_second: units.filter(|&units| units > 0)?, description: format!("{owner}'s {kind}") })
        })
    }

    fn of_table(table: &TableDescription, access: Access) -> Option<Self> {
        Self::of("the table", access, table.provisioned_throughput(), table.on_demand_throughput())
    }
}

impl Rate {
    /// For a Scan, which reads no index.
    pub fn for_reads(table: &TableDescription, given: Option<f64>) -> Self {
        Self::new(Access::Read, given, Capacity::of_table(table, Access::Read), MAX_DEFAULT_READ_UNITS)
    }

    /// For a Scan of an index. A local one has the table's capacity.
    pub fn for_reads_of_index(table: &TableDescription, name: &str, given: Option<f64>) -> Self {
        let global = table.global_secondary_indexes().iter().find(|index| index.index_name() == Some(name));
        let Some(index) = global else { return Self::for_reads(table, given) };
        let capacity = Capacity::of(name, Access::Read, index.provisioned_throughput(), index.on_demand_throughput());
        Self::new(Access::Read, given, capacity, MAX_DEFAULT_READ_UNITS)
    }

    /// A throttled index throttles the table's own writes, so the smallest capacity counts.
    pub fn for_writes(table: &TableDescription, given: Option<f64>) -> Self {
        let of_indexes = table.global_secondary_indexes().iter().filter_map(|index| {
            let name = index.index_name().unwrap_or_default();
            Capacity::of(name, Access::Write, index.provisioned_throughput(), index.on_demand_throughput())
        });
        let all = Capacity::of_table(table, Access::Write).into_iter().chain(of_indexes);
        Self::new(Access::Write, given, all.min_by_key(|capacity| capacity.units_per_second), MAX_DEFAULT_WRITE_UNITS)
    }

    fn new(access: Access, given: Option<f64>, capacity: Option<Capacity>, most: f64) -> Self {
        let (units_per_second, basis) = match (given, capacity) {
            (Some(given), None) => (given, "as given".to_owned()),
            (Some(given), Some(Capacity { units_per_second, description })) => {
                (given, format!("as given, of {description} {units_per_second}"))
            }
            (None, None) => (most, "the default for on-demand capacity without a cap".to_owned()),
            (None, Some(Capacity { units_per_second, description })) => {
                let share = units_per_second as f64 * SHARE;
                let portion = if share > most { "under a quarter" } else { "a quarter" };
                (share.min(most), format!("{portion} of {description} {units_per_second}"))
            }
        };
        Self { units_per_second, access, basis }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (noun, flag) = match self.access {
            Access::Read => ("read", "--max-rcu"),
            Access::Write => ("write", "--max-wcu"),
        };
        write!(f, "Using up to {} {noun} units a second ({flag}): {}.", self.units_per_second, self.basis)
    }
}

/// Each segment of a distributed backfill holds one unit of Lambda concurrency from start to end. The processor
/// draws on the same pool, which in a new account is 10.
pub fn segments_within(wanted: u32, unreserved_concurrency: u32) -> u32 {
    wanted.min((f64::from(unreserved_concurrency) * SHARE) as u32).max(1)
}

#[cfg(test)]
mod tests {
    use aws_sdk_dynamodb::types::GlobalSecondaryIndexDescription;

    use super::*;

    fn provisioned(read: i64, write: i64) -> ProvisionedThroughputDescription {
        ProvisionedThroughputDescription::builder().read_capacity_units(read).write_capacity_units(write).build()
    }

    fn capped(read: i64, write: i64) -> OnDemandThroughput {
        OnDemandThroughput::builder().max_read_request_units(read).max_write_request_units(write).build()
    }

    #[test]
    fn the_default_is_a_quarter_of_the_smallest_capacity() {
        let (table, index) = (TableDescription::builder, || GlobalSecondaryIndexDescription::builder().index_name("G"));
        let on_demand = || table().provisioned_throughput(provisioned(0, 0));
        let cases = [
            (on_demand(), [4_000.0, 1_000.0], "without a cap"),
            (on_demand().on_demand_throughput(capped(-1, 200)), [4_000.0, 50.0], "the table's on-demand cap of 200"),
            (table().provisioned_throughput(provisioned(5, 1)), [1.25, 0.25], "the table's provisioned 1"),
            (table().provisioned_throughput(provisioned(40_000, 40_000)), [4_000.0, 1_000.0], "under a quarter"),
            (
                table()
                    .provisioned_throughput(provisioned(400, 400))
                    .global_secondary_indexes(index().provisioned_throughput(provisioned(1, 40)).build()),
                [100.0, 10.0],
                "G's provisioned 40",
            ),
            (
                on_demand().global_secondary_indexes(index().on_demand_throughput(capped(1, 80)).build()),
                [4_000.0, 20.0],
                "G's on-demand cap of 80",
            ),
        ];
        for (table, expected, says) in cases {
            let table = table.build();
            let (reads, writes) = (Rate::for_reads(&table, None), Rate::for_writes(&table, None));
            assert_eq!([reads.units_per_second, writes.units_per_second], expected, "{says}");
            assert!(writes.to_string().contains(says), "{writes}");
            assert_eq!(Rate::for_writes(&table, Some(7.0)).units_per_second, 7.0);
        }
    }

    #[test]
    fn segments_take_a_quarter_of_the_concurrency_at_most() {
        assert_eq!([10, 1_000, 2].map(|concurrency| segments_within(16, concurrency)), [2, 16, 1]);
    }
}
