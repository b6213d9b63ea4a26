"""The settings of a whole platform. `make generate` writes this file from the list of parts."""

from gpu_platform.charts.fabric.settings import WithFabric
from gpu_platform.charts.kueue.settings import WithQueues
from gpu_platform.charts.lilac.settings import WithLilac
from gpu_platform.charts.mokka.settings import WithMokka


class PlatformSettings(
    WithQueues,
    WithFabric,
    WithLilac,
    WithMokka,
):
    """What to install. The GPU Operator is always on; a section that defaults to None is on when it is given."""
