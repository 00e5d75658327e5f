//! Looking values up in Prometheus' text format.

/// One scrape.
#[derive(Clone, Debug)]
pub struct Metrics {
    pub text: String,
}

impl Metrics {
    /// The sum of the series of `name` that have these labels, or `None` if there is none.
    pub fn get(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        self.text
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '))
            .filter(|(series, _)| series.is_empty() || series.starts_with('{'))
            .filter(|(series, _)| labels.iter().all(|&(key, value)| has_label(series, key, value)))
            .map(|(_, value)| value.parse().expect("a sample is a number"))
            .reduce(|sum: f64, value| sum + value)
    }
}

fn has_label(series: &str, key: &str, value: &str) -> bool {
    ['{', ','].iter().any(|before| series.contains(&format!("{before}{key}=\"{value}\"")))
}
