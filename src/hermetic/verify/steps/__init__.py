"""One module for each kind of step. `hermetic.verify.order` lists them."""
