use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Asking,
    /// Counts the bytes of the file as it is sent, with those saved earlier.
    Downloading {
        done: u64,
        total: Option<u64>,
    },
    Retrying,
    Copying,
    Expanding,
    Validating,
}

/// Prints as `Downloading (7/8): large.pdb - 50% (3.0 GiB / 6.0 GiB)`.
pub struct Progress {
    finished: usize,
    count: usize,
    name: String,
    stage: Stage,
}

impl Progress {
    pub(super) fn new(finished: usize, count: usize, name: String, stage: Stage) -> Self {
        Progress { finished, count, name, stage }
    }

    /// The bytes that have arrived of the named file and its size, while both are known.
    pub fn bytes(&self) -> Option<(u64, u64)> {
        let Stage::Downloading { done, total } = self.stage else { return None };
        total.filter(|&total| total > 0).map(|total| (done, total))
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.stage {
            Stage::Asking => "Requesting",
            Stage::Downloading { .. } => "Downloading",
            Stage::Retrying => "Retrying",
            Stage::Copying => "Copying",
            Stage::Expanding => "Expanding",
            Stage::Validating => "Validating",
        };
        write!(f, "{label} ({}/{}): {}", self.finished, self.count, self.name)?;
        match (self.bytes(), self.stage) {
            (Some((done, total)), _) => {
                write!(
                    f,
                    " - {}% ({} / {})",
                    u128::from(done) * 100 / u128::from(total),
                    size(done),
                    size(total)
                )
            }
            (None, Stage::Downloading { done, .. }) => write!(f, " - {}", size(done)),
            (None, _) => Ok(()),
        }
    }
}

pub fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(4) {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.1} {}iB",
            bytes as f64 / 1024f64.powi(power as i32),
            ["K", "M", "G", "T"][power as usize - 1]
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_needs_a_known_size() {
        let text = |total| {
            Progress::new(7, 8, "large.pdb".into(), Stage::Downloading { done: 3 << 30, total }).to_string()
        };
        assert_eq!(text(Some(6 << 30)), "Downloading (7/8): large.pdb - 50% (3.0 GiB / 6.0 GiB)");
        assert_eq!(text(None), "Downloading (7/8): large.pdb - 3.0 GiB");
    }
}
