//! Text for people to read.

/// A duration such as `1.50s`, `2m 05s` or `1h 30m`.
pub fn duration(millis: u64) -> String {
    let seconds = millis / 1000;
    let minutes = seconds / 60;
    let hours = minutes / 60;
    if hours > 0 {
        format!("{hours}h {:02}m", minutes % 60)
    } else if minutes > 0 {
        format!("{minutes}m {:02}s", seconds % 60)
    } else {
        format!("{:.2}s", millis as f64 / 1000.0)
    }
}

/// Text without the control characters that could steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(could_steer_terminal, "\u{fffd}")
}

fn could_steer_terminal(character: char) -> bool {
    character.is_control() && character != '\n' && character != '\t'
}

#[cfg(test)]
#[test]
fn a_duration_has_the_units_that_suit_it() {
    assert_eq!([1500, 60_000, 3_599_999, 5_400_000].map(duration), ["1.50s", "1m 00s", "59m 59s", "1h 30m"]);
}
