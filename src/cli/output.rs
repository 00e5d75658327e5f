//! Text for terminals.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::run::board::Tally;

/// Text from objects and files must not be able to steer the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).collect()
}

/// Left-aligned columns; the first row is the header.
pub fn table<const N: usize>(out: &mut impl Write, rows: &[[String; N]]) -> io::Result<()> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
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
