//! Between the objects that botocore has and the JSON that the core takes. Binary is base64 there.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use pyo3::IntoPyObjectExt as _;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDict, PyInt, PyList, PyString, PyTuple};
use serde_json::Value;
use typestamp_core::item::write_string;

/// DynamoDB nests 32 levels, each of which is two here. This also ends an object that holds itself.
const MAX_DEPTH: usize = 120;

pub fn text_of(object: &Bound<'_, PyAny>) -> PyResult<String> {
    let mut text = String::with_capacity(512);
    write(object, false, 0, &mut text).map(|()| text)
}

fn write(object: &Bound<'_, PyAny>, is_binary: bool, depth: usize, out: &mut String) -> PyResult<()> {
    if depth > MAX_DEPTH {
        return Err(PyValueError::new_err("the value is nested too deeply"));
    }
    if let Ok(text) = object.cast::<PyString>() {
        // botocore takes text for its bytes in UTF-8.
        if is_binary { write_string(out, &BASE64.encode(text.to_str()?)) } else { write_string(out, text.to_str()?) }
    } else if let Ok(members) = object.cast::<PyDict>() {
        out.push('{');
        for (position, (name, member)) in members.iter().enumerate() {
            let name = name.cast::<PyString>()?.to_str()?;
            out.push_str(if position > 0 { "," } else { "" });
            write_string(out, name);
            out.push(':');
            write(&member, name == "B" || name == "BS", depth + 1, out)?;
        }
        out.push('}');
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        out.push('[');
        for (position, element) in object.try_iter()?.enumerate() {
            out.push_str(if position > 0 { "," } else { "" });
            write(&element?, is_binary, depth + 1, out)?;
        }
        out.push(']');
    } else if let Ok(truth) = object.cast::<PyBool>() {
        out.push_str(if truth.is_true() { "true" } else { "false" });
    } else if object.is_instance_of::<PyInt>() {
        out.push_str(object.str()?.to_str()?);
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        write_string(out, &BASE64.encode(bytes.as_bytes()));
    } else if let Ok(bytes) = object.cast::<PyByteArray>() {
        write_string(out, &BASE64.encode(bytes.to_vec()));
    } else {
        // None, and what an answer has beside its items, such as a table's creation time.
        out.push_str("null");
    }
    Ok(())
}

/// An attribute that is named `B` holds an object, so only binary values are text under that name.
pub fn object_of<'py>(py: Python<'py>, value: &Value, is_binary: bool) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(truth) => truth.into_bound_py_any(py),
        Value::Number(number) => number.as_i64().into_bound_py_any(py),
        Value::String(text) if is_binary => Ok(PyBytes::new(py, &BASE64.decode(text).unwrap_or_default()).into_any()),
        Value::String(text) => text.into_bound_py_any(py),
        Value::Array(elements) => {
            let elements: PyResult<Vec<_>> = elements.iter().map(|element| object_of(py, element, is_binary)).collect();
            Ok(PyList::new(py, elements?)?.into_any())
        }
        Value::Object(members) => {
            let object = PyDict::new(py);
            for (name, member) in members {
                object.set_item(name, object_of(py, member, name == "B" || name == "BS")?)?;
            }
            Ok(object.into_any())
        }
    }
}
