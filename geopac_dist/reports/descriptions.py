"""What the marks of each kind of plot mean, for the report and for a figure's caption."""

BAND = "The median, in a band from the 10th to the 90th percentile of the trials."
BOUNDS = "Broken lines are bounds."
FAILURES = (
    "The share of trials with an error over eps, within its confidence limits at each m. m* is"
    " where it falls under delta for good."
)
FITS = "A solid line is the power law fitted to the points that have both limits."
FORECAST = "A broken line in a hatched band was not measured: it is a forecast of the mean."
INTERVALS = "Bars are intervals, and an arrow starts at the only end that its interval has."
TILES = "A hatched tile has no estimate, and a white one was not run."
