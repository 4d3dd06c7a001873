"""How many processes run the tests, which tests each gets, and how long they may take."""
