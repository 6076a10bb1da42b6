"""The estimator of m* and the search's stopping rule, as plain mathematics. Start at `m_star`."""
