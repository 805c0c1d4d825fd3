//! How many calls to one service may run at once.

use std::cell::Cell;

/// Throttling halves it, and each full round of successes adds one call, as in TCP.
#[derive(Debug)]
pub struct ConcurrencyLimit {
    allowed: Cell<f32>,
    most: f32,
    /// How often it was halved. A call that started before the last time says nothing about the new limit.
    generation: Cell<u32>,
}

impl ConcurrencyLimit {
    pub fn new(most: u16) -> Self {
        Self { allowed: Cell::new(most.into()), most: most.into(), generation: Cell::new(0) }
    }

    pub(super) fn allowed(&self) -> usize {
        self.allowed.get() as usize
    }

    pub(super) fn generation(&self) -> u32 {
        self.generation.get()
    }

    pub(super) fn note_answer(&self, generation_at_start: u32, was_throttled: bool) {
        let allowed = self.allowed.get();
        if !was_throttled {
            self.allowed.set((allowed + 1.0 / allowed).min(self.most));
        } else if generation_at_start == self.generation.get() {
            self.allowed.set((allowed / 2.0).max(1.0));
            self.generation.set(generation_at_start.wrapping_add(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_of_throttling_halves_it_once_and_successes_win_it_back() {
        let limit = ConcurrencyLimit::new(16);
        (0..16).for_each(|_| limit.note_answer(0, true));
        assert_eq!(limit.allowed(), 8);
        (0..9).for_each(|_| limit.note_answer(1, false));
        assert_eq!(limit.allowed(), 9);
        (0..10).for_each(|_| limit.note_answer(limit.generation(), true));
        assert_eq!(limit.allowed(), 1);
        (0..1_000).for_each(|_| limit.note_answer(limit.generation(), false));
        assert_eq!(limit.allowed(), 16);
    }
}
