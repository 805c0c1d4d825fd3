"""The rules files against the JSON Schema that editors use."""

import json
import tomllib

from harness import ROOT, expect
from jsonschema.validators import validator_for


def check() -> None:
    schema = json.loads((ROOT / "cli/rules.schema.json").read_text())
    validator_for(schema).check_schema(schema)
    validator = validator_for(schema)(schema)

    def mistakes(text: str) -> list[str]:
        return [error.message for error in validator.iter_errors(tomllib.loads(text))]

    for path in [ROOT / "typestamp.toml", *sorted(ROOT.glob("examples/*.toml"))]:
        expect(f"{path.relative_to(ROOT)} fits the schema", mistakes(path.read_text()), [])
    misspelt = (ROOT / "typestamp.toml").read_text().replace("type_field", "type_feild")
    expect("a misspelt setting does not", any("type_feild" in mistake for mistake in mistakes(misspelt)))
