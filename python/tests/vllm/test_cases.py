from engine_cases import *  # noqa: F403
