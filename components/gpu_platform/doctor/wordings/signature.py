"""One row of the table of wordings."""

from collections.abc import Collection
from functools import partial

from gpu_platform.core.chart import Role
from gpu_platform.doctor.hits import Cause
from gpu_platform.doctor.model import roles


class Signature:
    def __init__(
        self,
        where: Collection[Role],
        cause: Cause,
        *phrases: str,
        passing: bool = False,
        last_words: bool = False,
        summary: str = "",
        fix: str = "",
    ) -> None:
        """`where` says whose pods say it. It is `passing` if a node that is starting says it too.

        With `last_words`, healthy programs say it as well, so it only counts at the end of a log.
        `summary` and `fix` replace the cause's own, where these words tell one form of it from the others.
        """
        self.where, self.cause, self.passing, self.last_words = where, cause, passing, last_words
        self.summary, self.fix = summary, fix
        self.pattern = "|".join(phrases)


in_driver = partial(Signature, (roles.DRIVER, roles.INSTALLER, roles.OTHER))
"""The vGPU manager and the NIC's driver are built on the node too."""
in_nvidia_pod = partial(
    Signature, [roles.OTHER, *(role for role in roles.ROLES if role.stage in roles.NODE_STAGES[2:])]
)
"""Users' GPU pods are among these."""
in_any_pod = partial(Signature, roles.ROLES)
in_platform_pod = partial(Signature, [role for role in roles.ROLES if role is not roles.USER])
in_other_pod = partial(Signature, (roles.OTHER,))
in_users_pod = partial(Signature, (roles.USER,))
