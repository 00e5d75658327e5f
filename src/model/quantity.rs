//! Kubernetes quantities (`5Gi`, `250m`, `1e3`), exact to a billionth.

pub const ONE: i128 = 1_000_000_000;

/// A number of billionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(pub i128);

/// The parts of a quantity's text.
pub struct Written<'a> {
    negative: bool,
    pub whole: &'a str,
    pub fraction: &'a str,
    /// The power of two that the suffix stands for.
    pub binary: u32,
    /// The power of ten that the suffix stands for.
    pub decimal: i32,
}

pub fn parse(text: &str) -> Option<Quantity> {
    split(text)?.value()
}

pub fn split(text: &str) -> Option<Written<'_>> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let position = |names: &[&str]| names.iter().position(|name| *name == suffix);
    let (binary, decimal) = if let Some(index) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * (index as u32 + 1), 0)
    } else if let Some(index) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * index as i32 - 9)
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into())
    };
    Some(Written { negative: text.starts_with('-'), whole, fraction, binary, decimal })
}

impl Written<'_> {
    pub fn value(&self) -> Option<Quantity> {
        let digits: u128 = [self.whole, self.fraction].concat().parse().ok()?;
        let digits = digits.checked_mul(1 << self.binary)?;
        let exponent = i64::from(self.decimal) + 9 - self.fraction.len() as i64;
        let power = 10_u128.saturating_pow(exponent.unsigned_abs().try_into().ok()?);
        // Kubernetes rounds away from zero, so a tiny amount never reads as none.
        let size = if exponent < 0 { digits.div_ceil(power) } else { digits.checked_mul(power)? };
        let size = i128::try_from(size).ok()?;
        Some(Quantity(if self.negative { -size } else { size }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_suffix_family_is_read() {
        for (text, billionths) in [
            ("0", 0),
            ("5Gi", (5 << 30) * ONE),
            ("250m", ONE / 4),
            ("1.5k", 1500 * ONE),
            ("1e3", 1000 * ONE),
            ("1E", ONE * ONE * ONE),
            ("-2", -2 * ONE),
            ("0.1n", 1),
        ] {
            assert_eq!(parse(text), Some(Quantity(billionths)), "{text}");
        }
        for text in ["", "Gi", "5GB", "5 Gi", "1.2.3", "1e", "1e999", "1K"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
