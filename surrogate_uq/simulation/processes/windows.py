"""What Windows does differently when it starts a program."""

import ntpath
import re
from collections.abc import Sequence

BATCH_SUFFIXES = (".bat", ".cmd")
PROGRAM_SUFFIXES = (".com", ".exe", *BATCH_SUFFIXES)


def require_batch_safe(argv: Sequence[str], folder: str) -> None:
    """Refuse what cmd.exe would garble: Windows runs a batch file through it, unasked."""
    if not argv[0].lower().endswith(BATCH_SUFFIXES):
        return
    for argument in argv:
        # subprocess quotes an argument only if it holds white space.
        special = r'["%\r\n]' if re.search(r"[ \t]", argument) else r'["%\r\n&|<>^]'
        if found := re.search(special, argument):
            raise ValueError(
                f"Windows runs {argv[0]} through cmd.exe, which would act on the {found[0]!r} in "
                f"{argument!r}. Pass the value in a template, rename the file or label, or start "
                "the .exe itself."
            )
    if ntpath.splitdrive(folder)[0].startswith(("\\\\", "//")):
        raise ValueError(
            f"Windows runs {argv[0]} through cmd.exe, which cannot work in the network folder "
            f"{folder}. Give workdir= a full path with a drive letter."
        )
