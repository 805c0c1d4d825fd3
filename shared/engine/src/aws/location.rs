//! The region and account that an address names.

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Location<'a> {
    pub region: Option<&'a str>,
    pub account: Option<&'a str>,
}

impl<'a> Location<'a> {
    /// A bare name has neither part.
    pub fn of_arn(address: &'a str) -> Self {
        let filled = |part: &'a str| Some(part).filter(|part| !part.is_empty());
        match address.split(':').collect::<Vec<_>>()[..] {
            ["arn", _partition, _service, region, account, ..] => {
                Self { region: filled(region), account: filled(account) }
            }
            _ => Self::default(),
        }
    }

    /// Local engines name themselves where the region goes, as in `ddblocal`.
    pub fn is_emulated(self) -> bool {
        self.region.is_some_and(|region| !region.contains('-'))
    }

    pub fn is_in_another_account_than(self, other: Location<'_>) -> bool {
        self.account.is_some() && self.account != other.account
    }
}

/// From a table's name or its ARN.
pub fn table_name(address: &str) -> &str {
    address.split('/').nth(1).unwrap_or(address)
}

/// Where a resource is when its address does not say.
#[derive(Debug, Clone, Copy)]
pub struct Account<'a> {
    pub region: &'a str,
    pub id: &'a str,
}

impl Account<'_> {
    pub fn partition(self) -> &'static str {
        let others = [("cn-", "aws-cn"), ("us-gov-", "aws-us-gov"), ("eusc-", "aws-eusc")];
        others.into_iter().find(|(prefix, _)| self.region.starts_with(prefix)).map_or("aws", |(_, partition)| partition)
    }

    pub fn arn(self, service: &str, resource: &str) -> String {
        format!("arn:{}:{service}:{}:{}:{resource}", self.partition(), self.region, self.id)
    }
}
