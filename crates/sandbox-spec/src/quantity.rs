//! Sizes, CPU shares and durations, as people type them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use nom::character::complete::{alpha0, char, digit1, u64};
use nom::combinator::opt;
use nom::sequence::preceded;

use crate::error::{SpecError, invalid, parse_all};

const UNITS: [(&str, u64); 5] =
    [("T", 1 << 40), ("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10), ("B", 1)];

/// A positive number of bytes. Units are binary: `1G`, `1GB` and `1GiB` are the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(i64);

impl Size {
    /// The size in bytes. It is positive, and signed because the backends' APIs are.
    pub fn bytes(self) -> i64 {
        self.0
    }

    /// The size in MiB, if it is a whole number of them.
    pub fn whole_mib(self) -> Option<i64> {
        (self.0 % (1 << 20) == 0).then_some(self.0 >> 20)
    }
}

impl FromStr for Size {
    type Err = SpecError;

    /// A bare number is refused: Docker reads it as bytes, and msb as MiB.
    fn from_str(text: &str) -> Result<Self, SpecError> {
        let bytes_in = |unit: &str| {
            let unit = unit.to_ascii_uppercase();
            let letter = ["IB", "B", "I"]
                .iter()
                .find_map(|tail| unit.strip_suffix(tail).filter(|rest| !rest.is_empty()));
            UNITS.iter().find(|(name, _)| *name == letter.unwrap_or(&unit)).map(|(_, bytes)| *bytes)
        };
        scaled(text, bytes_in).and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or_else(|| {
            invalid("size", text, "use a positive number with a unit, such as 512M or 1.5G")
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.0.unsigned_abs();
        let (name, unit) =
            UNITS.into_iter().find(|(_, unit)| bytes.is_multiple_of(*unit)).unwrap_or(("B", 1));
        write!(f, "{}{name}", bytes / unit)
    }
}

/// A positive number of CPUs, in thousandths.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cpus(u32);

impl Cpus {
    /// The share in thousandths of a CPU.
    pub fn millis(self) -> u32 {
        self.0
    }

    /// The count, if it is a whole number.
    pub fn whole(self) -> Option<u32> {
        self.0.is_multiple_of(1000).then_some(self.0 / 1000)
    }
}

impl FromStr for Cpus {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        scaled(text, |unit| unit.is_empty().then_some(1000))
            .and_then(|millis| millis.try_into().ok())
            .map(Self)
            .ok_or_else(|| invalid("CPU count", text, "use a positive number, such as 2 or 0.5"))
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", f64::from(self.0) / 1000.0)
    }
}

/// Reads `500ms`, `30s`, `5m`, `1.5h` or `7d`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, SpecError> {
    const CENTURY_MILLIS: u64 = 36_525 * 86_400_000;
    let millis_in = |unit: &str| match unit {
        "ms" => Some(1),
        "" | "s" => Some(1000),
        "m" => Some(60_000),
        "h" => Some(3_600_000),
        "d" => Some(86_400_000),
        _ => None,
    };
    scaled(text, millis_in)
        .filter(|millis| *millis <= CENTURY_MILLIS)
        .map(Duration::from_millis)
        .ok_or_else(|| {
            invalid("duration", text, "use a positive time, such as 500ms, 30s, 5m, 1h or 7d")
        })
}

/// A decimal number times its unit's worth, rounded down; `None` unless that is positive.
fn scaled(text: &str, worth: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let (whole, fraction, unit) = parse_all(text, (u64, opt(preceded(char('.'), digit1)), alpha0))?;
    let worth = worth(unit)?;
    let digits = fraction.unwrap_or_default().bytes().rev();
    let part = digits.fold(0, |carry, digit| (carry + u64::from(digit - b'0') * worth) / 10);
    whole.checked_mul(worth)?.checked_add(part).filter(|total| *total > 0)
}
