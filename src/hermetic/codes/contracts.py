"""The codes of contract runs, and of assertions on schemas."""

CODES = {
    "X_CONTRACT_DEFECT": (
        "On input that its own schema accepts, an operation raised, answered 5xx, or gave an "
        "answer that is off its schema.",
        "Refuse that input in the schema or with a 4xx, handle it, or correct the answer's schema.",
    ),
    "X_CONTRACT_DRIFT": (
        "A schema refused every value that was drawn for a required input.",
        "Correct the schema if nothing can satisfy it, or bind the fields named with `input`.",
    ),
    "X_CONTRACT_SCHEMA_INVALID": (
        "A schema is not valid JSON Schema, or refers to one outside itself.",
        "Correct it, and put what it refers to in its own `$defs`.",
    ),
}
