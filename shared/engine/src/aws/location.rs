//! The region and account that an address names.

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Location<'a> {
    pub region: Option<&'a str>,
    pub account: Option<&'a str>,
}

impl<'a> Location<'a> {
    /// Of an ARN or a queue's URL. A bare name has neither part.
    pub fn of(address: &'a str) -> Self {
        let filled = |part: &'a str| Some(part).filter(|part| !part.is_empty());
        if let ["arn", _partition, _service, region, account, ..] = address.split(':').collect::<Vec<_>>()[..] {
            return Self { region: filled(region), account: filled(account) };
        }
        match address.split('/').collect::<Vec<_>>()[..] {
            ["https:" | "http:", "", host, account, _queue, ..] => {
                Self { region: region_of_queue_host(host), account: filled(account) }
            }
            _ => Self::default(),
        }
    }

    pub fn is_in_another_account_than(self, other: Location<'_>) -> bool {
        self.account.is_some() && self.account != other.account
    }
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

fn region_of_queue_host(host: &str) -> Option<&str> {
    let labels: Vec<_> = host.split('.').collect();
    match labels[..] {
        ["queue", "amazonaws", "com"] => Some("us-east-1"),
        [region, "queue", "amazonaws", ..] => Some(region),
        ["sqs" | "sqs-fips", region, _, _, ..] | [_, "sqs" | "sqs-fips", region, "vpce", ..] => Some(region),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_address_gives_its_region_and_account() {
        let cases = [
            ("https://sqs.eu-west-1.amazonaws.com/111/q.fifo", Some("eu-west-1"), Some("111")),
            ("https://sqs.cn-north-1.amazonaws.com.cn/111/q", Some("cn-north-1"), Some("111")),
            ("https://sqs-fips.us-east-2.amazonaws.com/111/q", Some("us-east-2"), Some("111")),
            ("https://sqs.eu-west-1.api.aws/111/q", Some("eu-west-1"), Some("111")),
            ("https://eu-west-1.queue.amazonaws.com/111/q", Some("eu-west-1"), Some("111")),
            ("https://queue.amazonaws.com/111/q", Some("us-east-1"), Some("111")),
            ("https://vpce-0a1b.sqs.eu-west-1.vpce.amazonaws.com/111/q", Some("eu-west-1"), Some("111")),
            ("http://127.0.0.1:4566/111/q", None, Some("111")),
            ("arn:aws:lambda:eu-west-1:111:function:f:live", Some("eu-west-1"), Some("111")),
            ("arn:aws:s3:::bucket", None, None),
            ("aws.partner/example.com/123/bus", None, None),
        ];
        for (address, region, account) in cases {
            assert_eq!(Location::of(address), Location { region, account }, "{address}");
        }
    }
}
