//! Kubernetes quantities (`5Gi`, `250m`, `1e3`), exact to a billionth.

pub const ONE: i128 = 1_000_000_000;

/// A number of billionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(pub i128);

pub fn parse(text: &str) -> Option<Quantity> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let position = |names: &[&str]| names.iter().position(|name| *name == suffix);
    let (binary, decimal) = if let Some(index) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (1 << (10 * (index + 1)), 0)
    } else if let Some(index) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (1, 3 * index as i64 - 9)
    } else {
        (1, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into())
    };
    let digits = digits.checked_mul(binary)?;
    let exponent = decimal + 9 - fraction.len() as i64;
    let power = 10_u128.checked_pow(exponent.unsigned_abs().try_into().ok()?)?;
    // Kubernetes rounds away from zero, so a tiny amount never reads as none.
    let size = if exponent < 0 { digits.div_ceil(power) } else { digits.checked_mul(power)? };
    let size = i128::try_from(size).ok()?;
    Some(Quantity(if text.starts_with('-') { -size } else { size }))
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
