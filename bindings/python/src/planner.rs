//! Plans the writes of one attachment.

use std::borrow::Cow;
use std::sync::Mutex;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use typestamp_core::ask::Facts;
use typestamp_core::attach::{self, Call, EditedUpdate, PreparedUpdates, Step};

use crate::{Rules, body, json};

/// It holds what is the same from call to call, so that no call has to convert that.
#[pyclass(frozen)]
pub struct Planner {
    rules: Py<Rules>,
    table: String,
    facts: Facts,
    prepared: Mutex<PreparedUpdates>,
}

type Planned<'py> = (Option<Bound<'py, PyBytes>>, usize, usize, Option<Bound<'py, PyAny>>);

#[pymethods]
impl Planner {
    #[new]
    fn new(rules: Py<Rules>, table: String, facts: &Bound<'_, PyAny>) -> PyResult<Self> {
        let facts = serde_json::from_str(&json::text_of(facts)?).map_err(unreadable)?;
        Ok(Self { rules, table, facts, prepared: Mutex::default() })
    }

    /// `context` has the other members of a [`Call`]. Gives any edited body, the counts of writes that are repaired
    /// and left to the stream, and the rest of the core's step, with the attributes to `hide`. Most steps have no rest.
    fn plan<'py>(
        &self,
        py: Python<'py>,
        operation: &str,
        body: &[u8],
        context: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Planned<'py>> {
        let (rules, body) = (&self.rules.get().0, str::from_utf8(body).map_err(unreadable)?);
        // A thread that finds them in use plans in full.
        let mut prepared =
            (operation == "UpdateItem" && context.is_none()).then(|| self.prepared.try_lock().ok()).flatten();
        if let Some(EditedUpdate { json, repairs }) =
            prepared.as_ref().and_then(|all| all.edit(rules, &self.facts, body))
        {
            return Ok((Some(PyBytes::new(py, json.as_bytes())), repairs.into(), 0, None));
        }
        self.plan_in_full(py, operation, body, context, prepared.as_deref_mut())
    }
}

impl Planner {
    // Its large frame would slow a prepared update.
    #[inline(never)]
    fn plan_in_full<'py>(
        &self,
        py: Python<'py>,
        operation: &str,
        body: &str,
        context: Option<&Bound<'py, PyAny>>,
        prepared: Option<&mut PreparedUpdates>,
    ) -> PyResult<Planned<'py>> {
        let rules = &self.rules.get().0;
        let (writes, context) =
            (body::writes_in(operation, body).map_err(unreadable)?, context.map(json::text_of).transpose()?);
        let context = context.as_deref().map_or(Ok(Call::default()), serde_json::from_str).map_err(unreadable)?;
        let call = Call { table: Cow::from(&self.table), writes, facts: Some(Cow::Borrowed(&self.facts)), ..context };
        let mut step = attach::step(rules, &call);
        let edits = std::mem::take(&mut step.edits);
        let sole_edit = if let [Some(edit)] = &edits[..] { Some(edit) } else { None };
        if let Some((prepared, edit)) = prepared.zip(sole_edit) {
            prepared.prepare(rules, &self.facts, &call.writes[0], edit);
        }

        let edited = (!edits.is_empty()).then(|| PyBytes::new(py, body::edited(body, &call.writes, &edits).as_bytes()));
        // Only an update that is alone can return attributes.
        let rest = rest_of(py, &step, sole_edit.map_or(&[], |edit| &edit.hide))?;
        Ok((edited, step.repaired, step.left_to_stream, rest))
    }
}

fn rest_of<'py>(py: Python<'py>, step: &Step, hidden: &[String]) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Step { questions, fail_without_items, state, facts, .. } = step;
    if questions.is_empty() && fail_without_items.is_none() && state.is_none() && facts.is_none() && hidden.is_empty() {
        return Ok(None);
    }
    let rest = json::object_of(py, &serde_json::to_value(step).map_err(unreadable)?, false)?;
    rest.set_item("hide", hidden).map(|()| Some(rest))
}

fn unreadable(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}
