"""Settings of the ingress controller."""

from typing import Annotated, Literal

from pydantic import Field

from gpu_platform.core.fields import ANY_CASE, AnnotationValue, DottedName, Duration, LabelKey, Plain, Positive
from gpu_platform.core.settings import CommonSettings, ReleaseSettings


class IngressSettings(ReleaseSettings):
    """The ingress controller. Its class reaches the issuer, Grafana and the workloads."""

    controller: Plain[Annotated[Literal["traefik", "nginx", "existing"], ANY_CASE]] = "traefik"
    """Which to install. `existing` installs nothing, and needs `className`."""
    class_name: DottedName | None = None
    """The IngressClass. By default `traefik` or `nginx`."""
    default_class: bool = False
    """Also serve Ingresses that name no class."""
    service_type: Annotated[Literal["LoadBalancer", "NodePort", "ClusterIP"], ANY_CASE] | None = None
    """By default ClusterIP with `hostPorts`, NodePort on kind and RKE2, and LoadBalancer elsewhere."""
    annotations: dict[LabelKey, AnnotationValue] = Field(default_factory=dict)
    """Annotations of the Service, for a cloud's load balancer."""
    host_ports: bool = False
    """Listen on the node's ports 80 and 443."""
    replicas: Positive | None = None
    """The chart's default is 1."""
    request_timeout: Duration = "1h"
    """How long an upload, or on nginx a silence in an answer, may last."""
    drain_timeout: Duration = "5m"
    """How long open streams may run on when the controller restarts."""

    @property
    def ingress_class(self) -> str:
        return self.class_name or self.controller


class WithIngress(CommonSettings):
    ingress: IngressSettings | None = None
