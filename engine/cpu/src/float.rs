//! Floating-point numbers as WinDbg's C runtime prints them.

/// C's `%.{digits}g`, with the three-digit exponent of Microsoft's old runtime.
pub fn general(value: f64, digits: usize) -> String {
    let sign = if value.is_sign_negative() { "-" } else { "" };
    if !value.is_finite() {
        const INDEFINITE: u64 = 0xfff8 << 48;
        let name = if value.is_infinite() {
            "INF"
        } else if value.to_bits() == INDEFINITE {
            "IND"
        } else {
            "QNAN"
        };
        return format!("{sign}1.#{name}");
    }
    let value = away_if_halfway(value, |more| scientific(value, digits - 1 + more).0);
    let (mantissa, exponent) = scientific(value, digits - 1);
    let trimmed = |text: String| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text,
    };
    if (-4..digits as i32).contains(&exponent) {
        trimmed(format!("{value:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+04}", trimmed(mantissa))
    }
}

/// That runtime rounds a half away from zero, and Rust to even. `written` gives the value with more decimals.
pub fn away_if_halfway(value: f64, written: impl Fn(usize) -> String) -> f64 {
    const HALF: &str = "500000000000000000000";
    let text = written(HALF.len());
    // Past a double's own digits, the next one up would show.
    let is_short =
        |kept: &str| kept.replace(['-', '.'], "").trim_start_matches('0').len() <= f64::DIGITS as usize;
    if text.strip_suffix(HALF).is_some_and(is_short) { value.abs().next_up().copysign(value) } else { value }
}

/// An 80-bit x87 value, to the precision of a double.
pub fn extended(bits: u128) -> String {
    let (mantissa, exponent) = (bits as u64, (bits >> 64) as i32 & 0x7fff);
    let sign = if bits >> 79 & 1 == 1 { '-' } else { ' ' };
    if exponent == 0x7fff {
        return format!("{sign}{:<29}", if mantissa << 1 == 0 { "1.#INF" } else { "1.#QNAN" });
    }
    let fraction = mantissa as f64 / 2f64.powi(63);
    let value = fraction * 2f64.powi(exponent - 0x3fff);
    let (digits, power) = if mantissa == 0 || value.is_normal() {
        scientific(if mantissa == 0 { 0.0 } else { value }, 21)
    } else {
        let logarithm = fraction.log10() + f64::from(exponent - 0x3fff) * 2f64.log10();
        (format!("{:.21}", 10f64.powf(logarithm.rem_euclid(1.0))), logarithm.floor() as i32)
    };
    format!("{sign}{digits}e{power:+05}")
}

fn scientific(value: f64, decimals: usize) -> (String, i32) {
    let text = format!("{value:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

/// The nearest double to an x87 register's value.
pub fn extended_to_double(value: u128) -> f64 {
    let (mantissa, exponent) = (value as u64, (value >> 64) as i32 & 0x7fff);
    let magnitude = match exponent {
        0x7fff if mantissa << 1 != 0 => f64::NAN,
        _ => mantissa as f64 / 2f64.powi(63) * 2f64.powi(exponent - 0x3fff),
    };
    if value >> 79 & 1 == 1 { -magnitude } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_like_printf() {
        let values = [0.0, -167651.0, 0.0001, 1e-5, 41050300.0, 999999.5, f64::from(f32::from_bits(312))];
        let expected = ["0", "-167651", "0.0001", "1e-005", "4.10503e+007", "1e+006", "4.37205e-043"];
        assert_eq!(values.map(|value| general(value, 6)), expected);
    }

    #[test]
    fn rounds_a_half_away_from_zero() {
        assert_eq!(
            [general(254477.125, 8), general(-1.25, 2), general(2.675, 3)],
            ["254477.13", "-1.3", "2.67"]
        );
    }

    #[test]
    fn prints_x87_values() {
        assert_eq!(extended(0), " 0.000000000000000000000e+0000");
        assert_eq!(extended(0xc002_c800 << 48), "-1.250000000000000000000e+0001");
    }
}
