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
    "X_TEST_MCP_TOOL_DIFFERS": (
        "The tool given to `assert_mcp_tool` is not as its committed file has it, or has no file.",
        "Undo the change, or run the test once with HERMETIC_RECORD_TOOLS=1 and commit the file.",
    ),
    "X_TEST_SCHEMA_VERDICT": (
        "A schema rejected what `assert_accepts` gave it, or did not reject what `assert_rejects` "
        "gave it for the field that was named.",
        "Correct the schema or the input.",
    ),
    "X_CONTRACT_SCHEMA_INVALID": (
        "A schema is not valid JSON Schema, or refers to one outside itself.",
        "Correct it, and put what it refers to in its own `$defs`.",
    ),
}
