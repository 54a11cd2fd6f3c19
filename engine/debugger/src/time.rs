//! Times as WinDbg prints them. They are always in UTC, so that a dump reads the same everywhere.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use wdbg_formats::windows::FROM_1601_TO_1970;

const MOMENT: &str = "%a %b %e %T%.3f %Y (UTC + 0:00)";

/// `Thu Mar 22 10:07:53.000 2018 (UTC + 0:00)`
pub fn moment(since_1970: Duration) -> String {
    format(since_1970, MOMENT)
}

pub fn to_file_time(since_1970: Duration) -> u64 {
    ((since_1970 + FROM_1601_TO_1970).as_nanos() / 100) as u64
}

/// A count of 100 ns since 1601, in the form of [`moment`].
pub fn file_time(ticks: u64) -> String {
    let since_1970 = SignedDuration::from_micros((ticks / 10) as i64 - FROM_1601_TO_1970.as_micros() as i64);
    Timestamp::from_duration(since_1970).map_or("***** Invalid".into(), |it| it.strftime(MOMENT).to_string())
}

/// `Thu Mar 22 10:07:51 2018 (5AB38077)`
pub fn link_time(timestamp: u32) -> String {
    match timestamp {
        0 | 0xffff_fffe.. => format!("unavailable ({timestamp:08X})"),
        // Reproducible builds put a hash here.
        0x8000_0000.. => format!("***** Invalid ({timestamp:08X})"),
        _ => format!("{} ({timestamp:08X})", format(Duration::from_secs(timestamp.into()), "%a %b %e %T %Y")),
    }
}

/// `0 days 0:02:10.000`
pub fn span(time: Duration) -> String {
    let seconds = time.as_secs();
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    format!("{days} days {hours}:{minutes:02}:{:02}.{:03}", seconds % 60, time.subsec_millis())
}

pub fn format(since_1970: Duration, pattern: &str) -> String {
    let moment = Timestamp::UNIX_EPOCH.checked_add(since_1970);
    moment.map_or_else(|_| "not available".into(), |moment| moment.strftime(pattern).to_string())
}
