"""The codes of the scripted model and of evals."""

CODES = {
    "X_AGENT_MAX_TURNS": (
        "A case called the model more than `max_turns` times. It scores 0, and the rest go on.",
        "Find why the agent loops, or raise the eval's `max_turns`.",
    ),
    "X_AI_SCRIPT_EXHAUSTED": (
        "The app called the model after the last turn of `llm`'s script.",
        "Add a turn, or stop the extra call. An SDK's retry of a scripted error takes a turn too.",
    ),
    "X_EVAL_BASELINE_INVALID": (
        "An eval's baseline cannot be read or written, or has another format.",
        "Restore it from version control, or delete it and run with `HERMETIC_EVAL=accept`.",
    ),
    "X_EVAL_BASELINE_MISSING": (
        "No scores or no answers are committed for this prompt, this model and these cases.",
        "Run the eval with `HERMETIC_EVAL=record`, read the diff and commit it.",
    ),
    "X_EVAL_INVALID": (
        "An eval is declared wrongly, a scorer failed, or every case scored 0.",
        "Correct what the message names.",
    ),
    "X_EVAL_MISSING": (
        "No eval that ran names this prompt file.",
        "Write a `hermetic.Eval` with `prompt=`, or give a reason in `[tool.hermetic.evals.exempt]`.",
    ),
    "X_EVAL_RECORDING": (
        "`HERMETIC_EVAL` is set inside the gate, where an eval would pass by rewriting its baseline.",
        "Unset it. Record with `hermetic test eval`, and commit the result.",
    ),
    "X_EVAL_THRESHOLD": (
        "The mean or a case fell further below the baseline than the eval's tolerance.",
        "Mend the prompt and record again, or take the lower scores with `HERMETIC_EVAL=accept`.",
    ),
    "X_EVAL_TOOL_UNDOUBLED": (
        "The model or the app called a tool that has no double. The tool did not run.",
        "List it in the eval's `tools`, and give it a result in `doubles`.",
    ),
}
