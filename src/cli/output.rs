//! Text for terminals.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::decide::Tally;

/// A longer cell overflows, instead of widening every row.
const WIDEST_COLUMN: usize = 320;

/// Text from objects and files must not be able to steer the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, |c| c.escape_debug().to_string())
}

/// The same for a line of JSON, which stays the same JSON.
pub fn json_line(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(out, "{}", escaped(&serde_json::to_string(value)?, |c| format!("\\u{:04x}", u32::from(c))))
}

fn escaped(text: &str, escape: fn(char) -> String) -> Cow<'_, str> {
    // The two ranges reverse the direction of what follows.
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { escape(c) } else { c.to_string() }).collect()
}

/// Left-aligned columns; the first row is the header.
pub fn table<const N: usize>(out: &mut impl Write, rows: &[[String; N]]) -> io::Result<()> {
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| printable(&row[column]).chars().count());
        widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    for row in rows {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{:width$}  ", printable(cell))).collect();
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

pub fn yaml(documents: &[serde_json::Value]) -> io::Result<()> {
    let texts =
        documents.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>().map_err(io::Error::other)?;
    io::stdout().write_all(texts.join("---\n").as_bytes())
}

pub fn counts(out: &mut impl Write, tally: &Tally) -> io::Result<()> {
    tally.rows().try_for_each(|(verdict, reason, count)| {
        writeln!(out, "{}", format!("  {count:>7}  {:<6}  {reason}", verdict.name()).trim_end())
    })
}
