"""The app's server. It runs in a process of its own, which `hermetic.browser.served` starts."""
