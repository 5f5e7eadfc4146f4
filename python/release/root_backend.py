"""The build backend of the repository's root: hatchling in python/, and never without the program."""

import os
from pathlib import Path

from hatchling.build import *  # noqa: F403 - which hooks it has depends on the installer

# An installer loads this module in a new process for each hook that it calls.
os.chdir(Path(__file__).parents[1])
os.environ["LOGITGATE_BUILD_NEEDS_PROGRAM"] = "1"
