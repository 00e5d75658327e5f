//! Rewrites a regular expression from Go's RE2 syntax to that of the `regex` crate.
//!
//! The two look alike, but the crate's `\d`, `\s`, `\w` and `\b` go beyond ASCII, and it gives a meaning to text that
//! is literal in RE2, such as `&&` in a class. So each literal is escaped, and only what RE2 knows is passed on.

const MAX_REPEAT: u32 = 1000;
const NAMED_CLASSES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";

/// `None` if RE2 would refuse it. The crate finds the other mistakes, such as an open group.
pub fn translate(source: &str) -> Option<String> {
    let mut reader = Reader(source);
    let mut result = String::new();
    let mut after_repeat = false;
    while !reader.0.is_empty() {
        if let Some(repeat) = reader.repeat() {
            let too_many = repeat.split(['{', ',', '}']).any(|count| count.parse().is_ok_and(|n: u32| n > MAX_REPEAT));
            if after_repeat || too_many {
                return None;
            }
            result += repeat;
            result.extend(reader.skip("?").then_some('?'));
            after_repeat = true;
        } else {
            result += &reader.item()?;
            after_repeat = false;
        }
    }
    Some(result)
}

/// The text that is left.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn skip(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> Option<&'a str> {
        let taken;
        (taken, self.0) = self.0.split_at_checked(bytes)?;
        Some(taken)
    }

    fn next(&mut self) -> Option<char> {
        let next = self.0.chars().next()?;
        self.take(next.len_utf8()).map(|_| next)
    }

    /// The text before `end`, which is skipped too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let taken;
        (taken, self.0) = self.0.split_once(end)?;
        Some(taken)
    }

    /// A brace that does not start `{n}`, `{n,}` or `{n,m}` is a literal.
    fn repeat(&mut self) -> Option<&'a str> {
        if self.0.starts_with(['*', '+', '?']) {
            return self.take(1);
        }
        let (counts, _) = self.0.strip_prefix('{')?.split_once('}')?;
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        let is_count = |text: &str| text.bytes().all(|c| c.is_ascii_digit()) && (text == "0" || !text.starts_with('0'));
        if !least.is_empty() && is_count(least) && is_count(most) { self.take(counts.len() + 2) } else { None }
    }

    fn item(&mut self) -> Option<String> {
        for (anchor, translated) in [(r"\A", r"\A"), (r"\z", r"\z"), (r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)")] {
            if self.skip(anchor) {
                return Some(translated.to_owned());
            }
        }
        if self.skip(r"\Q") {
            Some(regex::escape(self.until(r"\E").or_else(|| self.take(self.0.len()))?))
        } else if self.skip("(?P<") || self.skip("(?<") {
            let name = self.until(">")?;
            (!name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')).then(|| "(".to_owned())
        } else if self.skip("(?") {
            let flags = self.take(self.0.find(|c| !"imsU-".contains(c))?)?;
            self.next().filter(|end| matches!(end, ':' | ')')).map(|end| format!("(?{flags}{end}"))
        } else if self.skip("[") {
            self.class()
        } else if self.0.starts_with(['(', ')', '|', '^', '$', '.']) {
            self.take(1).map(str::to_owned)
        } else {
            self.escaped_class().or_else(|| self.literal())
        }
    }

    /// What follows a `[`.
    fn class(&mut self) -> Option<String> {
        let negation = if self.skip("^") { "^" } else { "" };
        let mut members = String::new();
        while members.is_empty() || !self.skip("]") {
            if self.0.strip_prefix("[:").is_some_and(|rest| rest.contains(":]")) {
                self.skip("[:");
                let name = self.until(":]")?;
                NAMED_CLASSES.split(' ').find(|known| *known == name.strip_prefix('^').unwrap_or(name))?;
                members += &format!("[:{name}:]");
            } else if let Some(class) = self.escaped_class() {
                members += &class;
            } else {
                members += &self.literal()?;
                if !self.0.starts_with("-]") && self.skip("-") {
                    members += &format!("-{}", self.literal()?);
                }
            }
        }
        Some(format!("[{negation}{members}]"))
    }

    /// A class such as `\d` or `\p{Greek}`. Reads nothing if there is none.
    fn escaped_class(&mut self) -> Option<String> {
        let mut ahead = Reader(self.0.strip_prefix('\\')?);
        let letter = ahead.next()?;
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            'p' => {
                let name = if ahead.skip("{") { ahead.until("}") } else { ahead.take(1) }?;
                let (escape, name) = name.strip_prefix('^').map_or(('p', name), |name| ('P', name));
                name.chars().all(|c| c.is_ascii_alphabetic() || c == '_').then(|| format!(r"\{escape}{{{name}}}"))?
            }
            _ => return None,
        };
        *self = ahead;
        Some(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" }))
    }

    /// One character, in a form that is literal both in a class and outside one.
    fn literal(&mut self) -> Option<String> {
        let code = if self.skip(r"\") { self.escaped_code()? } else { self.next()?.into() };
        Some(format!(r"\x{{{code:x}}}"))
    }

    fn escaped_code(&mut self) -> Option<u32> {
        // A single digit other than zero would be a back reference.
        let octal = self.0.bytes().take(3).take_while(|c| matches!(c, b'0'..=b'7')).count();
        if octal > 1 || self.0.starts_with('0') {
            return u32::from_str_radix(self.take(octal)?, 8).ok();
        }
        match self.next()? {
            'x' => {
                let digits = if self.skip("{") { self.until("}") } else { self.take(2) }?;
                u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
            }
            // These stand for the control characters 7 and 9 to 13.
            letter if letter.is_ascii_alphanumeric() => "a tnvfr".find(letter).map(|index| 7 + index as u32),
            mark => mark.is_ascii().then_some(mark.into()),
        }
    }
}
