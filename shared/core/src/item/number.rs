//! DynamoDB numbers: up to 38 digits, compared and printed without rounding.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

const MAX_DIGITS: usize = 38;
/// From 1E-130 to under 1E+126.
const POINT_RANGE: std::ops::RangeInclusive<i64> = -129..=126;

/// `0.digits × 10^point`, with no zero at either end of `digits`, so that equal values are equal here.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Decimal {
    negative: bool,
    digits: String,
    point: i64,
}

impl Decimal {
    /// `None` for anything that DynamoDB would not store.
    pub fn parse(text: &str) -> Option<Self> {
        let negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let digits = all.trim_matches('0');
        if digits.is_empty() {
            return Some(Self { negative: false, digits: String::new(), point: 0 });
        }
        let leading_zeros = all.len() - all.trim_start_matches('0').len();
        let point = whole.len() as i64 - leading_zeros as i64 + i64::from(exponent);
        let storable = digits.len() <= MAX_DIGITS && POINT_RANGE.contains(&point);
        storable.then(|| Self { negative, digits: digits.to_owned(), point })
    }

    #[inline]
    pub(super) fn is_valid(text: &str) -> bool {
        is_short_and_canonical(text) || Self::parse(text).is_some()
    }

    /// Of a number that is known to be valid.
    pub(super) fn significant_digits(text: &str) -> usize {
        let mantissa = text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
        let digits = mantissa.filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0');
        digits.zip(1..).filter(|&(digit, _)| digit != b'0').last().map_or(0, |(_, count)| count)
    }

    /// 42 digits that sort as the numbers do. Stored keys depend on this: see docs/formats.md.
    pub fn sortable(&self) -> String {
        const EXPONENT_BIAS: i64 = 500;
        let exponent = if self.digits.is_empty() { 0 } else { self.point - 1 + EXPONENT_BIAS };
        let magnitude = format!("1{exponent:03}{:0<MAX_DIGITS$}", self.digits);
        if self.negative { format!("0{}", nines_complement(&magnitude[1..])) } else { magnitude }
    }

    /// `None` where DynamoDB could not store the sum.
    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        if self.digits.is_empty() || other.digits.is_empty() {
            return Some(if self.digits.is_empty() { other } else { self }.clone());
        }
        let exponent = |number: &Self| number.point - number.digits.len() as i64;
        let lowest = exponent(self).min(exponent(other));
        let scaled = |number: &Self| {
            let shift = 10_i128.checked_pow(u32::try_from(exponent(number) - lowest).ok()?)?;
            number.digits.parse::<i128>().ok()?.checked_mul(shift * i128::from(number.sign()))
        };
        Self::parse(&format!("{}e{lowest}", scaled(self)?.checked_add(scaled(other)?)?))
    }

    pub fn negated(&self) -> Self {
        Self { negative: self.sign() > 0, ..self.clone() }
    }

    fn sign(&self) -> i8 {
        match (self.digits.is_empty(), self.negative) {
            (true, _) => 0,
            (false, true) => -1,
            (false, false) => 1,
        }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let magnitude = (self.point, &self.digits).cmp(&(other.point, &other.digits));
        self.sign().cmp(&other.sign()).then(if self.negative { magnitude.reverse() } else { magnitude })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Canonical decimal: no exponent, plus sign or spare zeros. Stored keys and shard numbers depend on it.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, digits) = (if self.negative { "-" } else { "" }, &self.digits);
        let shift = self.point.unsigned_abs() as usize;
        if digits.is_empty() {
            f.write_str("0")
        } else if self.point <= 0 {
            write!(f, "{sign}0.{}{digits}", "0".repeat(shift))
        } else if shift >= digits.len() {
            write!(f, "{sign}{digits:0<shift$}")
        } else {
            write!(f, "{sign}{}.{}", &digits[..shift], &digits[shift..])
        }
    }
}

/// Each digit taken from nine, which turns the order of equally long numbers around.
pub fn nines_complement(digits: &str) -> String {
    digits.bytes().map(|digit| char::from(b'9' - (digit - b'0'))).collect()
}

pub(super) fn canonical(text: Cow<'_, str>) -> Cow<'_, str> {
    if is_short_and_canonical(&text) {
        return text;
    }
    Decimal::parse(&text).map_or(text, |number| number.to_string().into())
}

/// Nearly every stored number passes this, which spares it the parse.
#[inline]
fn is_short_and_canonical(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let (whole, rest) = unsigned.split_at(unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let whole_is_bare = matches!(whole, [_] | [b'1'..=b'9', ..]);
    let rest_is_bare = match rest {
        [] => text != "-0",
        [b'.', fraction @ .., b'1'..=b'9'] => fraction.iter().all(u8::is_ascii_digit),
        _ => false,
    };
    text.len() <= MAX_DIGITS && whole_is_bare && rest_is_bare
}
