//! Kubernetes quantities, to and from the engine's units: bytes, millicores and whole devices.
//!
//! k8s-openapi keeps a quantity as text. The parser is ours because it must round exactly as the
//! kubelet does, and refuse an overflow with a message.

use std::collections::BTreeMap;

use crate::engine::{Amounts, CPU, MEMORY, MIB};

const LIMIT: i64 = 1 << 60;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0:?} is not a quantity; write it like 512Mi, 4Gi, 500m or 2")]
    Malformed(String),
    #[error("{0:?} is too large; the limit is 1Ei")]
    TooLarge(String),
}

/// Reads a quantity of `resource`, rounding fractions of a unit up as the kubelet does.
pub fn parse(resource: &str, text: &str) -> Result<i64, Error> {
    let malformed = || Error::Malformed(text.to_owned());
    let too_large = || Error::TooLarge(text.to_owned());
    let body = text.trim();
    let body = body.strip_prefix('+').unwrap_or(body);
    let split = body.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, suffix) = body.split_at(split.unwrap_or(body.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = (whole.to_owned() + fraction)
        .parse()
        .map_err(|_| malformed())?;
    let (twos, tens) = scale(suffix).ok_or_else(malformed)?;
    let places = i64::try_from(fraction.len()).map_err(|_| malformed())?;
    let tens = i64::from(tens) - places + if resource == CPU { 3 } else { 0 };

    let scaled = digits.checked_mul(1 << twos).ok_or_else(too_large)?;
    let power = u32::try_from(tens.abs()).map_or(None, |n| 10_i128.checked_pow(n));
    let amount = match power {
        _ if scaled == 0 => Some(0),
        Some(power) if tens < 0 => Some((scaled - 1) / power + 1),
        None if tens < 0 => Some(1),
        power => power.and_then(|power| scaled.checked_mul(power)),
    };
    let amount = amount.and_then(|n| i64::try_from(n).ok());
    amount.filter(|&n| n <= LIMIT).ok_or_else(too_large)
}

/// Quantities that the API server has accepted. One too large to read counts as the limit.
pub fn amounts(quantities: &BTreeMap<String, String>) -> Amounts {
    let mut amounts = Amounts::default();
    for (resource, text) in quantities {
        let absurd = if text.starts_with('-') { 0 } else { LIMIT };
        amounts.set(resource, parse(resource, text).unwrap_or(absurd));
    }
    amounts
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    let binary = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some((twos, _)) = (0..).step_by(10).zip(binary).find(|(_, s)| *s == suffix) {
        return Some((twos, 0));
    }
    if let Some((tens, _)) = (-9..).step_by(3).zip(decimal).find(|(_, s)| *s == suffix) {
        return Some((0, tens));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

/// Writes an amount of `resource` as a quantity. Memory is in `Mi` where that is exact.
pub fn format(resource: &str, amount: i64) -> String {
    match resource {
        _ if amount == 0 => "0".to_owned(),
        MEMORY if amount % MIB == 0 => format!("{}Mi", amount / MIB),
        CPU if amount % 1000 == 0 => (amount / 1000).to_string(),
        CPU => format!("{amount}m"),
        _ => amount.to_string(),
    }
}

/// Every resource of `amounts`, by name.
pub fn format_all(amounts: &Amounts) -> BTreeMap<String, String> {
    let entry = |(resource, amount): (&str, i64)| (resource.to_owned(), format(resource, amount));
    amounts.iter().map(entry).collect()
}

/// A size on disk, for a flag.
pub fn bytes(text: &str) -> Result<u64, Error> {
    parse("storage", text).map(i64::unsigned_abs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling_that_kubernetes_allows() {
        for (resource, text, amount) in [
            (MEMORY, "4Gi", 4 << 30),
            (MEMORY, "1.5Gi", 3 << 29),
            (MEMORY, "4G", 4_000_000_000),
            (MEMORY, "129e6", 129_000_000),
            (MEMORY, "1500m", 2),
            (MEMORY, "1e-99", 1),
            (MEMORY, "1E", 1_000_000_000_000_000_000),
            (MEMORY, " +0 ", 0),
            (CPU, "2", 2000),
            (CPU, ".5", 500),
            (CPU, "250m", 250),
            (CPU, "100n", 1),
            ("nvidia.com/gpu", "2", 2),
        ] {
            assert_eq!(parse(resource, text), Ok(amount), "{text}");
            assert_eq!(parse(resource, &format(resource, amount)), Ok(amount));
        }
    }

    #[test]
    fn refuses_what_is_no_quantity() {
        for text in ["", "Gi", "4GB", "4g", "-1", "1.2.3", "1e", "４"] {
            assert_eq!(parse(MEMORY, text), Err(Error::Malformed(text.into())));
        }
        for text in ["2Ei", "1e99", "1e2147483647"] {
            assert_eq!(parse(MEMORY, text), Err(Error::TooLarge(text.into())));
        }
    }
}
