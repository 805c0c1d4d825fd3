//! The module `typestamp._core`. It only passes calls on to the core.

mod body;
mod json;
mod planner;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use typestamp_core::api::{self, Error};

pyo3::import_exception!(typestamp._errors, RulesError);
pyo3::import_exception!(typestamp._errors, QueryError);
pyo3::import_exception!(typestamp._errors, CursorError);

fn raised(Error { kind, message, line, column }: Error) -> PyErr {
    match kind {
        "rules" => RulesError::new_err((message, line, column)),
        "query" => QueryError::new_err(message),
        "cursor" => CursorError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

fn returned(py: Python<'_>, answer: Result<String, Error>) -> PyResult<Bound<'_, PyAny>> {
    let tree =
        serde_json::from_str(&answer.map_err(raised)?).map_err(|error| PyValueError::new_err(error.to_string()))?;
    json::object_of(py, &tree, false)
}

#[pyclass(frozen)]
struct Rules(typestamp_core::rules::Rules);

#[pymethods]
impl Rules {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        api::parse(text).map(Self).map_err(raised)
    }

    fn call<'py>(&self, method: &str, input: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let method = method.parse().map_err(|_| PyValueError::new_err("no such method"))?;
        returned(input.py(), api::call(&self.0, method, &json::text_of(input)?))
    }
}

/// A request's body, with binary as botocore has it.
#[pyfunction]
fn parameters_of<'py>(py: Python<'py>, body: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    returned(py, Ok(String::from_utf8_lossy(body).into_owned()))
}

#[pyclass]
struct Query(typestamp_core::query::Query);

#[pymethods]
impl Query {
    #[new]
    fn new(options: &Bound<'_, PyAny>) -> PyResult<Self> {
        api::start_query(&json::text_of(options)?).map(Self).map_err(raised)
    }

    fn step<'py>(&mut self, rules: &Rules, answers: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        returned(answers.py(), api::step_query(&rules.0, &mut self.0, &json::text_of(answers)?))
    }
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{Query, Rules, parameters_of, planner::Planner};
}
