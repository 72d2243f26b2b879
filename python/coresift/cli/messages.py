"""The library's messages, with its parameters named as the command line's options."""

import re

PARAMETERS = "datasets|functions|keep|max_nodes|removed|runs|scoring|tolerance"
# Only where the library puts them, since a message may also quote the user's own names.
SUBJECT = rf"^(each of )?({PARAMETERS})(?:=| (?=must be|is empty))"


def in_terms_of_options(message: str) -> str:
    if found := re.match(SUBJECT, message):
        rest = message[found.end() :].replace(f"got {found[2]}=", "got ")
        return f"{found[1] or ''}--{found[2].replace('_', '-')} {rest}"
    message = message.replace("whole=True or --whole", "--whole")
    return re.sub(r"(?<= with )always_keep$", "--always-keep", message)
