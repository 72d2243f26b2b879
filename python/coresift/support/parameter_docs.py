"""The docs of the parameters that many classes share."""

import re

SHARED = {
    "keep": ("int or float", "A number of rows, or a fraction of them."),
    "pos_label": (
        "label, optional",
        "The class that a two-class score is about. By default 1, or else the rarer class.",
    ),
    "task": ('{"auto", "classification", "regression"}', "By default the estimator or y tells."),
    "random_state": ("int, optional", "One seed gives one result, for any number of threads."),
    "n_jobs": ("int, optional", "Threads. By default all cores."),
    "verbose": ("bool", "Show a progress bar."),
}
# A line of their names alone, with no description under it.
BARE_NAMES = re.compile(rf"^( *)((?:(?:{'|'.join(SHARED)})(?:, )?)+)\n(?!\1 )", re.MULTILINE)


def with_shared_docs(text: str) -> str:
    def entries(line: re.Match[str]) -> str:
        return "".join(
            f"{line[1]}{name} : {SHARED[name][0]}\n{line[1]}    {SHARED[name][1]}\n"
            for name in line[2].split(", ")
        )

    return BARE_NAMES.sub(entries, text)
