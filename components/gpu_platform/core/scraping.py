"""How the other parts get scraped when monitoring is on."""

from gpu_platform.core.settings import CommonSettings
from gpu_platform.core.values import Values

API = "monitoring.coreos.com/v1"


def crds_step(settings: CommonSettings) -> tuple[str, ...]:
    """What a release with a ServiceMonitor must come after."""
    return (settings.scraping.crds_step,) if settings.scraping else ()


def service_monitor(values: Values, settings: CommonSettings, path: str, labels_key: str = "additionalLabels") -> None:
    """Turn on the ServiceMonitor that a chart configures under `path`."""
    if settings.scraping:
        values.set(f"{path}.enabled", True)
        values.set(f"{path}.{labels_key}", settings.scraping.labels, by="monitoring.labels")
