"""From a spec to a plan to trials. Which trials come next, and each trial, are pure functions."""
