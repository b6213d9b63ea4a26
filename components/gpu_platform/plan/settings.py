"""The settings of a whole platform. `make generate` writes this file from the list of parts."""

from gpu_platform.charts.dra.settings import WithDra
from gpu_platform.charts.lilac.settings import WithLilac
from gpu_platform.charts.mokka.settings import WithMokka
from gpu_platform.charts.monitoring.settings import WithMonitoring


class PlatformSettings(
    WithLilac,
    WithMonitoring,
    WithMokka,
    WithDra,
):
    """What to install. The GPU Operator is always on; a section that defaults to None is on when it is given."""
