"""The codes of reaching an operation or a job."""

CODES = {
    "X_CONTRACT_EXERCISE_UNDECLARED": (
        "An operation refuses anonymous callers, and exercise.py does not say who acts.",
        "Declare `actors`, and `sign_in` unless the app uses Django's sessions.",
    ),
    "X_CONTRACT_EXERCISE_UNREACHED": (
        "No attempt got through to an operation's or a job's own work, so nothing is proved of it.",
        "Paste the override from the error into exercise.py, and fill in what the app needs.",
    ),
    "X_DECLARATION_UNKNOWN": (
        "exercise.py names an operation, a job, a table or a column that the app does not have.",
        "Correct the name, or remove the entry.",
    ),
    "X_EXERCISE_ACTOR_USER_UNSEATED": (
        "The schema refuses the values that an override gives the actor.",
        "Give `actor` values that the column's type and checks allow.",
    ),
    "X_EXERCISE_INPUT_THREW": (
        "An override's `input`, or `setup`, raised an error or gave no dict.",
        "Mend the function in exercise.py. `input` takes the drawn input and the tenant's rows.",
    ),
    "X_EXERCISE_REQUEST_INVALID": (
        "An override's `headers` or `cookies` raised an error or gave no dict.",
        "Mend the function in exercise.py. It takes the actor's row.",
    ),
    "X_EXERCISE_SETUP_UNSEALED": (
        "`setup` in exercise.py allows a real host, which would be sent generated input.",
        "Answer that host with network.mock() or a cassette.",
    ),
    "X_EXERCISE_SIGN_IN_FAILED": (
        "Every operation that wants a signed-in caller refused the actor, or all actors sign in "
        "alike.",
        "Have `sign_in` return the headers that the app's own client sends.",
    ),
}
