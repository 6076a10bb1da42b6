"""The words in which advice names what to type or to press: commands, or the service's pages."""

from typing import NamedTuple


class Controls(NamedTuple):
    """A phrase for each thing that advice may ask a reader to do."""

    slice: str  #: To follow "Choose others".
    more_rows: str  #: A sentence, for when a table is cut.
    reasons: str  #: What shows why trials failed or were skipped. It may start a sentence.
    all_reasons: str  #: A sentence, for when there are too many reasons to show.
    retry: str
    resume_search: str
    resume_spec: str
    fallbacks: str  #: What gives the reasons for which the smooth method fell back.

    def reword(self, advice: str) -> str:
        """Return advice or a caveat, which results hold in the words of `COMMANDS`, in these words.

        >>> PAGES.reword("`geopac status` says why.")
        'The section Failures says why.'
        """
        for old, new in zip(COMMANDS, self, strict=True):
            advice = advice.replace(old, new)
        return advice


COMMANDS = Controls(
    slice="with --where",
    more_rows="Use --where or --json.",
    reasons="`geopac status`",
    all_reasons="`geopac status --all-reasons` shows all.",
    retry="run again with --retry",
    resume_search="run its spec again",
    resume_spec="Run the spec again",
    fallbacks="`geopac complexity --method smooth`",
)

PAGES = Controls(
    slice="in the form on the study's page",
    more_rows="Tick fewer values to see the rest.",
    reasons="The section Failures",
    all_reasons="Choose a smaller slice on the study's page to see the rest.",
    retry="press Retry on the run's page",
    resume_search='if no run is going, press "Edit and extend" and submit its spec again',
    resume_spec='If no run is going, press "Edit and extend" and submit the spec again',
    fallbacks="The table of answers",
)
