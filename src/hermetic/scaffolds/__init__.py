"""`hermetic scaffold`: write tests for code that exists, from what it is seen to do."""
