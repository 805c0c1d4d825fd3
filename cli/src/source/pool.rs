//! Shares parts among workers. A worker holds a part only while it reads one chunk, so a single large file
//! still keeps every core busy, and no more files are open than there are workers.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::{Chunk, Portion};

pub struct Pool {
    state: Mutex<PoolState>,
    returned: Condvar,
    takes_turns: bool,
}

struct PoolState {
    idle: VecDeque<Box<dyn Portion>>,
    held: usize,
    is_closed: bool,
}

impl Pool {
    pub fn new(parts: Vec<Box<dyn Portion>>, takes_turns: bool) -> Self {
        Self {
            state: Mutex::new(PoolState { idle: parts.into(), held: 0, is_closed: false }),
            returned: Condvar::new(),
            takes_turns,
        }
    }

    pub fn next_chunk(&self) -> Result<Option<Chunk>> {
        /// Taking turns keeps this many parts open.
        const TURNS: usize = 32;
        loop {
            let must_wait = |state: &mut PoolState| !state.is_closed && state.idle.is_empty() && state.held > 0;
            let mut state = self.returned.wait_while(self.lock(), must_wait).unwrap_or_else(PoisonError::into_inner);
            if state.is_closed {
                return Ok(None);
            }
            let Some(mut part) = state.idle.pop_front() else { return Ok(None) };
            state.held += 1;
            drop(state);

            let chunk = part.next_chunk();
            let mut state = self.lock();
            state.held -= 1;
            if let Ok(Some(_)) = chunk {
                let place = if self.takes_turns { state.idle.len().min(TURNS) } else { 0 };
                state.idle.insert(place, part);
            }
            self.returned.notify_all();
            if !matches!(chunk, Ok(None)) {
                return chunk;
            }
        }
    }

    pub fn close(&self) {
        self.lock().is_closed = true;
        self.returned.notify_all();
    }

    /// The parts that have more to give, with those first that are already open.
    pub fn into_rest(self) -> Vec<Box<dyn Portion>> {
        std::mem::take(&mut self.lock().idle).into()
    }

    fn lock(&self) -> MutexGuard<'_, PoolState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
