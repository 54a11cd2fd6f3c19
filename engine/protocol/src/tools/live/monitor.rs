//! What a session has printed since its caller was last told, and why it was last broken into.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
};

use wdbg_debugger::{Line, LineKind, Session};

use super::{RunReport, TargetState};

/// In bytes. A program may print without end, and what it printed last says most about a stop.
const OUTPUT_LIMIT: usize = 16 << 10;

#[derive(Default)]
pub struct Monitor {
    tail: RefCell<Tail>,
    /// The number of the last stop that a time limit caused.
    pub(super) timed_out_at: Cell<Option<u32>>,
}

#[derive(Default)]
struct Tail {
    lines: VecDeque<String>,
    size: usize,
    is_cut: bool,
    ends_in_error: bool,
}

impl Monitor {
    pub fn show(&self, line: &Line) {
        let mut tail = self.tail.borrow_mut();
        let mut text = String::from_iter(line.spans.iter().map(|span| &*span.text));
        tail.is_cut |= text.len() >= OUTPUT_LIMIT;
        text.truncate(text.floor_char_boundary(OUTPUT_LIMIT - 1));
        tail.size += text.len() + 1;
        tail.lines.push_back(text + "\n");
        tail.ends_in_error = line.kind == LineKind::Error;
        while tail.size > OUTPUT_LIMIT
            && let Some(oldest) = tail.lines.pop_front()
        {
            tail.size -= oldest.len();
            tail.is_cut = true;
        }
    }

    /// Also says whether its start was dropped.
    pub fn take_output(&self) -> (String, bool) {
        let Tail { lines, is_cut, .. } = self.tail.take();
        (lines.into_iter().collect(), is_cut)
    }

    pub fn running(&self) -> RunReport {
        let (output, output_truncated) = self.take_output();
        RunReport {
            target_state: TargetState::Running,
            stop: None,
            epoch: None,
            timed_out: false,
            verdict: None,
            output,
            output_truncated,
            notes: Vec::new(),
        }
    }

    pub(super) fn stopped(&self, session: &mut Session) -> RunReport {
        let timed_out = self.timed_out_at.get() == Some(session.stop_count());
        let report = RunReport::of(session, timed_out);
        let (output, output_truncated) = self.take_output();
        RunReport { output, output_truncated, ..report }
    }

    pub fn forget_error(&self) {
        self.tail.borrow_mut().ends_in_error = false;
    }

    pub fn ends_in_error(&self) -> bool {
        self.tail.borrow().ends_in_error
    }
}
