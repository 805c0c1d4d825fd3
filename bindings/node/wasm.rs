//! The module's exports. Text goes in and out through two buffers, and rules and queries are known by a number.
//!
//! Each call returns such a number, or 0. It returns -1 when the output is an error.

use std::cell::RefCell;
use std::collections::BTreeMap;

use typestamp_core::api::{self, Error, Method};
use typestamp_core::query::Query;
use typestamp_core::rules::Rules;

#[derive(Default)]
struct Objects {
    rules: BTreeMap<i32, Rules>,
    queries: BTreeMap<i32, Query>,
    last_number: i32,
}

thread_local! {
    static INPUT: RefCell<Vec<u8>> = RefCell::default();
    static OUTPUT: RefCell<String> = RefCell::default();
    static OBJECTS: RefCell<Objects> = RefCell::default();
}

impl Objects {
    fn new_number(&mut self) -> i32 {
        self.last_number = self.last_number % i32::MAX + 1;
        self.last_number
    }
}

fn gone() -> Error {
    Error::new("rules", "these rules were made by another copy of typestamp")
}

fn run(length: usize, work: impl FnOnce(&mut Objects, &str) -> Result<(i32, String), Error>) -> i32 {
    let result = INPUT.with_borrow(|input| {
        let text =
            str::from_utf8(input.get(..length).unwrap_or_default()).map_err(|error| Error::new("item", error))?;
        OBJECTS.with_borrow_mut(|objects| work(objects, text))
    });
    let (status, output) = result.unwrap_or_else(|error| (-1, serde_json::to_string(&error).unwrap_or_default()));
    OUTPUT.set(output);
    status
}

/// Returns where to write the input.
#[unsafe(no_mangle)]
extern "C" fn reserve(bytes: usize) -> *mut u8 {
    INPUT.with_borrow_mut(|input| {
        input.resize(bytes.max(input.len()), 0);
        input.as_mut_ptr()
    })
}

#[unsafe(no_mangle)]
extern "C" fn output_start() -> *const u8 {
    OUTPUT.with_borrow(|output| output.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn output_length() -> usize {
    OUTPUT.with_borrow(String::len)
}

#[unsafe(no_mangle)]
extern "C" fn parse(length: usize) -> i32 {
    run(length, |objects, text| {
        let number = objects.new_number();
        objects.rules.insert(number, api::parse(text)?);
        Ok((number, String::new()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn call(length: usize, rules: i32, method: usize) -> i32 {
    run(length, |objects, input| {
        let (rules, method) = objects.rules.get(&rules).zip(Method::from_repr(method)).ok_or_else(gone)?;
        Ok((0, api::call(rules, method, input)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn start_query(length: usize) -> i32 {
    run(length, |objects, options| {
        let number = objects.new_number();
        objects.queries.insert(number, api::start_query(options)?);
        Ok((number, String::new()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn step_query(length: usize, rules: i32, query: i32) -> i32 {
    run(length, |objects, answers| {
        let (rules, query) = objects.rules.get(&rules).zip(objects.queries.get_mut(&query)).ok_or_else(gone)?;
        Ok((0, api::step_query(rules, query, answers)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn release(number: i32) {
    OBJECTS.with_borrow_mut(|objects| {
        objects.rules.remove(&number);
        objects.queries.remove(&number);
    });
}
